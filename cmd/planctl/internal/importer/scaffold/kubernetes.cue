package plans

// `planctl templates show kubernetes` lists the node sets and the parameters.
cluster: example: {
	site:     "main"
	template: "kubernetes"
	parameters: {
		// An image of the site with kubeadm, the kubelet and a container runtime, and the version of that kubeadm.
		image:   "debian-kube-1.34"
		version: "1.34.3"

		// No node is Ready without a pod network. Save its manifest beside this file:
		// cni: "cni.yaml"
	}

	// What the cluster states overrides the template:
	// nodes: worker: flavor: "m1.xlarge"

	// To tear the cluster down, sync with the first of these, and then with both:
	// protect: false
	// state: "absent"
}
