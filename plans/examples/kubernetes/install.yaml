#cloud-config
# Installs containerd, and the kubeadm and kubelet of /etc/kubernetes-version. planctl runs kubeadm after runcmd.
write_files:
  - path: /etc/modules-load.d/kubernetes.conf
    content: |
      overlay
      br_netfilter
  - path: /etc/sysctl.d/90-kubernetes.conf
    content: |
      net.ipv4.ip_forward = 1
      net.bridge.bridge-nf-call-iptables = 1
  # The kubelet uses systemd's cgroups, and pod networks put their plugins in /opt/cni/bin.
  - path: /etc/containerd/config.toml
    content: |
      version = 2
      [plugins."io.containerd.grpc.v1.cri".cni]
        bin_dir = "/opt/cni/bin"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
        SystemdCgroup = true
  - path: /usr/local/sbin/install-kubernetes
    permissions: "0755"
    content: |
      #!/bin/sh
      set -eu
      version=$(cat /etc/kubernetes-version)
      version=${version#v}
      repository=https://pkgs.k8s.io/core:/stable:/v${version%.*}/deb
      key=/etc/apt/keyrings/kubernetes.asc

      # The image's own upgrades may hold the lock, and config.toml has to stay as it is.
      apt_get() {
        DEBIAN_FRONTEND=noninteractive apt-get -y -o Acquire::Retries=5 -o DPkg::Lock::Timeout=300 -o DPkg::Options::=--force-confold "$@"
      }

      systemctl restart systemd-modules-load systemd-sysctl
      apt_get update
      apt_get install ca-certificates curl conntrack containerd
      curl -fsSL --retry 5 --create-dirs -o "$key" "$repository/Release.key"
      echo "deb [signed-by=$key] $repository/ /" > /etc/apt/sources.list.d/kubernetes.list
      apt_get update
      apt_get install "kubelet=$version-*" "kubeadm=$version-*"
      apt-mark hold kubelet kubeadm
      systemctl enable --now containerd
      systemctl enable kubelet
runcmd:
  - [/usr/local/sbin/install-kubernetes]
