package plans

// `planctl templates show TEMPLATE` lists the node sets and the parameters.
cluster: example: {
	site:     "main"
	template: "TEMPLATE"
	parameters: image: "rhcos"
	ready: "running" // a node counts as ready once its VM is on
	// The API's one address: "external" for your own balancer, "octavia", "vm" or "vip".
	loadBalancer: kind: "KIND"

	// To install OpenShift on a real cloud, remove ready above, and state:
	// openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull-secret.json"}

	// What the cluster states overrides the template:
	// nodes: ctlplane: flavor: "m1.xlarge"

	// To tear the cluster down:
	// state: "absent"
}
