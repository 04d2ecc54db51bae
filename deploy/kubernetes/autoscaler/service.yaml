# A Service of its own, so that the status page stays inside. The port has mutual TLS, which no proxy may end.
apiVersion: v1
kind: Service
metadata:
  name: planctl-autoscaler
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: planctl}
  ports:
    - {name: autoscaler, port: 9465, targetPort: autoscaler}
