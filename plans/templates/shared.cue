package plans

// The sizes are OpenShift's minimums. Clusters are running on them, and a change
// here would ask for their nodes to be replaced: add a template instead.
_ctlplane: {cpus: 4, memoryMiB: 16384, diskGiB: 100}
_worker: {cpus: 2, memoryMiB: 8192, diskGiB: 100}

// What OpenShift's templates have in common.
template: [!="kubernetes"]: {
	parameters: image: {
		description: "The image of every node"
		default:     "rhcos"
	}
	stated: _
	cluster: {
		machine: image: parameters.image.value

		// Only an install has work for a bootstrap node.
		if stated.assets != _|_ {
			nodes: bootstrap: {}
		}
	}
}
