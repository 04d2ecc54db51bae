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

	// To install OpenShift on a real cloud, remove ready above, and state:
	// openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull-secret.json"}

	// To tear the cluster down:
	// state: "absent"
}
