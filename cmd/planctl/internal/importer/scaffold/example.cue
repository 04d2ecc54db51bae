package plans

cluster: example: {
	site: "main"
	machine: {image: "rhcos", flavor: "m1.large"} // for every node set
	network: cidr: "10.0.0.0/24"
	ready: "running" // a node counts as ready once its VM is on
	// The API's one address: your own balancer, or "octavia", "vm" or "vip".
	loadBalancer: kind: "external"
	nodes: {
		ctlplane: replicas: 3
		worker: replicas:   2
	}

	// To tear the cluster down:
	// state: "absent"
}
