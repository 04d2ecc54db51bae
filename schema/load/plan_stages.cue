package schema

// A disruptive change reaches the stages in this order.
#Fleet: stages?: [...#Stage] @want(a list of stages such as [{name: "dev"}, {name: "prod", soak: "24h"}])

// One of the fleet's stages.
#Cluster: stage?: #Text @want(the name of a stage in double quotes)

#Stage: {
	name!: #Text
	// How long the clusters of all earlier stages must have been healthy.
	soak?: string @want(a duration such as "1h" or "2d")
	// Each disruptive change in this stage waits for approval.
	approval?: *false | bool
	// The most of its clusters that roll at once. Unstated, it is the fleet's.
	concurrentRollouts?: int & >=1 @want(a whole number from 1 up)
}
