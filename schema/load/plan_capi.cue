package schema

#Site: capi?: #CAPI

// A Cluster API management cluster. The defaults are those of Magnum's capi_helm driver.
#CAPI: {
	// The management cluster's. Without it, KUBECONFIG or ~/.kube/config is used.
	kubeconfig?: #File
	// Without it, the kubeconfig's current context.
	context?: #Text
	// Each cluster has the namespace PREFIX-CLUSTER.
	namespacePrefix?: *"magnum" | #Text @want(a name in double quotes such as "magnum")
	chart?: {
		repository?: *"https://azimuth-cloud.github.io/capi-helm-charts" | string
		// A chart of the repository, or an oci:// address.
		name?:    *"openstack-cluster" | =~"^(oci://\\S+|[A-Za-z0-9][A-Za-z0-9._-]*)$" @want(the name of a chart or its OCI address; a local chart goes in path)
		version?: *"0.10.1" | =~"^v?[0-9]+\\.[0-9]+\\.[0-9]+([-+][0-9A-Za-z.+-]+)?$"       @want(one exact version in double quotes, such as "0.10.1")
		// A local chart, as a folder or an archive, in place of the three above.
		path?: #File
	}
	// An entry of clouds.yaml. Without it, the OS_* variables are used.
	cloud?:  #Text
	region?: #Text
	// Without it, Cluster API takes the cloud's only one.
	externalNetwork?: #Text
	// The only project that the site may work in.
	projectID?: #Text
	// Smaller flavors are refused.
	minimumFlavor?: {
		cpus?:      *2 | int & >=1 & <=4096          @want(a whole number from 1 to 4096)
		memoryMiB?: *2048 | int & >=128 & <=67108864 @want(a whole number of MiB from 128 to 67108864)
	}
	// The endpoints that each cluster's own credential is told to use.
	credentialInterface?: *"public" | "internal" | "admin" @want("public", "internal" or "admin")
	// The roles of each cluster's own credential. Without it, those that the login has of member, reader and load-balancer_member.
	credentialRoles?: [...#Text]
}

// More values for the chart of a Cluster API site, passed through.
#Cluster: values?: [string]: _
