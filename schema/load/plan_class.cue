package schema

// What each resource class means on this site.
#Site: classes?: [string]: #Class

#Class: {
	flavor?:     #Text
	cpus?:       #CPUs
	memoryMiB?:  #MiB
	diskGiB?:    #GiB
	rootVolume?: #Volume
}

#Machine: {
	// A resource class of the site, in place of a flavor or sizes.
	class?: #Text
}
