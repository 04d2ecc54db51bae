package schema

#Machine: {
	// The availability zones over which a set's nodes are spread.
	zones?: [...#Text] @want(a list of availability zones such as ["az1", "az2"])
	// The policy of each set's server group.
	serverGroup?: "soft-anti-affinity" | "anti-affinity" | "soft-affinity" | "affinity" | "none" @want("soft-anti-affinity", "anti-affinity", "soft-affinity", "affinity" or "none")
}
