package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A node's address is that of its first interface. It is, in this order, its reservation, its lease,
// its pin, what the host's ARP table has, or what its guest agent says. A host that only bridges a
// node's traffic has no ARP entry for it.

// addressOf returns a VM's address as far as the host or the plan knows it.
func (inv *inventory) addressOf(l *virt.Libvirt, d *domain, cluster *schema.Cluster) netip.Addr {
	nics := d.nics()
	if len(nics) == 0 {
		return netip.Addr{}
	}
	first := nics[0]
	for _, n := range inv.networks {
		for _, r := range n.reservations() {
			if r.MAC == first.MAC && n.serves(d) {
				return r.Address
			}
		}
		if address := n.leaseOf(first.MAC); address.IsValid() && n.serves(d) {
			return address
		}
	}
	if set := cluster.Set(d.mark.Set); set != nil && set.Pins[d.mark.Node].Address.IsValid() {
		return set.Pins[d.mark.Node].Address
	}
	if !d.active() {
		return netip.Addr{}
	}
	// Without an answer the agent is asked.
	seen, _ := l.DomainInterfaceAddresses(d.handle, uint32(virt.DomainInterfaceAddressesSrcArp), 0)
	var addresses []netip.Addr
	for _, device := range seen {
		for _, entry := range device.Addrs {
			if address, err := netip.ParseAddr(entry.Addr); err == nil && slices.Contains(device.Hwaddr, first.MAC) {
				addresses = append(addresses, address)
			}
		}
	}
	return ownAddress(addresses, cluster)
}

// markBehindHost tells which VMs have their address on a network that the host does not route to.
func (inv *inventory) markBehindHost() {
	for i := range inv.objects {
		vm := &inv.objects[i]
		if vm.Kind != providers.KindNode {
			continue
		}
		nics := inv.domainOf(vm.Mark.Cluster, vm.Name).nics()
		vm.BehindHost = len(nics) > 0 && slices.ContainsFunc(inv.networks, func(n *network) bool {
			private := n.Forward == nil || n.Forward.Mode == "" || n.Forward.Mode == "nat"
			return private && n.carries(nics[0])
		})
	}
}

// planOf returns the plan of a VM's cluster, which is empty if it has none.
func planOf(d *domain, clusters []*schema.Cluster) *schema.Cluster {
	if i := slices.IndexFunc(clusters, func(c *schema.Cluster) bool { return c.Name == d.mark.Cluster }); i >= 0 {
		return clusters[i]
	}
	return &schema.Cluster{}
}

// ownAddress returns the first of an interface's addresses that can be a node's own, IPv4 before IPv6.
// Loopback and link-local ones would turn a probe on planctl's own machine or its metadata service.
func ownAddress(addresses []netip.Addr, cluster *schema.Cluster) (own netip.Addr) {
	lb := cluster.LoadBalancer
	for _, address := range addresses {
		virtual := lb.Kind == schema.EndpointVIP && (address == lb.API.Address || address == lb.Ingress.Address)
		plain := address.IsGlobalUnicast() && !address.Is4In6() && address.Zone() == ""
		if plain && !virtual && (!own.IsValid() || own.Is6() && address.Is4()) {
			own = address
		}
	}
	return own
}

// A nodeAddress is what is known of one VM's address.
type nodeAddress struct {
	vm      *providers.Object
	domain  *domain
	address netip.Addr
}

// askGuests finds the addresses of the running VMs that have none so far.
func (inv *inventory) askGuests(ctx context.Context, clusters []*schema.Cluster, ask func(context.Context, []*domain) []agentReply) {
	var known, told []nodeAddress
	var asked []*domain
	for i := range inv.objects {
		vm := &inv.objects[i]
		if vm.Kind != providers.KindNode {
			continue
		}
		switch d := inv.domainOf(vm.Mark.Cluster, vm.Name); {
		case len(vm.Addresses) > 0:
			known = append(known, nodeAddress{vm, d, vm.Addresses[0]})
		case vm.Phase == providers.Ready && len(d.nics()) > 0:
			told, asked = append(told, nodeAddress{vm: vm, domain: d}), append(asked, d)
		}
	}
	replies := ask(ctx, asked)
	for i, d := range asked {
		told[i].address = ownAddress(replies[i].addresses(d.nics()[0].MAC), planOf(d, clusters))
	}
	inv.unaddressed = map[string]error{}
	all := slices.Concat(known, told)
	for i, node := range told {
		err := replies[i].err
		if err == nil {
			err = node.doubt(all, planOf(node.domain, clusters))
		}
		if err != nil {
			inv.unaddressed[node.vm.ID] = err
			continue
		}
		node.vm.Addresses, node.vm.SelfReported = []netip.Addr{node.address}, true
	}
}

// doubt says why a guest's word does not count. One that could name another node's address would pass for healthy.
func (n nodeAddress) doubt(all []nodeAddress, cluster *schema.Cluster) error {
	if !n.address.IsValid() {
		return errNoAddress
	}
	taken := func(node string) error {
		return fmt.Errorf("its guest agent tells %s, which %s has too", n.address, node)
	}
	for _, other := range all {
		if other.vm != n.vm && other.address == n.address && other.domain.nics()[0].place() == n.domain.nics()[0].place() {
			return taken(other.vm.Name)
		}
	}
	for _, set := range cluster.Sets {
		for node, pin := range set.Pins {
			if pin.Address == n.address {
				return taken(node)
			}
		}
	}
	return nil
}

// noteUnknownAddress says what it takes to learn an address that the cluster depends on.
func (x *expansion) noteUnknownAddress(vm providers.Object, set *schema.NodeSet) {
	err := x.unaddressed[vm.ID]
	if err == nil || !set.Proxy && set.Ready.Check == schema.CheckRunning {
		return
	}
	remedy := "pin its mac and address"
	if errors.Is(err, errNoChannel) || errors.Is(err, errNoAgent) {
		remedy += ", or replace it with a node that runs the agent"
	}
	x.notef("the address of %s is unknown, as %v: %s", vm.Name, err, remedy)
}
