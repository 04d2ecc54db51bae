package schema

#Fleet: {
	// Remove the clusters whose plan is gone.
	prune?: *false | bool
	// The most nodes that one change may delete without approval.
	budget?: {
		cluster?: *10 | int & >=0 @want(a whole number from 0 up)
		set?:     *5 | int & >=0  @want(a whole number from 0 up)
		fleet?:   *30 | int & >=0 @want(a whole number from 0 up)
	}
	// The most clusters that roll at once.
	concurrentRollouts?: *1 | int & >=1 @want(a whole number from 1 up)
	// The digests of the held actions to release, in any cluster.
	approve?: string | [...string] @want(the digest that diff prints, in double quotes, or a list of them)
}

#Cluster: {
	// Forbid teardown until a synced plan lifts it. It is the default with kubeadm, kubeconfig, assets or openshift.install.
	protect?: bool
	// Nodes that go down without a drain, even while their state is unknown.
	force?: [...string] @want(a list of node names such as ["edge-worker-1"])
	// The retained disks to delete.
	discard?: [...string] @want(a list of disk names such as ["edge-worker-1-data"])
	// The digest of the held actions to release.
	approve?: string @want(the digest that diff prints, in double quotes)
}
