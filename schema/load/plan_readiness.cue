package schema

// When a node counts as ready. A set's own beats the cluster's.
#Cluster: ready?: #Ready
#NodeSet: ready?: #Ready

#Ready: "running" | "kubernetes" | #Probe @want("running", "kubernetes", {tcp: PORT} or {http: {port: PORT}})

#Probe: {
	// The long form of "kubernetes", for a timeout.
	kubernetes?: true @want(true)
	tcp?:        #Port
	// Passes on a 2xx status.
	http?: {
		port!:   #Port
		path?:   *"/" | =~"^/\\S*$" @want(a path that starts with a slash, such as "/readyz")
		scheme?: *"http" | "https"  @want("http" or "https")
		// Accept any certificate.
		insecure?: *false | bool
	}
	address?: *"fixed" | "floating" @want("fixed" or "floating")
	// How long a new node may take to become ready.
	timeout?: *"30m" | string @want(a duration such as "30m")
}
