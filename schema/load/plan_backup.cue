package schema

#Cluster: {
	// planctl saves the cluster's etcd and keys. It takes kubeadm or etcd.
	backup?: #Backup
	// Rebuild the control plane from this backup, once. It takes kubeadm, backup and an approval.
	restore?: #Text @want(the name of a backup, as planctl backup list gives it)
}

#Backup: {
	// A folder is on planctl's own machine, and the operator has to allow it.
	to!:    #Text          @want("s3://BUCKET/PREFIX", or the absolute path of a folder)
	every?: *"6h" | string @want(a duration such as "6h")
	// How many backups pruning leaves.
	keep?: *28 | int & >=1 @want(a whole number from 1 up)

	// The rest is for a bucket. What is left out comes from the environment.
	endpoint?: #Text                  @want(a URL such as "https://s3.example.com")
	region?:   =~"^[A-Za-z0-9._:-]+$" @want(a region such as "eu-west-1")
	// The CA of the endpoint's certificate.
	ca?: #File
	// Whether the bucket is named in the path, and not in the host.
	pathStyle?:   bool
	credentials?: #File
}
