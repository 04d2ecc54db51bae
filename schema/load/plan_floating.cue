package schema

#NodeSet: {
	// true gives each node a public address. Addresses of your own are attached, and never deleted.
	floatingIP?: bool | string | [...string] @want(true, an address of yours such as "203.0.113.5", or a list of them)
}
