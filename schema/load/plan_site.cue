package schema

// One OpenStack project, one hypervisor or one Cluster API management cluster.
#Site: {
	// Observe the clusters that use the site, and change none of them.
	paused?: *false | bool
	// The most writes that run at once.
	concurrency?: *16 | int & >=1 & <=1000 @want(a whole number from 1 to 1000)
}
