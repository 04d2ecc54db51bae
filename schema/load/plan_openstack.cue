package schema

#Site: openstack?: #OpenStack

#OpenStack: {
	// An entry of clouds.yaml. Without it, the OS_* variables are used.
	cloud?:           #Text
	region?:          #Text
	externalNetwork?: #Text
	// The only project that the site may work in.
	projectID?: #Text
	// A second entry of clouds.yaml that can only read. Nodes fetch large Ignition configs with its tokens.
	ignitionCloud?: #Text
	// Where no narrower one can be made, such a node gets a token with all of planctl's rights.
	acceptFullIgnitionToken?: *false | bool
	// Smaller flavors are refused.
	minimumFlavor?: {
		cpus?:      #CPUs
		memoryMiB?: #MiB
	}
}
