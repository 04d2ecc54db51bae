package schema

#Site: openstack?: #OpenStack

#OpenStack: {
	// An entry of clouds.yaml. Without it, the OS_* variables are used.
	cloud?:           #Text
	region?:          #Text
	externalNetwork?: #Text
	// The only project that the site may work in.
	projectID?: #Text
	// Smaller flavors are refused.
	minimumFlavor?: {
		cpus?:      #CPUs
		memoryMiB?: #MiB
	}
}
