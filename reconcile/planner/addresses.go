package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The record keeps the addresses that others know. The provider asks for one again when its
// object is gone, and only an approval lets it take another.

func newAddressApproval(name providers.AddressName) approvalID {
	return approvalNamed("new address", string(name))
}

// knownAddresses returns those that the provider has to keep to.
func (p *Proposal) knownAddresses() providers.KnownAddresses {
	known := slices.Clone(p.start.Addresses)
	if len(known) == 0 {
		known = p.restoredAddresses()
	}
	if len(known) == 0 && p.start.Formed {
		known = unrecordedAddresses(p.start.Endpoint, EndpointOf(p.cluster))
	}
	for i, address := range known {
		switch {
		case p.acceptedNow(newAddressApproval(address.Name)):
			known[i] = providers.KnownAddress{Name: address.Name, Former: address.IPs}
		case address.RefusedPlan != p.cluster.PublicHash:
			known[i].Refusal, known[i].RefusedPlan = "", ""
		}
	}
	return known
}

// unrecordedAddresses returns the addresses that a cluster has had and is to keep, for a record that names none.
func unrecordedAddresses(was, is providers.EndpointState) (known providers.KnownAddresses) {
	add := func(name providers.AddressName, kept bool) {
		if kept {
			known = append(known, providers.KnownAddress{Name: name, Unrecorded: true})
		}
	}
	same := was.Kind == is.Kind && was.LBNode == is.LBNode
	add(providers.APIAddress, same)
	add(providers.IngressAddress, same && was.Kind == schema.EndpointVIP)
	add(providers.APIFloatingIP, was.APIFloatingIP == allocated)
	add(providers.IngressFloatingIP, was.IngressFloatingIP == allocated)
	return known
}

// holdLostAddresses holds each create that would come with another address than others know.
func holdLostAddresses(actions []Action) {
	for i := range actions {
		a := &actions[i]
		if a.Verb != Create || a.Resource == nil || a.Resource.Reclaim.Obstacle == "" {
			continue
		}
		claim := a.Resource.Reclaim
		why := hold(HoldApproval, "%s; or approve a new address, of which its clients then have to be told", claim.Obstacle)
		a.Hold = stricter(a.Hold, why.until(newAddressApproval(claim.Name)))
	}
}

// storesAddresses reports whether the addresses call for a write of the record. One that has
// none yet waits for other work, so that an upgrade alone writes nothing.
func (p *Proposal) storesAddresses(actions []Action, state providers.State) bool {
	if slices.EqualFunc(p.record.Addresses, state.Addresses, providers.KnownAddress.Equal) {
		return false
	}
	return len(p.record.Addresses) > 0 || slices.ContainsFunc(actions, func(a Action) bool { return a.Writes() && a.Hold == nil })
}
