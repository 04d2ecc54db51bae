package schema

#Cluster: network?: #Network

#Network: {
	// The subnet of a network of the cluster's own.
	cidr?: *"10.0.0.0/16" | string @want(a subnet such as "10.0.0.0/24")
	// The name or ID of a network that planctl does not own.
	existing?: #Text
}
