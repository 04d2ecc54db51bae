// A library: it is in another package, so it is no plan.
package sizes

// Two ctlplanes and an arbiter, which survive the loss of any one node.
small: nodes: {
	ctlplane: replicas: 2
	arbiter: replicas:  1
}

large: nodes: {
	ctlplane: replicas: 3
	worker: replicas:   *3 | int
}
