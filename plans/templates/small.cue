package plans

template: small: {
	title:       "Small"
	description: "Three ctlplanes and two workers."
	parameters: workers: {
		description: "The number of workers"
		default:     2
	}
	allowed: replicas: ctlplane: min: 3
	cluster: nodes: {
		ctlplane: {_ctlplane, replicas: 3}
		worker: {_worker, replicas: parameters.workers.value}
	}
}
