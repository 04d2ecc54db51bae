package schema

// planctl brings the cluster up itself, with the kubeadm of the nodes' image.
#Cluster: kubeadm?: #Kubeadm

#Kubeadm: {
	// The pod network, as a manifest or a kustomize folder. It is applied before any node is Ready.
	cni?: #File
	// By default 10.244.0.0/16, or fd00:10:244::/56 for IPv6.
	podCIDR?: #Ranges
	// By default 10.96.0.0/12, or fd00:10:96::/112 for IPv6.
	serviceCIDR?: #Ranges
	// Further names and addresses for the API's certificate.
	certSANs?: [...string] @want(a list of names and addresses such as ["api.example.com"])
	// Where the control plane's images come from. By default that is kubeadm's choice.
	imageRepository?: =~"^[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$" @want(a registry and a path such as "mirror.example.com/k8s")
	// A cloud controller, which you install, initialises the Nodes.
	cloudProvider?: "external" @want("external")
	// A file of kubeadm's own documents, which are merged into planctl's.
	config?: #File
	// A folder of kubeadm's patches.
	patches?: #File
}

#Ranges: string | [...string] @want(a subnet in double quotes, or a list with one for each IP version)

#Machine: {
	// kubeadm needs it. On a Cluster API site the default is the image's property kube_version.
	kubernetesVersion?: string & =~"^v?[0-9]+\\.[0-9]+\\.[0-9]+$" @want(a version in double quotes such as "1.31.2")
}
