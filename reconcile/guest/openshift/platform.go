package openshift

import (
	"strings"

	"github.com/google/uuid"

	"github.com/planctl/planctl/schema"
)

func (r *rendering) platform() mapping {
	c, platform := r.cluster, mapping{}
	if c.OpenShift.Platform == "none" {
		return platform
	}
	lb := c.LoadBalancer
	api, ingress := lb.API.Address, lb.Ingress.Address
	if lb.Kind != schema.EndpointVIP && lb.Kind != "" {
		platform["loadBalancer"] = mapping{"type": "UserManaged"}
		if !ingress.IsValid() {
			ingress = api
		}
	}
	set(platform, "apiVIPs", addresses(api))
	set(platform, "ingressVIPs", addresses(ingress))
	if !api.IsValid() || !ingress.IsValid() {
		r.notef("the platform %s writes the addresses of the API and of ingress into the cluster; state them in loadBalancer, or the installer's will differ from planctl's", c.OpenShift.Platform)
	}
	if c.OpenShift.Platform != "openstack" {
		return platform
	}
	set(platform, "cloud", r.site.OpenStack.Cloud)
	set(platform, "externalNetwork", r.site.OpenStack.ExternalNetwork)
	set(platform, "externalDNS", addresses(c.Network.DNSServers...))
	set(platform, "clusterOSImage", c.Set("ctlplane").Machine.Image)
	set(platform, "apiFloatingIP", strings.Join(addresses(lb.API.Supplied), ""))
	set(platform, "ingressFloatingIP", strings.Join(addresses(lb.Ingress.Supplied), ""))
	return platform
}

// machine returns a pool's platform.openstack.
func (r *rendering) machine(nodes *schema.NodeSet) mapping {
	m, pool := nodes.Machine, mapping{}
	if m.Flavor == "" {
		r.notef("the set %s has sizes, and the installer takes only a flavor; give the set one", nodes.Name)
	}
	set(pool, "type", m.Flavor)
	set(pool, "zones", []string(m.Zones))
	if m.ServerGroup != "none" {
		set(pool, "serverGroupPolicy", m.ServerGroup)
	}
	set(pool, "additionalNetworkIDs", r.ids(m.Networks))
	set(pool, "additionalSecurityGroupIDs", r.ids(nodes.SecurityGroups))
	if volume := m.RootVolume; volume != nil {
		root := mapping{"size": volume.SizeGiB}
		set(root, "types", []string(volume.Types))
		set(root, "zones", []string(volume.Zones))
		pool["rootVolume"] = root
	}
	return pool
}

// ids leaves out the names in a list, as the installer takes only IDs.
func (r *rendering) ids(names []string) (ids []string) {
	for _, name := range names {
		if uuid.Validate(name) == nil {
			ids = append(ids, name)
		} else {
			r.notef("%s is left out, as the installer takes only an ID there; planctl still attaches it", name)
		}
	}
	return ids
}
