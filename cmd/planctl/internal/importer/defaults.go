package importer

import (
	"cmp"
	"strings"
)

// image returns the image of all nodes, given the source's key for it.
func (j *job) image(source value) string {
	named := ""
	if strings.Contains(source.raw(), "://") {
		source.drop("it is a URL; upload the image, and name it in the plan")
	} else {
		named = source.text()
	}
	if j.Image == "" && named == "" {
		j.comment("machine.image", "A default: name an RHCOS image that the site has (--image).")
	}
	return cmp.Or(j.Image, named, "rhcos")
}

// version returns OpenShift's version, given the one that the source names, if any.
func (j *job) version(named string) string {
	if j.Version == "" && named == "" {
		j.comment("openshift.version", "A default: the source names no release (--openshift-version).")
	}
	return cmp.Or(j.Version, named, defaultVersion)
}

// bootstrap returns the bootstrap set of a cluster that has yet to be installed. The plan leaves it to the
// user to ask for that, as the source may be that of a cluster which runs, and seldom has a whole version.
func (j *job) bootstrap(machine machineSpec) setSpec {
	j.comment("nodes.bootstrap", `To install, give openshift install: true and a whole version, such as "4.22.3".`)
	return setSpec{Name: "bootstrap", Machine: machine}
}

// setFloatingIPs gives the virtual IPs the floating IPs that the source names, and no others.
// A plan that was silent would get new ones wherever its site has an external network.
func (j *job) setFloatingIPs(site *siteSpec, lb *loadBalancerSpec, api, ingress string) {
	if site.OpenStack == nil {
		return
	}
	lb.APIFloatingIP, lb.IngressFloatingIP = new(floatingSpec(api)), new(floatingSpec(ingress))
	if api+ingress != "" && site.OpenStack.ExternalNetwork == "" {
		site.OpenStack.ExternalNetwork = "public"
		j.plan.Comments["site."+site.Name+".openstack.externalNetwork"] = "A default: the network of the floating IPs."
	}
}

// minimum returns the least that OpenShift runs a role on.
func minimum(role string) machineSpec {
	switch role {
	case "worker":
		return machineSpec{CPUs: 2, MemoryMiB: 8192, DiskGiB: 100}
	case "arbiter":
		return machineSpec{CPUs: 2, MemoryMiB: 8192, DiskGiB: 120}
	case "single":
		return machineSpec{CPUs: 8, MemoryMiB: 16384, DiskGiB: 120}
	}
	return machineSpec{CPUs: 4, MemoryMiB: 16384, DiskGiB: 100}
}
