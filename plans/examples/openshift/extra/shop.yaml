# Any object that the cluster should have from its first start.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
