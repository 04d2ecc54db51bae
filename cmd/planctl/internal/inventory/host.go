// Package inventory lists a fleet's nodes for other programs: as Prometheus's targets and as Ansible's inventory.
// Both take what they are given for the whole truth, so neither gets a list from which something unknown is missing.
package inventory

import (
	"maps"
	"net/netip"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Host is a node that has a VM which is not being deleted, however unwell it is.
type Host struct {
	Name, ID                         string
	Fleet, Cluster, Site, Stage, Set string
	Role                             schema.Role
	State                            planner.NodeState
	// Sleep and Labels are its cluster's.
	Sleep  reconcile.SleepPhase
	Labels map[string]string
	// Addresses are its own, the primary first. It may have none.
	Addresses []netip.Addr
	Floating  netip.Addr
	// User is who may log in, if that is known.
	User string
}

func hostsOf(live report.Live) (hosts []Host) {
	for _, c := range live.Clusters {
		for _, n := range c.Nodes {
			if n.ID == "" && len(n.Addresses) == 0 || n.State == planner.NodeDeleting {
				continue
			}
			hosts = append(hosts, Host{
				Name: n.Name, ID: n.ID, Fleet: live.Fleet, Cluster: c.Name, Site: n.Site, Stage: c.Stage, Set: n.Set,
				Role: n.Role, State: n.State, Labels: c.Labels, Addresses: n.Addresses, Floating: n.Floating, User: n.User,
				Sleep: c.SleepPhase(),
			})
		}
	}
	return hosts
}

// An AddressKind says which of a host's addresses to prefer.
type AddressKind string

// The kinds.
const (
	Fixed    AddressKind = "fixed"
	Floating AddressKind = "floating"
	IPv6     AddressKind = "ipv6"
)

// address falls back on the primary one, so that no choice drops a host. It is invalid for a host without any.
func (h Host) address(prefer AddressKind) netip.Addr {
	if prefer == Floating && h.Floating.IsValid() || len(h.Addresses) == 0 {
		return h.Floating
	}
	for _, address := range h.Addresses {
		if prefer == IPv6 && address.Is6() {
			return address
		}
	}
	return h.Addresses[0]
}

// facts are what both formats say of a host, by the names that they give them. An empty one is left out.
func (h Host) facts() map[string]string {
	facts := map[string]string{
		"fleet": h.Fleet, "cluster": h.Cluster, "site": h.Site, "stage": h.Stage, "set": h.Set,
		"role": string(h.Role), "node": h.Name, "state": string(h.State), "sleep": string(h.Sleep),
	}
	if len(h.Addresses) > 0 {
		facts["address"] = h.Addresses[0].String()
	}
	if h.Floating.IsValid() {
		facts["floating_address"] = h.Floating.String()
	}
	maps.DeleteFunc(facts, func(_, value string) bool { return value == "" })
	return facts
}
