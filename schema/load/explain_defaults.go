package load

import "github.com/planctl/planctl/schema"

// These are the defaults that the topics work out, or that apply only to some clusters and sets.
// They are read from the resolved types, and are shown where the plan does not state the field.

func clusterDefaults(c *schema.Cluster) map[string]any {
	defaults := map[string]any{
		"protect":            c.Protect,
		"network.cidr":       c.Network.CIDR,
		"network.ipv6Mode":   c.Network.IPv6Mode,
		"network.router":     c.Network.Router,
		"loadBalancer.kind":  c.LoadBalancer.Kind,
		"loadBalancer.image": c.LoadBalancer.Image,
		"firewall":           c.Firewall,
		"ports.api":          c.Ports.API,
	}
	if !c.HasAPI() {
		defaults["drainTimeout"] = nil
	}
	if k := c.Kubeadm; k != nil {
		defaults["kubeadm.podCIDR"], defaults["kubeadm.serviceCIDR"] = k.PodCIDRs, k.ServiceCIDRs
	}
	if o := c.OpenShift; o != nil {
		defaults["openshift.platform"], defaults["openshift.baseDomain"] = o.Platform, o.BaseDomain
	}
	return defaults
}

func setDefaults(p *setPlan) map[string]any {
	set, site := p.set, p.parent.site
	size := schema.Size{CPUs: set.Machine.CPUs, MemoryMiB: set.Machine.MemoryMiB}
	if site != nil && set.Machine.Flavor == "" {
		size = site.StatedSize(set.Machine)
	}
	defaults := map[string]any{
		"role":      set.Role,
		"replicas":  set.Replicas,
		"until":     set.Until,
		"cpus":      size.CPUs,
		"memoryMiB": size.MemoryMiB,
		"boot":      set.Machine.Boot,
		"ingress":   p.parent.cluster.InPool(schema.PoolIngress, set),
		"autostart": p.parent.can.BootOptions,
	}
	if set.Autoscale != nil {
		defaults["replicas"] = nil
	}
	if set.Role != schema.RoleWorker {
		defaults["maxSurge"] = nil
	}
	if !p.parent.field.Get("ready").Stated() {
		defaults["ready"] = set.Ready.Check
	}
	return defaults
}
