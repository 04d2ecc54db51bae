package openstack

import (
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A node may take a virtual IP only if its port has that as an allowed address pair. The pairs
// with the addresses of the cluster's endpoint ports are planctl's, and any other is left alone.
const fieldVirtualIPs = "virtualIPs"

// pairsAny reports whether a pair is for one of the addresses. One for a CIDR is not.
func pairsAny(pair ports.AddressPair, addresses ...netip.Addr) bool {
	address, _ := netip.ParseAddr(pair.IPAddress)
	return slices.Contains(addresses, address)
}

func hasPair(pairs []ports.AddressPair, address netip.Addr) bool {
	return slices.ContainsFunc(pairs, func(pair ports.AddressPair) bool { return pairsAny(pair, address) })
}

// endpointPorts returns each cluster's ports that are no node's, by name.
func (l portListing) endpointPorts(inv *inventory) map[string]map[string]port {
	result := map[string]map[string]port{}
	for _, p := range l.byID {
		if m, ours := inv.marked(p.markIn(inv)); ours && m.Node == "" {
			if result[m.Cluster] == nil {
				result[m.Cluster] = map[string]port{}
			}
			result[m.Cluster][m.name] = p
		}
	}
	return result
}

// pairedWith returns the endpoints whose addresses a port may take.
func (p port) pairedWith(endpoints map[string]port) (names, ids []string) {
	for name, f := range endpoints {
		allowed := slices.DeleteFunc(f.addresses(), func(address netip.Addr) bool { return !hasPair(p.Pairs, address) })
		if len(allowed) == 0 {
			continue
		}
		if len(allowed) < len(f.FixedIPs) {
			name += " (in part)"
		}
		names, ids = append(names, name), append(ids, f.ID)
	}
	return names, ids
}

func (x *expansion) addPairs() {
	var ours []netip.Addr
	for _, known := range x.addresses {
		ours = append(ours, known.Former...)
	}
	for _, name := range []string{endpointAPI, endpointIngress} {
		ours = append(ours, x.existing[endpointPortKey(x.Cluster.Name, name)].Addresses...)
	}
	if len(ours) == 0 && x.Cluster.LoadBalancer.Kind != schema.EndpointVIP {
		return
	}
	endpoints := x.endpoints()
	for _, node := range x.Intents {
		r, spec := amend[*portSpec](x, portKey(node.Name))
		spec.Unpair = ours
		var names []string
		for _, e := range endpoints {
			// Without port security a port may take any address, and Neutron refuses pairs.
			if x.mayHold(node.Set, e) && x.hasPortSecurity(r.Key) {
				need(r, e.port)
				spec.Pair, names = append(spec.Pair, e.port), append(names, e.port.Name)
			}
		}
		r.Fields = append(r.Fields, providers.Field{Name: fieldVirtualIPs, Value: listText(names), Effect: providers.InPlace, List: true})
		switch have, built := x.existing[r.Key].Field(fieldVirtualIPs); {
		case !built || have == listText(names):
		case len(names) > 0:
			x.route.Serving = append(x.route.Serving, r.Key)
		default:
			x.route.Outgoing = append(x.route.Outgoing, r.Key)
		}
	}
}

// wantedPairs returns the pairs that a port should have, given those that it has just now. The list is never nil.
func (s *portSpec) wantedPairs(current []ports.AddressPair, needs providers.Needs) (pairs []ports.AddressPair, changed bool) {
	var wanted []netip.Addr
	for _, key := range s.Pair {
		wanted = append(wanted, needs[key].Addresses...)
	}
	pairs = slices.DeleteFunc(append([]ports.AddressPair{}, current...), func(p ports.AddressPair) bool {
		return pairsAny(p, s.Unpair...) && !pairsAny(p, wanted...)
	})
	for _, address := range wanted {
		if !hasPair(pairs, address) {
			pairs = append(pairs, ports.AddressPair{IPAddress: address.String()})
		}
	}
	for _, pods := range s.PodRanges {
		if !slices.Contains(port{Pairs: pairs}.pairedRanges(), pods) {
			pairs = append(pairs, ports.AddressPair{IPAddress: pods.String()})
		}
	}
	return pairs, !slices.Equal(pairs, current)
}

// mayHold reports whether the nodes of a set may take an endpoint's virtual IP.
func (x *expansion) mayHold(set *schema.NodeSet, e endpoint) bool {
	switch {
	case x.Cluster.LoadBalancer.Kind != schema.EndpointVIP || set.Role == schema.RoleLB || set.Role == schema.RoleEtcd:
		return false
	case e.addressName == providers.IngressAddress:
		return set.Ingress != schema.Excluded
	}
	// Where the nodes hold both addresses, one keepalived serves them on every node.
	return x.Cluster.Distribution().IngressVIP || x.Cluster.InPool(schema.PoolControl, set)
}
