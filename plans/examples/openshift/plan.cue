package plans

fleet: name: "acme"
site: east: openstack: {cloud: "lab", externalNetwork: "public"}

// planctl sync . --installers ~/installers --age-key ~/planctl.key --secrets-dir ~/secrets --timeout 2h
cluster: edge: {
	site:     "east"
	template: "two-node-arbiter"
	parameters: image: "rhcos-4.22" // the release's own RHCOS; an upgrade needs no other
	loadBalancer: kind: "octavia"
	openshift: {
		install:    true
		version:    "4.22.3"      // chooses the installer; a later one upgrades the cluster
		baseDomain: "example.com" // planctl status prints the DNS records to make
		pullSecret: "secret:pull-secret.json"
		manifests: ["extra/"]
	}
}
