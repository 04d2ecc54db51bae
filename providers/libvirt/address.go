package libvirt

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

// An address is a node's DHCP reservation on the cluster's own network. dnsmasq answers
// for the node's name from when the node has taken it.
const kindAddress providers.Kind = "address"

func addressKey(node string) providers.Key { return providers.Key{Kind: kindAddress, Name: node} }

type reservation struct {
	Node, MAC string
	Address   netip.Addr
	// blocked says why it cannot be made yet.
	blocked string
}

func (r reservation) id() string { return r.MAC + " " + r.Address.String() }

func (r reservation) fields() []providers.Field {
	return []providers.Field{
		{Name: "address", Value: r.Address.String(), Effect: providers.Recreate},
		{Name: "mac", Value: r.MAC, Effect: providers.Recreate},
	}
}

func (r reservation) entry() *libvirtxml.NetworkDHCPHost {
	return &libvirtxml.NetworkDHCPHost{Name: r.Node, MAC: r.MAC, IP: r.Address.String()}
}

func (n *network) reservations() (all []reservation) {
	if n == nil || len(n.IPs) == 0 || n.IPs[0].DHCP == nil {
		return nil
	}
	for _, entry := range n.IPs[0].DHCP.Hosts {
		if address, err := netip.ParseAddr(entry.IP); err == nil {
			all = append(all, reservation{Node: entry.Name, MAC: strings.ToLower(entry.MAC), Address: address})
		}
	}
	return all
}

// addressObjects leaves out the reservations that a person has added under other names.
func (n *network) addressObjects() (objects []providers.Object) {
	for _, r := range n.reservations() {
		if strings.HasPrefix(r.Node, n.mark.Cluster+"-") {
			objects = append(objects, providers.Object{
				Key: addressKey(r.Node), ID: r.id(), Mark: nodeMark(n.mark.Fleet, n.mark.Cluster, r.Node), Phase: providers.Ready,
				Needs: []providers.Key{networkKey(n.mark.Cluster)}, Fields: r.fields(), Addresses: []netip.Addr{r.Address},
			})
		}
	}
	return objects
}

func (x *expansion) expandAddresses(plan *addressPlan) {
	for _, node := range x.Intents {
		r := plan.nodes[node.Name]
		if _, reserved := x.existing[addressKey(node.Name)]; !reserved {
			r = x.restored(r)
		}
		resource := providers.Resource{
			Key: addressKey(node.Name), Mark: x.NodeMark(node), Needs: []providers.Key{networkKey(x.Cluster.Name)},
			Spec: r, Fields: r.fields(), Blocked: r.blocked,
		}
		if r.Address.IsValid() {
			resource.Summary = r.Address.String()
		}
		x.add(resource)
	}
}

// restored returns what a VM has, if its reservation was deleted by hand, or else the planned one.
func (x *expansion) restored(planned reservation) reservation {
	vm, own := x.domainOf(x.Cluster.Name, planned.Node), x.clusterNetwork(x.Cluster.Name)
	if vm == nil || own == nil || len(vm.nics()) == 0 {
		return planned
	}
	planned.MAC = vm.nics()[0].MAC
	if address := own.leaseOf(planned.MAC); address.IsValid() {
		planned.Address, planned.blocked = address, ""
	}
	return planned
}

// leaseOf returns the address that a MAC has taken last, if any.
func (n *network) leaseOf(mac string) (address netip.Addr) {
	var until int64
	for _, lease := range n.leases {
		if leased, err := netip.ParseAddr(lease.Ipaddr); err == nil && slices.Contains(lease.Mac, mac) && lease.Expirytime >= until {
			address, until = leased, lease.Expirytime
		}
	}
	return address
}

func (reservation) Kind() providers.Kind { return kindAddress }

func (r reservation) create(ctx context.Context, p *provider, resource providers.Resource, _ providers.Needs) (providers.Object, error) {
	object := providers.Object{ID: r.id(), Phase: providers.Ready, Fields: r.fields(), Addresses: []netip.Addr{r.Address}}
	return object, p.client.Do(ctx, func(l *virt.Libvirt) error {
		n, err := ownNetwork(l, resource.Mark)
		if err == nil && !slices.Contains(n.reservations(), r) {
			err = n.edit(l, virt.NetworkUpdateCommandAddLast, virt.NetworkSectionIPDhcpHost, r.entry())
		}
		return refusedIfAnswered(err)
	})
}

func (reservation) update(context.Context, *provider, providers.Object, providers.Resource, []providers.Change) error {
	return refusef("an address is replaced, never changed")
}

func findReservation(l *virt.Libvirt, o providers.Object) (*network, *reservation, error) {
	n, err := ownNetwork(l, o.Mark)
	for _, r := range n.reservations() {
		if r.id() == o.ID && r.Node == o.Name {
			return n, &r, nil
		}
	}
	return nil, nil, err
}

func addressExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	_, r, err := findReservation(l, o)
	return r != nil, err
}

func deleteAddress(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		n, r, err := findReservation(l, o)
		if r == nil {
			return rpc.UnlessAbsent(err)
		}
		return n.edit(l, virt.NetworkUpdateCommandDelete, virt.NetworkSectionIPDhcpHost, r.entry())
	})
}
