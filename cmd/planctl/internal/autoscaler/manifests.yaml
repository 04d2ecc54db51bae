# The cluster-autoscaler of {{.Cluster.Name}}. Its certificate lasts until {{.Expires.UTC.Format "2006-01-02"}}.
# The Secret holds a private key: seal this file before you commit it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: planctl-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: planctl-autoscaler}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [nodes, pods/status], verbs: [update, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: planctl-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: planctl-autoscaler}
subjects: [{kind: ServiceAccount, name: planctl-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: planctl-autoscaler, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: planctl-autoscaler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: planctl-autoscaler}
subjects: [{kind: ServiceAccount, name: planctl-autoscaler, namespace: kube-system}]
---
apiVersion: v1
kind: Secret
metadata: {name: planctl-autoscaler, namespace: kube-system}
stringData:
  config.yaml: {{json .Config}}
data:
  ca.crt: {{json .CA}}
  tls.crt: {{json .Certificate}}
  tls.key: {{json .Key}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: planctl-autoscaler, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: planctl-autoscaler}
  template:
    metadata:
      labels: {app: planctl-autoscaler}
      # It reads its certificate only as it starts.
      annotations: {planctl/certificate: {{json .Checksum}}}
    spec:
      serviceAccountName: planctl-autoscaler
      priorityClassName: system-cluster-critical
      # It has to run while there is no worker.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, effect: NoSchedule}
{{- if .IP}}
      hostAliases: [{ip: {{json .IP}}, hostnames: [{{.Alias}}]}]
{{- end}}
      securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: cluster-autoscaler
          image: {{json .Image}}
          command:
            - ./cluster-autoscaler
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/planctl/config.yaml
            - --startup-taint={{.StartupTaint}}
            - --max-node-provision-time={{.ProvisionTime}}
          resources:
            requests: {cpu: 100m, memory: 300Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: config, mountPath: /etc/planctl, readOnly: true}]
      volumes: [{name: config, secret: {secretName: planctl-autoscaler}}]
