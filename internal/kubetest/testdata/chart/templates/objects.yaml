{{- /* As in the real chart, a template is named after its content, and ctlplanes get their zones from the OpenStackCluster. */}}
{{- define "template" -}}
{name: t{{ list .machineFlavor .machineImageId | toJson | sha256sum | trunc 8 }}}
{{- end }}
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata:
  name: {{ .Release.Name }}
spec:
  identityRef: {name: {{ quote .Values.cloudCredentialsSecretName }}}
  apiServerLoadBalancer: {provider: {{ .Values.apiServer.loadBalancerProvider | default "" | quote }}}
  {{- with .Values.controlPlane.failureDomains }}
  controlPlaneAvailabilityZones: {{ toJson . }}
  {{- end }}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.clusterAnnotations }}
spec:
  clusterNetwork: {{ toJson .Values.kubeNetwork }}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: {{ .Release.Name }}-control-plane
  annotations: {helm.sh/resource-policy: keep}
{{- with .Values.controlPlane }}
spec:
  replicas: {{ .machineCount }}
  version: v{{ .kubernetesVersion }}
  machineTemplate:
    infrastructureRef: {{ include "template" . }}
{{- end }}
{{- range .Values.nodeGroups }}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: {{ $.Release.Name }}-{{ .name }}
  {{- if .autoscale }}
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: {{ quote .machineCountMin }}
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: {{ quote .machineCountMax }}
  {{- end }}
spec:
  {{- if not .autoscale }}
  replicas: {{ .machineCount }}
  {{- end }}
  template:
    spec:
      version: v{{ .kubernetesVersion }}
      infrastructureRef: {{ include "template" . }}
      {{- with .failureDomain }}
      failureDomain: {{ . }}
      {{- end }}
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
