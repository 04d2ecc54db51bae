// What every folder below shares.
package plans

fleet: name: "shops"

site: east: openstack: {cloud: "lab", externalNetwork: "public"}

cluster: [string]: {
	site: "east"
	// A star marks a default, which a cluster can override.
	machine: {image: *"rhcos" | string, flavor: *"m1.large" | string}
	loadBalancer: kind: "vip"
	nodes: ctlplane: ready: tcp: 6443
}
