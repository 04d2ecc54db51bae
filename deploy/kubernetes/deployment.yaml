apiVersion: apps/v1
kind: Deployment
metadata:
  name: planctl
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: planctl}
  template:
    metadata:
      labels: {app.kubernetes.io/name: planctl}
    spec:
      serviceAccountName: planctl
      # They would add variables such as PLANCTL_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: planctl}
      containers:
        - name: planctl
          image: planctl
          args: [serve]
          envFrom:
            - configMapRef: {name: planctl}
          ports:
            - {name: http, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/planctl, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          secret: {secretName: planctl}
        - name: tmp
          emptyDir: {}
