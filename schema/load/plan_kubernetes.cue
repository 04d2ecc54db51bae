package schema

#Cluster: {
	// How long a drain may be blocked before it is held.
	drainTimeout?: *"10m" | string @want(a duration such as "10m")
	// Manifests and kustomize folders, applied in order once the cluster is ready.
	postInstall?: [...#File] @want(a list of files and folders such as ["addons/cni.yaml"])
	storage?: #Storage
}

#NodeSet: {
	// For the set's Kubernetes Nodes.
	labels?: [string]: string
	taints?: [...#Taint] @want(a list such as [{key: "gpu", effect: "NoSchedule"}])
}

#Taint: {
	key!:    #Text
	value?:  string
	effect!: "NoSchedule" | "PreferNoSchedule" | "NoExecute" @want("NoSchedule", "PreferNoSchedule" or "NoExecute")
}

// A storage class for each Cinder volume type.
#Storage: {
	// Without it, all of the site's.
	volumeTypes?: [...#Text] @want(a list of volume types such as ["fast"])
	// Without it, the first.
	defaultVolumeType?:    #Text
	reclaimPolicy?:        *"Retain" | "Delete" @want("Retain" or "Delete")
	allowVolumeExpansion?: *true | bool
	volumeBindingMode?:    *"WaitForFirstConsumer" | "Immediate" @want("WaitForFirstConsumer" or "Immediate")
	fsType?:               *"ext4" | #Text                       @want(a file system such as "xfs")
	// Cinder's availability zone.
	zone?: *"nova" | #Text @want(the name of a zone in double quotes)
	// The zones of the nodes that may use the volumes.
	allowedTopologies?: [...#Text] @want(a list of zones such as ["az1"])
}
