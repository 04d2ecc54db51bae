package plans

template: compact: {
	title:       "Compact"
	description: "Three ctlplanes that also run the workloads."
	allowed: replicas: ctlplane: min: 3
	cluster: nodes: ctlplane: {_ctlplane, replicas: 3}
}
