package schema

#NodeSet: {
	// When bootstrap ends: once Kubernetes says so (the default with a kubeconfig,
	// and the only way with openshift.install), once all voters are ready, or once the plan says
	// replicas: 0 (the default otherwise).
	until?: "kubernetes" | "ready" | "manual" @want("kubernetes", "ready" or "manual")
}
