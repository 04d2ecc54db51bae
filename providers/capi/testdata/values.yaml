addons:
  monitoring:
    enabled: false
  openstack:
    csiCinder:
      additionalStorageClasses:
      - allowVolumeExpansion: false
        availabilityZone: nova
        fstype: xfs
        name: standard
        reclaimPolicy: Retain
        volumeBindingMode: WaitForFirstConsumer
        volumeType: standard
      defaultStorageClass:
        allowVolumeExpansion: false
        availabilityZone: nova
        enabled: true
        fstype: xfs
        isClusterDefault: true
        name: fast-ssd
        reclaimPolicy: Retain
        volumeBindingMode: WaitForFirstConsumer
        volumeType: Fast SSD
apiServer:
  allowedCIDRs:
  - 192.0.2.0/24
  allowedCidrs:
  - 192.0.2.0/24
  associateFloatingIP: true
  enableLoadBalancer: true
  fixedIP: 10.1.0.5
  floatingIP: 203.0.113.5
  loadBalancerProvider: amphora
  port: 6443
cloudCredentialsSecretName: edge-cloud-credentials
clusterAnnotations:
  planctl/owner: acme/edge
clusterNetworking:
  dnsNameservers:
  - 192.0.2.53
  externalNetworkId: id-public
  internalNetwork:
    nodeCidr: 10.1.0.0/24
  manageSecurityGroups: true
controlPlane:
  failureDomains:
  - az1
  - az2
  kubeadmConfigSpec:
    initConfiguration:
      nodeRegistration:
        taints:
        - effect: NoExecute
          key: ops
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
    joinConfiguration:
      nodeRegistration:
        taints:
        - effect: NoExecute
          key: ops
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
  kubernetesVersion: 1.31.2
  machineCount: 3
  machineFlavor: m1.large
  machineImageId: id-1
  machineRootVolume:
    diskSize: 40
    volumeType: Fast SSD
  omitFailureDomain: false
kubernetesVersion: 1.31.2
machineSSHKeyName: ops
nodeGroupDefaults:
  healthCheck:
    enabled: false
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 0
nodeGroups:
- kubeadmConfigSpec:
    joinConfiguration:
      nodeRegistration:
        taints:
        - effect: NoSchedule
          key: gpu
          value: "yes"
  kubernetesVersion: 1.30.5
  machineCount: 0
  machineFlavor: m1.large
  machineImageId: id-2
  name: gpu
  nodeLabels:
    example.com/gpu: a100
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 2
- failureDomain: az1
  healthCheck:
    enabled: true
    spec:
      maxUnhealthy: 1
      nodeStartupTimeout: 30m0s
      unhealthyConditions:
      - status: Unknown
        timeout: 5m0s
        type: Ready
      - status: "False"
        timeout: 5m0s
        type: Ready
  kubernetesVersion: 1.31.2
  machineCount: 3
  machineFlavor: m1.medium
  machineImageId: id-1
  machineRootVolume:
    availabilityZone: s1
    diskSize: 60
  name: worker
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
- failureDomain: az2
  healthCheck:
    enabled: true
    spec:
      maxUnhealthy: 1
      nodeStartupTimeout: 30m0s
      unhealthyConditions:
      - status: Unknown
        timeout: 5m0s
        type: Ready
      - status: "False"
        timeout: 5m0s
        type: Ready
  kubernetesVersion: 1.31.2
  machineCount: 2
  machineFlavor: m1.medium
  machineImageId: id-1
  machineRootVolume:
    availabilityZone: s2
    diskSize: 60
  name: worker-z2
  rolloutStrategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
planctl:
  externalNetworkID: id-public
  fixed:
    externalNetwork: public
    firewall: "true"
    loadBalancer.apiAddress: 10.1.0.5
    loadBalancer.apiFloatingIP: 203.0.113.5
    network: 10.1.0.0/24
    network.dnsServers: 192.0.2.53
    ports.api: "6443"
    the number of zones of gpu: "1"
    the number of zones of worker: "2"
  free:
    access.api: 192.0.2.0/24
    gpu.maxSurge: "0"
    gpu.maxUnavailable: "2"
    gpu.repair: "false"
    sets: ctlplane, gpu, worker
    storage: class fast-ssd, class standard, default fast-ssd, reclaimPolicy Retain,
      volumeBindingMode WaitForFirstConsumer, fsType xfs, zone nova, allowVolumeExpansion
      false
    values.addons: sha256:a83437528def
    values.clusterAnnotations: (none)
    worker.maxSurge: "1"
    worker.maxUnavailable: "0"
    worker.repair: after 5m0s, at most 1, start within 30m0s
  sets:
    ctlplane:
      flavor: m1.large
      image: ubuntu
      imageID: id-1
      imageVersion: 1.31.2
      machine:
        chart: openstack-cluster 0.10.1
        kubernetesVersion: 1.31.2
        rootVolume: 40 GiB Fast SSD
        taints: ops:NoExecute
        values.apiServer: sha256:06121d89578f
        values.machineSSHKeyName: sha256:145d8954cadc
        zones: az1, az2
      size: m1.large
    gpu:
      flavor: m1.large
      groups:
      - gpu
      image: next
      imageID: id-2
      imageVersion: 1.31.2
      machine:
        chart: openstack-cluster 0.10.1
        kubernetesVersion: 1.30.5
        labels: example.com/gpu=a100
        taints: gpu=yes:NoSchedule
        values.apiServer: sha256:06121d89578f
        values.machineSSHKeyName: sha256:145d8954cadc
      size: m1.large
    worker:
      flavor: m1.medium
      groups:
      - worker
      - worker-z2
      image: ubuntu
      imageID: id-1
      imageVersion: 1.31.2
      machine:
        chart: openstack-cluster 0.10.1
        kubernetesVersion: 1.31.2
        rootVolume: 60 GiB s1/s2
        values.apiServer: sha256:06121d89578f
        values.machineSSHKeyName: sha256:145d8954cadc
        zones: az1, az2
      size: m1.medium
