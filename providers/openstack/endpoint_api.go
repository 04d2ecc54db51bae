package openstack

import (
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
)

// kubeadm writes the API's addresses into certificates and configs, so they come before its nodes.
// OpenShift's have names, and planctl dials the address so that it needs no DNS.

// chosenAPI returns those of a cluster that has keys, or none while one is missing.
func (x *expansion) chosenAPI() providers.API {
	if !x.Cluster.HasKeys() {
		return providers.API{}
	}
	e := x.endpoints()[0]
	at := func(targets []target) netip.AddrPort {
		if len(targets) == 0 {
			return netip.AddrPort{}
		}
		// On a dual stack that is the IPv4 address, unless the plan states the other.
		i := max(0, slices.IndexFunc(targets, func(t target) bool { return t.IPv6 == e.Address.Is6() }))
		return netip.AddrPortFrom(targets[i].in(x.existing), uint16(x.Cluster.Ports.API)) //nolint:gosec // The schema bounds it.
	}
	if chosen := (providers.API{Internal: at(x.internalTargets(e)), Public: at(x.publicTargets(e))}); chosen.Known() {
		return chosen
	}
	return providers.API{}
}

// awaitBalancer has the node that runs kubeadm init wait for the balancer. init calls itself
// through the endpoint, and gives up sooner than a cloud may take to build one.
func (x *expansion) awaitBalancer() {
	for _, node := range x.Intents {
		if node.Join == nil || !node.Join.Init || x.hasServer(node.Name) {
			continue
		}
		for _, r := range x.resources {
			if r.Kind == kindBalancer || r.Kind == kindBackends {
				need(x.byKey[nodeKey(node.Name)], r.Key)
			}
		}
	}
}
