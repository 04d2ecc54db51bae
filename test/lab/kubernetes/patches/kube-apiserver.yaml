# Each probe opens a new TLS connection, which is costly under emulation.
spec:
  containers:
  - name: kube-apiserver
    livenessProbe: {periodSeconds: 60, timeoutSeconds: 60}
    readinessProbe: {periodSeconds: 20, timeoutSeconds: 60}
