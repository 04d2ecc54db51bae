package schema

// What an install of OpenShift needs besides the machines.
#Cluster: openshift?: #OpenShift

#OpenShift: {
	// planctl runs the installer, and follows the install and its upgrades.
	install?: *false | bool
	// Files and folders of Kubernetes objects, which join the installer's own.
	manifests?: [...#File] @want(a list of files and folders such as ["extra/"])
	version?: string & =~"^[1-9][0-9]?\\.[0-9]{1,3}(\\.[0-9]+\\S*)?$" @want(a release in double quotes such as "4.22.3", or without install also "4.22")
	// Unstated, it is the domain of the cluster's dns.
	baseDomain?: #Text
	pullSecret?: #File
	// Unstated, it is "none", or "baremetal" for an arbiter before 4.22 or with virtual IPs.
	platform?: "none" | "openstack" | "baremetal" @want("none", "openstack" or "baremetal")
	// PEM certificates for the cluster to trust.
	trustBundle?: #File
	// How each ctlplane of a cluster with fencing is reached, in the order of their names.
	fencing?: [...#BMC] @want(a list with an address, a username and a password for each ctlplane)
	// More of install-config.yaml, passed through.
	extra?: [string]: _
	// The same from YAML files, for what is secret.
	extraFiles?: [...#File] @want(a list of paths or secrets such as ["secret:proxy.yaml"])
}

#BMC: {
	address!:  #Text @want(the Redfish URL of the node)
	username!: #Text
	password!: #File
	// Accept any certificate.
	insecure?: *false | bool
}
