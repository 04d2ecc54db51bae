package schema

#Machine: {
	// Boot from a volume, made from the image and deleted with the node.
	rootVolume?: #Volume
	// Further disks, attached in this order.
	disks?: [...#Disk] @want(a list of disks such as [{name: "data", sizeGiB: 100}])
}

#Volume: {
	sizeGiB!: #GiB
	// One type and zone for all nodes, or lists that pair with the set's zones.
	type?: #Text
	zone?: #Text
	types?: [...#Text] @want(a list of volume types, one for each zone)
	zones?: [...#Text] @want(a list of volume zones, one for each zone of the set)
}

#Disk: {
	#Volume

	// Unstated, it is disk1, disk2 and so on, by its place in the list.
	name?: =~"^[a-z][a-z0-9]{0,19}$" @want(up to 20 lower-case letters and digits, such as "data")
	// Never delete the disk with its node, and hand it on to the next node of that name.
	keep?: *false | bool
}
