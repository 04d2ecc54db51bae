package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

func decodeIngress(p *setPlan) {
	field, role := p.field.Get("ingress"), p.set.Role
	switch {
	case !field.Stated() || !field.WellFormed() || role == "":
	case role != schema.RoleWorker && role != schema.RoleCtlplane:
		field.Errorf("applies only to workers and ctlplanes, and this set's role is %s; remove it", role)
	case p.parent.can.ManagesEndpoint:
		field.Errorf("is not for a %s site, whose endpoint serves only the API; remove it", p.parent.can.Provider)
	case !field.Bool():
		p.set.Ingress = schema.Excluded
	}
}

// checkIngress finds the exclusions that leave *.apps without a node.
func checkIngress(p *clusterPlan) {
	c := p.cluster
	if c.Kubeadm != nil {
		return // It has no routers.
	}
	served := slices.ContainsFunc(c.Sets, func(s *schema.NodeSet) bool { return s.Replicas > 0 && c.InPool(schema.PoolIngress, s) })
	for _, s := range p.sets {
		switch field := s.field.Get("ingress"); {
		case s.set.Ingress != schema.Excluded || s.set.Replicas == 0:
		case s.set == appsSet(p):
			field.Errorf(`is false, and *.apps points to a node of this set; remove it, or put a balancer before the nodes: the kind "vm" with nodes: lb: replicas: 1, or another kind`)
		case !served && c.LoadBalancer.Kind != "":
			field.Warnf("leaves no node to serve *.apps; remove it from the sets that run the routers")
			return
		case s.set.Role == schema.RoleWorker && p.hidesRouters():
			field.Warnf("leaves no worker to serve *.apps, and OpenShift runs its routers only on workers if it is installed with any; " +
				"remove it from a set, or write nodes: ctlplane: ingress: true if they run there")
			return
		}
	}
}

// hidesRouters reports whether an OpenShift cluster has no worker in the ingress pool, and its
// plan does not say that the ctlplanes serve in their place.
func (p *clusterPlan) hidesRouters() bool {
	return statesAny(p.field, "openshift", "assets") && !slices.ContainsFunc(p.sets, func(s *setPlan) bool {
		meant := s.set.Role == schema.RoleWorker || s.field.Get("ingress").Stated()
		return meant && s.set.Replicas > 0 && p.cluster.InPool(schema.PoolIngress, s.set)
	})
}

// appsSet returns the set to whose node *.apps points, if it points to a node.
func appsSet(p *clusterPlan) *schema.NodeSet {
	c := p.cluster
	direct := c.LoadBalancer.Kind == "" || c.LoadBalancer.Kind == schema.EndpointVM && c.Replicas(schema.RoleLB) == 0
	// A libvirt network of the cluster's own always has the name.
	if first := p.firstSet(schema.RoleCtlplane); direct && first != nil && p.site != nil && p.site.Libvirt != nil && c.Network.Existing == "" {
		return first.set
	}
	if c.LoadBalancer.Kind == "" && c.DNS.Domain == "" {
		return nil
	}
	return c.EndpointSet()
}
