package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// An addressPlan shares out a subnet. The first address is the host's, the next two are
// for the API and ingress, and nodes count up from the fourth.
type addressPlan struct {
	subnet netip.Prefix
	// api and ingress are unset when DNS elsewhere has to answer for them.
	api, ingress netip.Addr
	// direct is true when the cluster has no load balancer or virtual IP, so that clients reach a ctlplane itself.
	direct bool
	nodes  map[string]reservation
}

// An allocator knows who has which address.
type allocator struct {
	subnet netip.Prefix
	// holders names the node that has an address, or has been promised it.
	holders map[netip.Addr]string
	// leases outlast their nodes, and dnsmasq gives a leased address to no other MAC.
	leases map[netip.Addr]virt.NetworkDhcpLease
}

func (x *expansion) planAddresses(subnet netip.Prefix, own *network) *addressPlan {
	cluster := x.Cluster
	plan := &addressPlan{subnet: subnet, nodes: map[string]reservation{}}
	a := allocator{subnet, map[netip.Addr]string{}, map[netip.Addr]virt.NetworkDhcpLease{}}
	reserved := map[string]reservation{}
	for _, r := range own.reservations() {
		a.holders[r.Address], reserved[r.Node] = r.Node, r
	}
	if own != nil {
		for _, lease := range own.leases {
			if address, err := netip.ParseAddr(lease.Ipaddr); err == nil {
				a.leases[address] = lease
			}
		}
	}
	var promised []netip.Addr
	for _, set := range cluster.Sets {
		for _, pin := range set.Pins {
			promised = append(promised, pin.Address)
		}
	}
	plan.placeEndpoints(cluster, promised, x.settledAPI(subnet, own))
	promised = append(promised, plan.api, plan.ingress)

	for _, node := range x.Intents {
		pin, had := node.Set.Pins[node.Name], reserved[node.Name]
		r := reservation{Node: node.Name, MAC: cmp.Or(pin.MAC, had.MAC, stableMAC(x.NodeMark(node), 0))}
		_, built := x.existing[nodeKey(node.Name)]
		switch {
		case built && had.Address.IsValid():
			r = had // a VM keeps what it has, and its Drift tells of a new pin
		case pin.Address.IsValid():
			r.Address = pin.Address
		case node.Set.Proxy:
			r.Address = plan.api
		case had.MAC == r.MAC:
			r.Address = had.Address
		case plan.direct && node.Set.Role == schema.RoleCtlplane && a.obstacle(plan.ingress, r) == "" && !firstPin(cluster, schema.RoleCtlplane).IsValid():
			r.Address = plan.ingress
		default:
			r.Address = a.next(r, promised)
		}
		if r.Address.IsValid() {
			r.blocked = a.obstacle(r.Address, r)
		} else {
			r.blocked = fmt.Sprintf("%s has no free address; that of a deleted node is free once its lease ends, within an hour", subnet)
		}
		if !built {
			r.blocked = cmp.Or(pinObstacle(cluster, node.Set, node.Name, plan.api), r.blocked)
		}
		if r.blocked == "" {
			a.holders[r.Address] = node.Name
		}
		plan.nodes[node.Name] = r
		if node.Set.Proxy && built {
			plan.api, plan.ingress = r.Address, r.Address
		}
	}
	if plan.direct {
		plan.api = plan.firstServing(x.Intents)
	}
	return plan
}

// placeEndpoints sets the addresses of the API and ingress. One that the API has settled on stays.
func (p *addressPlan) placeEndpoints(cluster *schema.Cluster, pinned []netip.Addr, settled netip.Addr) {
	lb := cluster.LoadBalancer
	// from returns the first address from one on that the plan has not given away.
	from := func(address netip.Addr) netip.Addr {
		for slices.Contains(pinned, address) || slices.Contains([]netip.Addr{lb.API.Address, lb.Ingress.Address, p.api}, address) {
			address = address.Next()
		}
		return address
	}
	second := p.subnet.Addr().Next().Next()
	switch {
	case lb.Kind == schema.EndpointExternal:
		p.api, p.ingress = lb.API.Address, cmp.Or(lb.Ingress.Address, lb.API.Address)
	case lb.Kind == schema.EndpointVIP:
		p.api = cmp.Or(lb.API.Address, settled, from(second))
		if cluster.HasIngressAddress() {
			p.ingress = cmp.Or(lb.Ingress.Address, from(second))
		}
	case lb.Kind == schema.EndpointVM && cluster.Replicas(schema.RoleLB) > 0:
		p.api = cmp.Or(lb.API.Address, settled, firstPin(cluster, schema.RoleLB), from(second))
		p.ingress = p.api
	default:
		p.ingress, p.direct = cmp.Or(firstPin(cluster, schema.RoleCtlplane), from(second.Next().Next())), true
	}
}

// firstPin returns the pinned address of a role's first node, if it has one.
func firstPin(cluster *schema.Cluster, role schema.Role) netip.Addr {
	for _, set := range cluster.Sets {
		if names := cluster.FreeNames(set, 1, nil); set.Role == role && len(names) > 0 {
			return set.Pins[names[0]].Address
		}
	}
	return netip.Addr{}
}

// firstServing returns the address of bootstrap, which serves the others their configs, or else of a ctlplane.
func (p *addressPlan) firstServing(nodes []providers.Intent) netip.Addr {
	for _, role := range []schema.Role{schema.RoleBootstrap, schema.RoleCtlplane} {
		for _, node := range nodes {
			if node.Set.Role == role && node.Serves {
				return p.nodes[node.Name].Address
			}
		}
	}
	return p.ingress
}

// obstacle says why a node cannot have an address, or nothing.
func (a allocator) obstacle(address netip.Addr, r reservation) string {
	if holder, held := a.holders[address]; held && holder != r.Node {
		return fmt.Sprintf("%s is reserved for %s", address, cmp.Or(holder, "another machine"))
	}
	if lease, leased := a.leases[address]; leased && !slices.Contains(lease.Mac, r.MAC) {
		return fmt.Sprintf("%s is leased to another MAC until %s", address, time.Unix(lease.Expirytime, 0).UTC().Format("15:04 MST"))
	}
	return ""
}

// next returns the lowest free address from the fourth on, then the third and the second.
func (a allocator) next(r reservation, promised []netip.Addr) netip.Addr {
	free := func(address netip.Addr) bool {
		return a.obstacle(address, r) == "" && !slices.Contains(promised, address)
	}
	third := a.subnet.Addr().Next().Next().Next()
	for address := third.Next(); a.subnet.Contains(address.Next()); address = address.Next() {
		if free(address) {
			return address
		}
	}
	for _, address := range []netip.Addr{third, third.Prev()} {
		if free(address) {
			return address
		}
	}
	return netip.Addr{}
}
