package openstack

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// Others know the addresses of a cluster's endpoints, so the record keeps them. A port or a
// floating IP that was deleted by hand is made again with the same address, or not at all.

// keepAddress brings a known address up to date with the object of a key, and reports whether that
// object is gone although it had one. traces finds what a record does not say.
func (x *expansion) keepAddress(name providers.AddressName, key providers.Key, traces func() []netip.Addr) (known providers.KnownAddress, gone bool) {
	known = x.Addresses.Named(name)
	object, built := x.existing[key]
	switch {
	case key.Kind == kindPort && len(object.Addresses) > 0:
		known = providers.KnownAddress{Name: name, IPs: object.Addresses, Former: known.Former}
	case object.Floating.IsValid():
		known = providers.KnownAddress{Name: name, IPs: []netip.Addr{object.Floating}}
	case known.Unrecorded:
		known.IPs = traces()
		known.Unrecorded = len(known.IPs) == 0
	}
	x.addresses = append(x.addresses, known)
	return known, !built && x.byKey[key] != nil && (known.Unrecorded || len(known.IPs) > 0)
}

// reclaim makes a resource ask for a known address. taken says who has that now, if anybody is seen to.
func reclaim(r *providers.Resource, known providers.KnownAddress, taken string) {
	r.Reclaim.Name = known.Name
	if known.Unrecorded {
		r.Reclaim.Obstacle = "it was deleted, and nothing tells which address it had: state that in loadBalancer"
		return
	}
	address := addressList(known.IPs)
	r.Summary = "at " + address + ", as before"
	switch {
	case taken != "":
		r.Reclaim.Obstacle = fmt.Sprintf("it was deleted, and others know its address %s, but %s", address, taken)
	case known.Refusal != "":
		r.Reclaim.Obstacle = fmt.Sprintf("it was deleted, and others know its address %s, but %s: "+
			"have the cloud's operator help, and change the plan for another try", address, known.Refusal)
	}
}

func addressList(addresses []netip.Addr) string { return strings.Trim(fmt.Sprint(addresses), "[]") }

// keepEndpointAddress keeps the address of an endpoint's port, and reports whether a new port asks for it.
func (x *expansion) keepEndpointAddress(e endpoint) (asks bool) {
	set := x.Cluster.EndpointSet()
	if (set == nil || !set.Proxy) && e.port != portKey(e.name) {
		return false // the user's own balancer, or a lone ctlplane, which is never made again
	}
	known, gone := x.keepAddress(e.addressName, e.port, func() []netip.Addr { return x.recoverAddress(e) })
	if !gone || e.Address.IsValid() && !slices.Contains(known.IPs, e.Address) {
		x.displaceBalancer(e)
		return false
	}
	taken := ""
	if holder, found := x.portAt(known.IPs); found {
		if x.isEarlierEndpoint(holder) {
			return false // nothing is lost: the endpoint moves to another port
		}
		taken = holder.describe() + " has it: delete that port"
	}
	r, spec := amend[*portSpec](x, e.port)
	reclaim(r, known, taken)
	spec.PreviousAddresses = known.IPs
	x.keepDualStack(r, spec)
	return r.Reclaim.Obstacle == ""
}

// displaceBalancer has a balancer go before its port is made with another address, as Octavia cannot move it.
func (x *expansion) displaceBalancer(e endpoint) {
	_, built := x.existing[e.port]
	balancer := x.existing[balancerKey(x.Cluster.Name)]
	if !built && e.port == endpointPortKey(x.Cluster.Name, endpointAPI) && balancer.ID != "" && !slices.Contains(balancer.Addresses, e.Address) {
		x.byKey[e.port].Displaces = balancer.Key
	}
}

// portAt returns a port on the machine network that has one of the addresses.
func (x *expansion) portAt(addresses []netip.Addr) (port, bool) {
	network, _ := x.machineNetwork()
	for _, p := range listingOf[portListing](x.inventory).byID {
		if p.NetworkID == network.ID && slices.ContainsFunc(p.addresses(), func(a netip.Addr) bool { return slices.Contains(addresses, a) }) {
			return p, true
		}
	}
	return port{}, false
}

// isEarlierEndpoint reports whether a port is that of an lb node, or one of the cluster's that is to go.
func (x *expansion) isEarlierEndpoint(p port) bool {
	m, _ := x.marked(p.markIn(x.inventory))
	return x.owns(p.ID) && (x.byKey[portKey(m.name)] == nil || x.existing[nodeKey(m.Node)].Mark.Role == schema.RoleLB)
}

