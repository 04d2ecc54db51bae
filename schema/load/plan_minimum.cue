package schema

#Cluster: {
	// The ctlplanes are meant to be smaller than OpenShift or kubeadm needs.
	undersized?: *false | bool
}
