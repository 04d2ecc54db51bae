package schema

#Fleet: {
	// Marks everything that the repository owns.
	name?: #Text
	// Observe every cluster and change nothing.
	paused?: *false | bool
	// The public age keys for which the keys of clusters with kubeadm are sealed.
	recipients?: [...string] @want(a list of public age keys such as ["age1..."])
}
