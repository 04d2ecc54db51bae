# What kubeadm needs in an emulated guest: no pulls, one small CPU, and patience.
# A plan names this file as kubeadm.config. smoke.sh adds to each document what planctl would.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration:
  imagePullPolicy: Never
  ignorePreflightErrors: [NumCPU, Mem]
timeouts:
  controlPlaneComponentHealthCheck: 15m
  kubeletHealthCheck: 15m
  kubernetesAPICall: 5m
  etcdAPICall: 10m
  tlsBootstrap: 15m
  discovery: 15m
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration:
  imagePullPolicy: Never
  ignorePreflightErrors: [NumCPU, Mem]
timeouts:
  controlPlaneComponentHealthCheck: 15m
  kubeletHealthCheck: 15m
  kubernetesAPICall: 5m
  etcdAPICall: 10m
  tlsBootstrap: 15m
  discovery: 15m
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
encryptionAlgorithm: ECDSA-P256
etcd:
  local:
    extraArgs:
    - {name: heartbeat-interval, value: "1000"}
    - {name: election-timeout, value: "10000"}
apiServer:
  extraArgs:
  - {name: etcd-healthcheck-timeout, value: 30s}
  - {name: etcd-readycheck-timeout, value: 30s}
controllerManager:
  extraArgs:
  - {name: leader-elect-lease-duration, value: 60s}
  - {name: leader-elect-renew-deadline, value: 45s}
  - {name: leader-elect-retry-period, value: 15s}
scheduler:
  extraArgs:
  - {name: leader-elect-lease-duration, value: 60s}
  - {name: leader-elect-renew-deadline, value: 45s}
  - {name: leader-elect-retry-period, value: 15s}
