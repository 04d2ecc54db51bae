# Each probe opens a new TLS connection, which is costly under emulation.
spec:
  containers:
  - name: kube-controller-manager
    livenessProbe: {periodSeconds: 60, timeoutSeconds: 60}
