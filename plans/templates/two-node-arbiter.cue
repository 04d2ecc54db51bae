package plans

template: "two-node-arbiter": {
	title:       "Two nodes and an arbiter"
	description: "Two ctlplanes that run the workloads, and a small third node that only votes in etcd."
	allowed: replicas: arbiter: min: 1
	cluster: nodes: {
		ctlplane: {replicas: 2, cpus: 4, memoryMiB: 16384, diskGiB: 120}
		arbiter: {replicas: 1, cpus: 2, memoryMiB: 8192, diskGiB: 120}
	}
}
