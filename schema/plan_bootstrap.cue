package schema

#NodeSet: {
	// When bootstrap ends: once all voters are ready, or once the plan says replicas: 0.
	until?: *"manual" | "ready" @want("ready" or "manual")
}
