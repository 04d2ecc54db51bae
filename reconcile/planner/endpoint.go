package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A cluster's endpoint is the way by which its clients and its own nodes reach it. The record
// keeps the one that was last synced, as what is left of it cannot tell what it was.

const (
	// allocated stands for a floating IP that planctl allocates.
	allocated    = "true"
	fieldAPIPort = "ports.api"
)

// EndpointOf returns the endpoint that a plan asks for.
func EndpointOf(cluster *schema.Cluster) providers.EndpointState {
	floating := func(f schema.Frontend) string {
		switch {
		case f.Supplied.IsValid():
			return f.Supplied.String()
		case f.Floating:
			return allocated
		}
		return ""
	}
	plan := cluster.LoadBalancer
	endpoint := providers.EndpointState{Kind: plan.Kind, APIFloatingIP: floating(plan.API), IngressFloatingIP: floating(plan.Ingress)}
	endpoint.LBNode = plan.Kind == schema.EndpointVM && cluster.Replicas(schema.RoleLB) > 0
	if plan.Kind == schema.EndpointOctavia {
		endpoint.APIPort = cluster.Ports.API
	}
	if cluster.DNS.Zone != "" {
		endpoint.Zone, endpoint.Domain = cluster.DNS.Zone, cluster.DNS.Domain
	}
	return endpoint
}

// retiredLB names the lb node that the plan retires, while it or its port exists. Its successor
// has another address, or can have the same one only once it has gone.
func retiredLB(view View, cluster *schema.Cluster) (name string) {
	set := cluster.EndpointSet()
	if set == nil || !set.Proxy {
		return ""
	}
	for _, site := range view.Sites {
		for _, o := range site.Objects {
			if requestFor(cluster, set, o.Mark.Node).retire && (o.Kind == providers.KindNode || !o.HoldsData) {
				name = max(name, o.Mark.Node)
			}
		}
	}
	return name
}

// endpointChanges returns what the plan takes away from the endpoint. What it adds disturbs nobody.
func (p *Proposal) endpointChanges() (changes []providers.Change) {
	if p.record == nil || p.cluster.Absent || p.asleep {
		return nil
	}
	compare := func(field, from, to string) {
		if from != "" && from != to {
			changes = append(changes, providers.Change{Field: field, From: from, To: cmp.Or(to, "(none)")})
		}
	}
	was, is := p.record.Endpoint, EndpointOf(p.cluster)
	compare("loadBalancer.kind", string(was.Kind), string(is.Kind))
	if was.Kind == is.Kind && was.LBNode && !is.LBNode {
		compare("nodes.lb.replicas", "1", "0")
	}
	if name := retiredLB(p.view, p.cluster); was.LBNode && name != was.RetiredLB {
		compare("the lb node", name, "a new one")
	}
	if was.APIPort != 0 && is.APIPort != 0 {
		compare(fieldAPIPort, strconv.Itoa(was.APIPort), strconv.Itoa(is.APIPort))
	}
	if was.APIFloatingIP != allocated || !p.hasFloating(is.APIFloatingIP) {
		compare("loadBalancer.apiFloatingIP", was.APIFloatingIP, is.APIFloatingIP)
	}
	if was.IngressFloatingIP != allocated || !p.hasFloating(is.IngressFloatingIP) {
		compare("loadBalancer.ingressFloatingIP", was.IngressFloatingIP, is.IngressFloatingIP)
	}
	if was.APIFloatingIP == "" {
		compare("the ctlplane's floatingIP", p.releasedAPIAddress(), "")
	}
	compare("dns.zone", was.Zone, is.Zone)
	if was.Zone == is.Zone {
		compare("dns.domain", was.Domain, is.Domain)
	}
	return changes
}

// releasedAPIAddress returns the floating IP of a lone ctlplane, if that is the API's and is about to go.
func (p *Proposal) releasedAPIAddress() string {
	for _, a := range p.plan.Actions {
		if a.Verb == Delete && a.Object != nil && slices.Contains(p.record.Addresses.Named(providers.APIFloatingIP).IPs, a.Object.Floating) {
			return a.Object.Floating.String()
		}
	}
	return ""
}

// hasFloating reports whether an address is the cluster's already, so that naming it only keeps it.
func (p *Proposal) hasFloating(address string) bool {
	recorded := slices.ContainsFunc(p.record.Addresses, func(known providers.KnownAddress) bool {
		return len(known.IPs) > 0 && known.IPs[0].String() == address
	})
	return recorded || slices.ContainsFunc(p.view.Home().Objects, func(o providers.Object) bool {
		return o.Mark.Node == "" && o.Floating.String() == address
	})
}

// endpointHold returns why a change of the endpoint needs approval, if there is a cluster behind it.
func (p *Proposal) endpointHold() *Hold {
	changes := p.endpointChanges()
	if len(changes) == 0 || !p.record.Formed || len(p.view.VMs()) == 0 {
		return nil
	}
	impact := "clients lose the old one once the new one serves"
	if displacesEndpoint(p.plan.Actions) || slices.ContainsFunc(changes, func(c providers.Change) bool { return c.Field == fieldAPIPort }) {
		impact = "is down meanwhile"
	}
	return hold(HoldApproval, "the endpoint changes (%s) and %s, which always needs approval", describe(changes), impact)
}

// keepEndpoint holds all of a cluster whose endpoint would go while no other can be built. The
// record is held too, so that it goes on naming the old endpoint.
func (g *guarded) keepEndpoint(why *Hold) {
	if len(g.endpointChanges()) == 0 {
		return
	}
	for i := range g.actions {
		if a := &g.actions[i]; a.Writes() {
			a.Hold = why
		}
	}
}
