package planner_test

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An endpoint of the site is a balancer or an lb node, and one pointer that leads clients to it.
const (
	kindBalancer providers.Kind = "balancer"
	kindPointer  providers.Kind = "pointer"
)

// A balancerSpec has no address where the site is to choose.
type balancerSpec struct{ addresses []netip.Addr }

func (balancerSpec) Kind() providers.Kind { return kindBalancer }

func (s *site) expandEndpoint(request providers.Request, x *providers.Expansion) {
	name, kind := request.Cluster.Name, request.Cluster.LoadBalancer.Kind
	if kind == "" || request.Cluster.Absent {
		return
	}
	pointer := providers.Resource{
		Key: providers.Key{Kind: kindPointer, Name: name + "-api"}, Mark: request.Mark(),
		Fields: []providers.Field{{Name: "to", Value: string(kind), Effect: providers.InPlace}},
	}
	balancer := providers.Resource{Key: providers.Key{Kind: kindBalancer, Name: name + "-balancer"}, Mark: request.Mark()}
	x.Resources = append(x.Resources, pointer)
	if slices.ContainsFunc(request.Objects, func(o providers.Object) bool { return o.Key == pointer.Key }) {
		x.Route.Redirecting = []providers.Key{pointer.Key}
	}
	if kind != schema.EndpointOctavia {
		x.Route.Outgoing = []providers.Key{balancer.Key}
		return
	}

	known := request.Addresses.Named(providers.APIAddress)
	if i := slices.IndexFunc(request.Objects, func(o providers.Object) bool { return o.Key == balancer.Key }); i >= 0 {
		known = providers.KnownAddress{Name: known.Name, IPs: request.Objects[i].Addresses}
	} else if len(known.IPs) > 0 {
		balancer.Summary, balancer.Reclaim.Name = fmt.Sprint("at ", known.IPs[0]), known.Name
		if slices.Contains(s.taken, known.IPs[0]) {
			balancer.Reclaim.Obstacle = "its address is taken"
		}
	}
	balancer.Spec = balancerSpec{known.IPs}
	x.Resources, x.Addresses, x.Route.Serving = append(x.Resources, balancer), append(x.Addresses, known), []providers.Key{balancer.Key}
}

func (s *site) writeEndpoint(a planner.Action) {
	if a.Verb == planner.Update {
		s.find(a.Name).Fields = a.Resource.Fields
		return
	}
	object := providers.Object{Key: a.Key, Mark: a.Resource.Mark, Phase: s.firstPhase(a.Name), Fields: a.Resource.Fields}
	if spec, ok := a.Resource.Spec.(balancerSpec); ok {
		object.Addresses = spec.addresses
		if len(spec.addresses) == 0 {
			object.Addresses = []netip.Addr{netip.MustParseAddr(fmt.Sprint("10.0.0.", s.made))}
		}
	}
	s.add(object)
}

func (s *site) firstPhase(name string) providers.Phase {
	if name == s.slow {
		return providers.Building
	}
	return providers.Ready
}