// recoverAddress returns the address that an endpoint's port had, from whatever still points to it.
func (x *expansion) recoverAddress(e endpoint) []netip.Addr {
	record := ".apps"
	if e.addressName == providers.APIAddress {
		record = ".api-int"
		for _, o := range x.Objects {
			isLBPort := o.Key == portKey(o.Mark.Node) && x.Cluster.EndpointSet() != nil && o.Mark.Set == x.Cluster.EndpointSet().Name
			if (o.Kind == kindBalancer || isLBPort) && len(o.Addresses) > 0 {
				return o.Addresses
			}
		}
	}
	if found := x.recordedAt(record, true); len(found) > 0 {
		return found
	}
	return x.orphanedPairs()
}

// recordedAt returns the addresses in one of the cluster's DNS records that are on its machine network, or those that are not.
func (x *expansion) recordedAt(suffix string, inside bool) (found []netip.Addr) {
	for _, name := range []string{suffix, suffix + ipv6Suffix} {
		text, _ := x.existing[providers.Key{Kind: kindDNSRecord, Name: x.Cluster.Name + name}].Field(fieldAddress)
		address, err := netip.ParseAddr(text)
		if err == nil && x.onMachineNetwork(address) == inside {
			found = append(found, address)
		}
	}
	return found
}

func (x *expansion) onMachineNetwork(address netip.Addr) bool {
	return slices.ContainsFunc(x.machineCIDRs(), func(p netip.Prefix) bool { return p.Contains(address) })
}

// orphanedPairs returns the virtual IP that the nodes may take and that no endpoint has. Of two it returns neither.
func (x *expansion) orphanedPairs() (found []netip.Addr) {
	endpoints := slices.Concat(x.existing[endpointPortKey(x.Cluster.Name, endpointAPI)].Addresses, x.existing[endpointPortKey(x.Cluster.Name, endpointIngress)].Addresses)
	for _, node := range x.Intents {
		for _, pair := range listingOf[portListing](x.inventory).byID[x.existing[portKey(node.Name)].ID].Pairs {
			address, err := netip.ParseAddr(pair.IPAddress)
			if err == nil && x.onMachineNetwork(address) && !slices.Contains(endpoints, address) && !slices.Contains(found, address) {
				found = append(found, address)
			}
		}
	}
	slices.SortFunc(found, netip.Addr.Compare)
	if len(found) > 2 || len(found) == 2 && found[0].Is4() == found[1].Is4() {
		return nil
	}
	return found
}

// keepFloatingIP keeps the address of the floating IP that planctl allocates for an endpoint.
func (x *expansion) keepFloatingIP(e endpoint, key providers.Key) {
	record := ".api"
	if e.floatingName == providers.IngressFloatingIP {
		record = ".apps"
	}
	known, gone := x.keepAddress(e.floatingName, key, func() []netip.Addr { return x.recordedAt(record, false) })
	if !gone {
		return
	}
	r, spec := amend[*floatingIPSpec](x, key)
	taken := ""
	if len(known.IPs) > 0 {
		holder, found := listingOf[floatingIPListing](x.inventory).byAddress[known.IPs[0]]
		if x.owns(holder.ID) {
			return // nothing is lost: the endpoint gets another floating IP
		}
		if found {
			taken = fmt.Sprintf("it is now floating IP %s, which is not the cluster's: write the address in the plan to use that", holder.ID)
		}
		spec.PreviousAddress = known.IPs[0]
	}
	reclaim(r, known, taken)
}

// macOf returns the MAC from which Neutron derives an IPv6 address, or nothing if it is not a derived one.
func macOf(address netip.Addr) string {
	b := address.As16()
	if !address.Is6() || b[11] != 0xff || b[12] != 0xfe {
		return ""
	}
	return net.HardwareAddr{b[8] ^ 2, b[9], b[10], b[13], b[14], b[15]}.String()
}

// explainReclaim marks the error of a create that asked for addresses again, if it is those that
// Neutron denies. By default only an administrator may choose a floating IP, and only a
// network's owner a port's address. The other answers quote what is in use or not valid.
func explainReclaim(err error, addresses ...netip.Addr) error {
	status := api.Status(err)
	for _, address := range addresses {
		quoted := func(text string) bool { return text != "" && strings.Contains(err.Error(), text) }
		clash := (status == http.StatusBadRequest || status == http.StatusConflict) && (quoted(address.String()) || quoted(macOf(address)))
		if address.IsValid() && (status == http.StatusForbidden || clash) {
			return fmt.Errorf("%w (%w)", providers.ErrAddressRefused, err)
		}
	}
	return err
}
