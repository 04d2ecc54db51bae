package schema

#Fleet: {
	// Marks everything that the repository owns.
	name?: #Text
	// Observe every cluster and change nothing.
	paused?: *false | bool
}
