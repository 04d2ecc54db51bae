package schema

#Plan: template?: [string]: #Template

#Cluster: {
	// One of the plans' own, a built-in one, or "COLLECTION/NAME".
	template?: #Text @want(the name of a template such as "small")
	parameters?: [string]: _
}

#Template: {
	// The template that this one overrides, named as a cluster would.
	base?: #Text @want(the name of a template such as "small")
	// Without a base, a template needs a title and a cluster.
	title?:       #Text
	description?: string
	parameters?: [string]: #Parameter
	allowed?: {
		// Once either list has an entry, a cluster can choose nothing but what is listed.
		flavors?: [...#Text] @want(a list of flavors such as ["m1.large"])
		classes?: [...#Text] @want(a list of resource classes such as ["gpu"])
		// By role, over all the sets that have it.
		replicas?: [string]: {
			min?: *0 | int & >=0    @want(a whole number from 0 up)
			max?: *5000 | int & >=0 @want(a whole number from 0 up)
		}
	}
	// Write "stated: _", and planctl fills in the cluster's name and what it states itself.
	stated?: _ @deferred()
	// The defaults of the cluster's fields. They may refer to parameters.NAME.value.
	cluster?: _ @deferred() @want(the fields of a cluster, as in cluster: nodes: ctlplane: replicas: 3)
}

#Parameter: {
	description?: string
	// Unstated, it is that of the default or the choices, or else "string".
	type?:     "string" | "int" | "number" | "bool" | "list" | "struct" @want("string", "int", "number", "bool", "list" or "struct")
	required?: *false | bool
	default?:  _
	choices?: [...]
	// The value names a file that holds the secret.
	secret?: *false | bool
	// planctl fills it in. A template may constrain it, as in value: >=2.
	value?: _ @deferred()
}
