package schema

#Cluster: {
	// Allows two voters, for a cluster that fences a failed node itself.
	fencing?: *false | bool
}
