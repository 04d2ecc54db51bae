package schema

#Cluster: {
	// The folder that "openshift-install create ignition-configs" wrote. It gives each role
	// its Ignition config, and the cluster its kubeconfig.
	assets?: #File
	// How planctl reaches the cluster's Kubernetes API.
	kubeconfig?: #File
}
