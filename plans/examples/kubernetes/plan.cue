// A Kubernetes cluster from a stock cloud image of Debian 12 or Ubuntu 24.04. Each node
// installs what it needs at its first boot, so it must reach the internet.
//
//   planctl keygen --out ~/planctl.key
//   planctl sync --age-key ~/planctl.key
//   planctl kubeconfig shop --age-key ~/planctl.key > shop.kubeconfig
package plans

fleet: name: "acme"

site: east: openstack: {cloud: "lab", externalNetwork: "public"}

_version: "1.34.3"

cluster: shop: {
	site: "east"
	machine: {
		image:             "debian-12"
		flavor:            "m1.large"
		kubernetesVersion: _version
		cloudInit:         "install.yaml"
		files: [{path: "/etc/kubernetes-version", content: _version}] // for install.yaml
	}
	kubeadm: {
		// No node is Ready without a pod network. Flannel's manifest suits the default podCIDR:
		//   curl -fsSLo cni.yaml https://github.com/flannel-io/flannel/releases/latest/download/kube-flannel.yml
		// cni: "cni.yaml"
	}
	nodes: {ctlplane: replicas: 3, worker: replicas: 3}
}
