package plans

template: "single-node": {
	title:       "Single node"
	description: "One node that runs the control plane and the workloads. It survives no failure."
	allowed: replicas: ctlplane: {min: 1, max: 1}
	cluster: nodes: ctlplane: {replicas: 1, cpus: 8, memoryMiB: 16384, diskGiB: 120}
}
