package schema

// One OpenStack project or one hypervisor.
#Site: {
	// The most writes that run at once.
	concurrency?: *16 | int & >=1 & <=1000 @want(a whole number from 1 to 1000)
}
