package schema

#NodeSet: {
	// Another libvirt site for the set's nodes.
	site?: #Text @want(the name of a site in double quotes)
	// What is fixed for single nodes on libvirt, by their names.
	pins?: [string]: #Pin
}

#Pin: {
	site?: #Text @want(the name of a site in double quotes)
	// Those of the first interface.
	mac?:     string @want(a MAC address such as "52:54:00:12:34:56")
	address?: string @want(an IP address such as "192.0.2.10")
}
