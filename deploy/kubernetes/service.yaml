apiVersion: v1
kind: Service
metadata:
  name: planctl
  labels: {app.kubernetes.io/name: planctl}
spec:
  selector: {app.kubernetes.io/name: planctl}
  ports:
    - {name: http, port: 9464, targetPort: http}
