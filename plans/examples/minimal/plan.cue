// One node, on the OpenStack project of the OS_* variables.
package plans

fleet: name: "trial"

site: cloud: openstack: {}

cluster: solo: {
	site: "cloud"
	machine: {image: "rhcos", cpus: 4, memoryMiB: 8192}
	nodes: ctlplane: replicas: 1
}
