package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const askForRights = "; if the cloud's policy allows it, write network.ownerRights: true"

// mayChooseAddresses reports whether Neutron lets the project give ports on a network their addresses and
// address pairs. By default only the network's owner may. No API shows the policy, so a plan can say otherwise.
func (x *expansion) mayChooseAddresses(n network) bool {
	return n.ID == "" || n.ProjectID == x.session.Project || x.Cluster.Network.OwnerRights || x.isAdmin()
}

// checkStatedAddresses finds the endpoints' addresses that a new port could not have, before anything is built.
func (x *expansion) checkStatedAddresses(n network, chosen []subnet) {
	for _, e := range x.endpoints() {
		if _, built := x.existing[e.port]; built || e.port.Name == "" || !e.Address.IsValid() {
			continue
		}
		r, spec := amend[*portSpec](x, e.port)
		if slices.Contains(spec.PreviousAddresses, e.Address) {
			continue // Its Reclaim deals with a refusal.
		}
		if why := x.unfitAddress(n, chosen, e.Address); why != "" {
			r.Fault = cmp.Or(r.Fault, fmt.Sprintf("the endpoint's address %s %s", e.Address, why))
		}
		if holder, taken := x.portAt([]netip.Addr{e.Address}); taken && !x.isEarlierEndpoint(holder) {
			r.Blocked = cmp.Or(r.Blocked, fmt.Sprintf("%s has the address %s: choose another, or delete that port", holder.describe(), e.Address))
		}
	}
}

// unfitAddress ends a sentence that begins with the address. validate has checked one on a network of the cluster's own.
func (x *expansion) unfitAddress(n network, chosen []subnet, address netip.Addr) string {
	if !x.mayChooseAddresses(n) {
		return fmt.Sprintf("is on another project's network %q, where Neutron lets only the owner choose one: remove it from the plan%s", n.Name, askForRights)
	}
	for _, s := range chosen {
		if s.sharesVersion(address) && !s.CIDR.Contains(address) {
			return fmt.Sprintf("is not on the nodes' subnet: choose one in %s", s)
		}
	}
	for _, s := range x.subnetsOf(n) {
		switch {
		case !s.CIDR.Contains(address):
		case !schema.IsHostAddress(s.CIDR, address):
			return fmt.Sprintf("is the network or broadcast address of subnet %s: choose another", s)
		case address == s.Gateway:
			return fmt.Sprintf("is the gateway of subnet %s: choose another", s)
		case s.derived():
			return fmt.Sprintf("is on subnet %s, where Neutron derives each address from a MAC: remove it from the plan", s)
		}
	}
	return ""
}

// mayPair reports whether the cluster's ports may have address pairs. One that has a pair shows that they may.
func (x *expansion) mayPair(n network, keys []providers.Key) bool {
	listed := listingOf[portListing](x.inventory).byID
	return x.mayChooseAddresses(n) || slices.ContainsFunc(keys, func(key providers.Key) bool { return len(listed[x.existing[key].ID].Pairs) > 0 })
}

// checkPairs refuses virtual IPs where the nodes could not take them.
func (x *expansion) checkPairs(n network, keys []providers.Key) {
	if x.mayPair(n, keys) {
		return
	}
	for _, key := range keys {
		if r, spec := amend[*portSpec](x, key); len(spec.Pair) > 0 {
			r.Fault = cmp.Or(r.Fault, fmt.Sprintf(`virtual IPs need address pairs, which Neutron lets only the owner of network %q set: `+
				`choose another kind of loadBalancer, such as "vm"%s`, n.Name, askForRights))
		}
	}
}
