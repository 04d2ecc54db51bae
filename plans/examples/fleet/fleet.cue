// A fleet in three stages, with a template for the fleet and one for each environment.
// It runs on planctl's simulated OpenStack. In a copy of this folder:
//
//   planctl sandbox --clouds-file /tmp/clouds.yaml &
//   export OS_CLIENT_CONFIG_FILE=/tmp/clouds.yaml
//   planctl sync --yes
//   planctl render --explain --cluster shop
//
// Then change the image below to "rhcos-next", and run planctl diff.
package plans

fleet: {
	name: "acme"
	stages: [
		{name: "dev"},
		{name: "stage", soak: "1h"},
		{name: "prod", soak: "24h", approval: true, concurrentRollouts: 2},
	]
	freezes: [{from: "2026-12-21", to: "2026-12-27", reason: "The holidays"}]
}

site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}

// What every cluster has: the built-in template "small", with this fleet's choices.
template: fleet: {
	title: "A cluster of the fleet"
	base:  "small"
	parameters: image: default: "rhcos"
	cluster: {
		site: "east"
		labels: owner: "platform"
		machine: sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB example"]
		loadBalancer: kind: "external"
		ready: "running" // The sandbox runs no guest that could answer a check.
		nodes: {
			// planctl cannot enter these clusters' etcd, so it leaves the ctlplanes that exist as they are.
			ctlplane: update: "onCreate"
			// A new key reaches new workers, and replaces none.
			worker: {flavor: "m1.large", update: "rolling", onCreate: ["sshKeys"]}
		}
	}
}
