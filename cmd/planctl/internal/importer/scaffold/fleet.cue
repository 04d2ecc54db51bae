package plans

// The fleet's name marks everything that this repository owns in the cloud.
// Keep it: under another name planctl no longer knows its VMs.
fleet: name: "FLEET"

// `cloud` is an entry of clouds.yaml. `planctl sandbox` provides this one.
site: main: openstack: {
	cloud:           "sandbox"
	externalNetwork: "public"
}
