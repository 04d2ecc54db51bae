package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Members are the nodes to which a balancer sends traffic, be it Octavia or an lb node.
// A balancer knows addresses, which a new node does not have yet, so members are compared
// by name. Its object needs its members' ports and VMs, so they leave it before they go.

// members returns the nodes that each pool should have, and makes r need their ports.
func (x *expansion) members(r *providers.Resource) map[schema.Pool][]string {
	pools := map[schema.Pool][]string{schema.PoolControl: nil, schema.PoolIngress: nil}
	serves := map[string]bool{}
	nodes := slices.Clone(x.Intents)
	for _, vm := range x.Lingering {
		if slices.Contains(x.existing[r.Key].Needs, vm.Key) {
			nodes = append(nodes, providers.Intent{Name: vm.Name, Set: &schema.NodeSet{Name: vm.Mark.Set, Role: vm.Mark.Role}, Serves: true})
		}
	}
	for _, node := range nodes {
		serves[node.Name] = node.Serves
	}
	// A port that cannot be made, as for want of quota, must not keep another node from leaving.
	anyLeaving := slices.ContainsFunc(x.existing[r.Key].Needs, func(k providers.Key) bool { return k.Kind == providers.KindNode && !serves[k.Name] })
	needed := map[string]bool{}
	for _, node := range nodes {
		if _, built := x.existing[portKey(node.Name)]; !node.Serves || anyLeaving && !built {
			continue
		}
		for pool := range pools {
			if x.Cluster.InPool(pool, node.Set) {
				pools[pool], needed[node.Name] = append(pools[pool], node.Name), true
			}
		}
		if needed[node.Name] {
			r.Needs = append(r.Needs, portKey(node.Name))
		}
	}
	return pools
}

// addressLike returns the first address of another's family, or else the first.
func addressLike(addresses []netip.Addr, other netip.Addr) (found netip.Addr) {
	for _, address := range slices.Backward(addresses) {
		if !found.IsValid() || address.Is6() == other.Is6() || found.Is6() != other.Is6() {
			found = address
		}
	}
	return found
}

// An addressIndex tells which node has an address.
type addressIndex struct {
	// ports holds each cluster's node ports on its machine network.
	ports map[string][]nodePort
	vms   *serverListing
}

type nodePort struct {
	providers.Mark
	id        string
	addresses []netip.Addr
}

func newAddressIndex(inv *inventory) addressIndex {
	r := addressIndex{ports: map[string][]nodePort{}, vms: listingOf[*serverListing](inv)}
	for _, p := range listingOf[portListing](inv).byID {
		if m, ours := inv.marked(p.markIn(inv)); ours && m.name == m.Node {
			r.ports[m.Cluster] = append(r.ports[m.Cluster], nodePort{m.Mark, p.ID, p.addresses()})
		}
	}
	return r
}

// linkByAddress ties an object to the nodes with these addresses, and returns their names. An
// address that is no node's stands for itself.
func (r addressIndex) linkByAddress(o *observed, addresses []netip.Addr) (names []string) {
	owners := map[netip.Addr]nodePort{}
	for _, p := range r.ports[o.Mark.Cluster] {
		for _, address := range p.addresses {
			owners[address] = p
		}
	}
	for _, address := range addresses {
		p, known := owners[address]
		if known {
			r.link(o, p)
		}
		names = append(names, cmp.Or(p.Node, address.String()))
	}
	return names
}

func (r addressIndex) link(o *observed, p nodePort) {
	o.uses = append(append(o.uses, p.id), r.vms.byNode[nodeOf(p.Mark)]...)
}

// memberList words names for the diff, in short: "bootstrap ctlplane-0..2".
func memberList(cluster string, names []string) string {
	stem := func(name string) string { return strings.TrimRight(name, "0123456789") }
	names = slices.SortedFunc(slices.Values(names), func(a, b string) int {
		return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	var words []string
	for first := 0; first < len(names); {
		word, last := strings.TrimPrefix(names[first], cluster+"-"), first
		for last+1 < len(names) && names[last+1] == fmt.Sprint(stem(names[last]), schema.NodeIndex(names[last])+1) {
			last++
		}
		if last > first {
			word += fmt.Sprint("..", schema.NodeIndex(names[last]))
		}
		words, first = append(words, word), last+1
	}
	return cmp.Or(strings.Join(words, " "), "none")
}
