package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Where the user chooses the pod network, planctl cannot know what it sends. One that encapsulates needs some
// protocol between the nodes. One that routes sends from the pods' own addresses, which takes an address pair too.

// fieldPairedRanges lists a port's address pairs that are for a range.
const fieldPairedRanges = "pairedRanges"

func (p port) pairedRanges() (ranges []netip.Prefix) {
	for _, pair := range p.Pairs {
		if paired, err := netip.ParsePrefix(pair.IPAddress); err == nil {
			ranges = append(ranges, paired)
		}
	}
	return ranges
}

// addPodRanges lets the nodes' ports on the machine network send from the pods' addresses.
func (x *expansion) addPodRanges(n network, mayPair bool) {
	if x.Cluster.Kubeadm == nil {
		return
	}
	fault := x.rangeClash(n)
	for _, node := range x.Intents {
		r, spec := amend[*portSpec](x, portKey(node.Name))
		r.Fault = cmp.Or(r.Fault, fault)
		p, built := listingOf[portListing](x.inventory).byID[x.existing[r.Key].ID]
		switch {
		case fault != "" || !node.Set.Role.Joins() || !x.hasPortSecurity(r.Key):
		case mayPair:
			spec.PodRanges = x.Cluster.Kubeadm.PodCIDRs
			// The pairs of others stay.
			value := listText(stringsOf(append(p.pairedRanges(), spec.PodRanges...)))
			r.Fields = append(r.Fields, providers.Field{Name: fieldPairedRanges, Value: value, Effect: providers.InPlace, List: true})
		case !built:
			x.noteOnce(fmt.Sprintf("the pod network has to encapsulate, as Neutron lets only the owner of network %q set the address pairs that routing needs%s",
				n.Name, askForRights))
		}
	}
}

// rangeClash finds what validate cannot on an existing network. Its other users would pass for pods.
func (x *expansion) rangeClash(n network) string {
	for _, s := range x.subnetsOf(n) {
		if slices.ContainsFunc(x.Cluster.Kubeadm.PodCIDRs, s.CIDR.Overlaps) {
			return fmt.Sprintf("kubeadm.podCIDR overlaps subnet %s of network %q: choose another range", s, n.Name)
		}
		if slices.ContainsFunc(x.Cluster.Kubeadm.ServiceCIDRs, s.CIDR.Overlaps) {
			return fmt.Sprintf("kubeadm.serviceCIDR overlaps subnet %s of network %q: choose another range", s, n.Name)
		}
	}
	return ""
}

// amongNodes returns the rules by which the nodes admit all from each other and from their pods,
// if the distribution asks for that. The rest of the machine network is not meant, whoever owns it.
func (x *expansion) amongNodes(inside []netip.Prefix) []rule {
	if !x.Cluster.Distribution().OpenAmongNodes {
		return nil
	}
	peers := insiders{
		groups:    []string{securityGroupKey(x.Cluster.Name, nodesGroup).Name},
		addresses: slices.Clone(x.Cluster.Access.Internal), subnets: x.machineCIDRs(),
	}
	for _, node := range x.Intents {
		r, spec := amend[*portSpec](x, portKey(node.Name))
		peers.addresses = append(peers.addresses, spec.PodRanges...)
		if node.Set.Role != schema.RoleLB && !x.hasPortSecurity(r.Key) {
			peers.addresses = append(peers.addresses, peers.onSubnets(x.existing[r.Key].Addresses...)...) // It can be in no group.
		}
	}
	peers.addresses = distinct(peers.addresses)
	return peers.admit(schema.PortRange{}, inside)
}
