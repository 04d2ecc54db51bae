package schema

// Defaults for every node set. A set's own field beats them.
#Cluster: machine?: #Machine

#NodeSet: {#Machine}

#Machine: {
	image?:     #Text
	flavor?:    #Text
	cpus?:      #CPUs
	memoryMiB?: #MiB
	diskGiB?:   #GiB
}

#CPUs: int & >=1 & <=4096 @want(a whole number from 1 to 4096)

#MiB: int & >=128 & <=67108864 @want(a whole number of MiB from 128 to 67108864, such as 8192 for 8 GiB)

#GiB: int & >=1 & <=1048576 @want(a whole number of GiB from 1 to 1048576)
