package schema

#Site: libvirt?: #Libvirt

#Libvirt: {
	uri?: *"qemu:///system" | string
	// The storage pool for images and disks. It is made if it is missing.
	pool?: *"default" | =~"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$" @want(the name of a storage pool, such as "default")
	// What each flavor means on this host.
	flavors?: [string]: {
		cpus!:      int & >=1 & <=4096       @want(a whole number from 1 to 4096)
		memoryMiB!: int & >=128 & <=67108864 @want(a whole number of MiB from 128 to 67108864, such as 8192 for 8 GiB)
		diskGiB?:   #GiB
	}
	// How much of the host's memory, and of the pool's free space, may be promised to VMs.
	memoryPercent?: *100 | int & >=1 & <=100000 @want(a whole number from 1 to 100000, such as 150)
	diskPercent?:   *100 | int & >=1 & <=100000 @want(a whole number from 1 to 100000, such as 300)
	// The host is gone for good: its nodes count as absent, and it is not contacted.
	lost?: *false | bool
}

#Machine: {
	// Start the VM with its libvirt host. It changes in place.
	autostart?: *true | bool
	// Boot a libvirt VM with UEFI.
	uefi?: *false | bool
}
