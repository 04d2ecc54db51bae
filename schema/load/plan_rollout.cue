package schema

#NodeSet: {
	// Nodes that must go and stay gone. replicas still gives the count.
	retire?: [...string] @want(a list of node names such as ["edge-worker-1"])
	// What a changed machine does to the nodes that exist.
	update?: *"approved" | "rolling" | "onCreate" @want("approved", "rolling" or "onCreate")
	// How far a rollout of workers may go above and below replicas.
	maxSurge?:       *1 | int & >=0 & <=5000 @want(a whole number from 0 to 5000)
	maxUnavailable?: *0 | int & >=0 & <=5000 @want(a whole number from 0 to 5000)
	// Replace a worker that stays unready.
	repair?: bool | #Repair @want(true, false or a struct such as {after: "10m"})
}

#Repair: {
	after?: *"10m" | string @want(a duration such as "10m")
	// Repair stops while more nodes than this are unready.
	maxUnready?: int & >=1 & <=5000 @want(a whole number from 1 to 5000)
}
