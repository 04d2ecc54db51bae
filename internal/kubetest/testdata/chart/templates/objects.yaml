{{- define "spec" -}}
spec:
  replicas: {{ .machineCount }}
  machine: {{ list .machineFlavor .machineImageId .kubernetesVersion | join " " | quote }}
{{- end }}
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.clusterAnnotations }}
spec:
  secret: {{ .Values.cloudCredentialsSecretName }}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: {{ .Release.Name }}-control-plane
  annotations: {helm.sh/resource-policy: keep}
{{ include "spec" .Values.controlPlane }}
{{- range .Values.nodeGroups }}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: {{ $.Release.Name }}-{{ .name }}
{{ include "spec" . }}
{{- end }}
{{- /* No controller runs Jobs here, so Helm waits for this one until it is killed. */}}
{{- if lookup "v1" "ConfigMap" .Release.Namespace "stall" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: stall
  annotations: {helm.sh/hook: post-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: none, image: none}]
{{- end }}
