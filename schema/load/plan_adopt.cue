package schema

#NodeSet: {
	// For "planctl adopt": the name or ID of the running VM that is to become each node.
	adopt?: [string]: #Text
}
