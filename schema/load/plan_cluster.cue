package schema

#Cluster: {
	site!: #Text @want(the name of a site in double quotes)
	// "stopped" powers the cluster off. "absent" tears it down, and then only site is needed.
	state?: *"present" | "stopped" | "absent" @want("present", "stopped" or "absent")
	// Observe the cluster and change nothing.
	paused?: *false | bool
	nodes?: [string]: #NodeSet
}

#NodeSet: {
	// A set that is named after a role has that role.
	role?:     "bootstrap" | "lb" | "etcd" | "ctlplane" | "arbiter" | "worker" @want("bootstrap", "lb", "etcd", "ctlplane", "arbiter" or "worker")
	replicas?: *1 | int & >=0 & <=5000                                         @want(a whole number from 0 to 5000)
}
