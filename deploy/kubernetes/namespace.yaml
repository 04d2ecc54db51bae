apiVersion: v1
kind: Namespace
metadata:
  name: planctl
  labels:
    pod-security.kubernetes.io/enforce: restricted
