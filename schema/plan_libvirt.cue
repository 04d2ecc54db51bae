package schema

#Site: libvirt?: #Libvirt

#Libvirt: {
	uri?: *"qemu:///system" | string
	// The storage pool for images and disks.
	pool?: *"default" | #Text @want(the name of a storage pool)
}
