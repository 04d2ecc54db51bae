package schema

#Cluster: {
	// Make a security group for each role, with the ports that the cluster needs.
	firewall?: *true | bool
	// Who may connect from outside the machine network.
	access?: {
		// By default nobody.
		ssh?: #Sources
		// By default anybody.
		api?: #Sources
		// By default as api. It counts only where the console has a port of its own.
		console?: #Sources
		// Ports 80 and 443. By default anybody.
		ingress?: #Sources
		// Trusted as the machine network is, such as nodes on another site.
		internal?: #Sources
	}
	ports?: {
		api?: *6443 | int & >=1 & <=65535 @want(a port from 1 to 65535)
		// By default the API's.
		console?: #Port
	}
}

// These change in place, and replace no node.
#Machine: {
	// Names or IDs of security groups that exist, to join besides the role's.
	securityGroups?: [...#Text] @want(a list of security group names or IDs such as ["monitoring"])
	// More traffic to admit.
	rules?: [...#Rule] @want(a list of rules such as [{port: 8080}])
}

#Rule: {
	protocol?: *"tcp" | "udp" | "sctp" | "icmp" | "esp" | "ah" | "gre" | "vrrp" | "any" @want("tcp", "udp", "sctp", "icmp", "esp", "ah", "gre", "vrrp" or "any")
	// By default all.
	port?: int & >=1 & <=65535 | string @want(a port from 1 to 65535, or a range such as "8000-8100")
	// By default the machine network.
	from?: #Sources
}

#Sources: [...string] @want(a list of CIDRs such as ["192.0.2.0/24"])
