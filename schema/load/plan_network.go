package load

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const (
	// fewestHostBits leaves room for a few nodes.
	fewestHostBits = 3
	// reservedAddresses are the network's own, the gateway's, DHCP's and the broadcast address.
	reservedAddresses = 4
	// autoconfigBits is the one prefix length from which a node can derive its own address.
	autoconfigBits = 64
	// mostResolvers is Neutron's default limit for a subnet. The C library asks only the first three.
	mostResolvers = 5
)

func decodeNetwork(p *clusterPlan) {
	field, network := p.field.Get("network"), &p.cluster.Network
	if existing := field.Get("existing"); existing.Stated() {
		exactlyOne(field, "cidr", "existing")
		for _, name := range []string{"cidr6", "ipv6Mode", "dnsServers", "router"} {
			if own := field.Get(name); own.Stated() {
				own.Errorf("applies only to a network of the cluster's own, as planctl changes no existing one; remove it")
			}
		}
		network.Existing, network.Subnets = existing.Text(), decodeExistingSubnets(p, field.Get("subnet"))
		network.OwnerRights = field.Get("ownerRights").Bool()
		return
	}
	if rights := field.Get("ownerRights"); rights.Stated() {
		rights.Errorf("applies only to an existing network; remove it")
	}
	if subnet := field.Get("subnet"); subnet.Stated() {
		subnet.Errorf("chooses among the subnets of an existing network; name that in existing, or write cidr for a network of the cluster's own")
	}
	subnets := decodeSubnets(field, network)
	if mode := field.Get("ipv6Mode"); len(subnets) > 0 && subnets[len(subnets)-1].Addr().Is6() {
		network.IPv6Mode = mode.Text()
		if bits := subnets[len(subnets)-1].Bits(); network.IPv6Mode != "dhcpv6-stateful" && bits != autoconfigBits {
			mode.Errorf(`needs a /64, and the IPv6 subnet is a /%d; change its size or write "dhcpv6-stateful"`, bits)
		}
	} else if mode.Stated() && len(subnets) > 0 && !field.Get("cidr6").Stated() {
		mode.Errorf("applies only to an IPv6 subnet; add cidr6 or remove it")
	}
	// On OpenStack a router serves the external network, or else only to announce an IPv6 subnet.
	idle := p.can.FloatingIPs && p.site.ExternalNetwork() == "" && network.IPv6Mode == ""
	network.Router = field.Get("router").Bool() && !idle
	if servers := field.Get("dnsServers"); servers.Stated() {
		network.DNSServers = decodeResolvers(servers, subnets)
		if p.can.Ports {
			checkResolverCount(servers, network.DNSServers)
		}
	}
}

func checkResolverCount(field *fields.Field, servers []netip.Addr) {
	ipv4 := len(slices.DeleteFunc(slices.Clone(servers), netip.Addr.Is6))
	if n := max(ipv4, len(servers)-ipv4); n > mostResolvers {
		field.Errorf("has %d addresses of one IP version, and Neutron takes %d for a subnet; remove the last ones", n, mostResolvers)
	}
}

// decodeExistingSubnets writes a CIDR in the form in which the site shows it.
func decodeExistingSubnets(p *clusterPlan, field *fields.Field) (names []string) {
	items := field.Items()
	if field.IsText() {
		items = []*fields.Field{field}
	}
	switch {
	case !field.Stated() || !field.WellFormed():
	case p.can.ChartValues:
		field.Errorf("is not for a Cluster API site; use values.clusterNetworking.internalNetwork.subnetFilter")
	case p.lacks(p.can.Ports):
		field.Errorf("is not for %s, where the network's DHCP chooses the addresses; remove it", p.can.Provider)
	case len(items) == 0 || len(items) > 2:
		field.Errorf("lists %d subnets; name one, or for dual stack one of each IP version", len(items))
	}
	var first netip.Prefix
	for _, item := range items {
		name := item.Text()
		prefix, err := netip.ParsePrefix(name)
		if err == nil {
			name = prefix.String()
		}
		switch {
		case strings.TrimSpace(name) == "":
			item.Errorf("is empty; write the name, ID or CIDR of a subnet")
		case prefix != prefix.Masked():
			item.Errorf("is an address inside a subnet; write %q", prefix.Masked())
		case slices.Contains(names, name) || err == nil && first.Addr().BitLen() == prefix.Addr().BitLen():
			item.Errorf("is a second subnet of one IP version; keep one")
		}
		names, first = append(names, name), prefix
	}
	return names
}

// decodeSubnets returns the subnets that are right, or none if the first is wrong.
func decodeSubnets(field *fields.Field, network *schema.Network) []netip.Prefix {
	first := subnetOf(field.Get("cidr"), "10.0.0.0/24")
	if !first.IsValid() {
		return nil
	}
	network.CIDR = first.String()
	if cidr6 := field.Get("cidr6"); cidr6.Stated() {
		switch second := subnetOf(cidr6, "fd00:1::/64"); {
		case !second.IsValid():
		case second.Addr().Is4():
			cidr6.Errorf(`is an IPv4 subnet; write an IPv6 one such as "fd00:1::/64"`)
		case first.Addr().Is6():
			cidr6.Errorf("is for dual stack, and cidr is IPv6 already; make cidr IPv4, or remove cidr6")
		default:
			network.CIDR6 = second.String()
			return []netip.Prefix{first, second}
		}
	}
	return []netip.Prefix{first}
}

// subnetOf returns the zero prefix for a field that it reports.
func subnetOf(field *fields.Field, example string) netip.Prefix {
	prefix, err := netip.ParsePrefix(field.Text())
	switch longest := prefix.Addr().BitLen() - fewestHostBits; {
	case err != nil || prefix.Addr().Is4In6():
		field.Errorf("is %q; write a subnet such as %q", field.Text(), example)
	case prefix != prefix.Masked():
		field.Errorf("is an address inside a subnet; write %q", prefix.Masked())
	case isSpecial(prefix.Addr()):
		field.Errorf("is a loopback or multicast range, or begins with the zero address; write a subnet such as %q", example)
	case prefix.Bits() > longest:
		field.Errorf("has no room for nodes; write a /%d or a larger subnet", longest)
	default:
		return prefix
	}
	return netip.Prefix{}
}

func decodeResolvers(field *fields.Field, subnets []netip.Prefix) []netip.Addr {
	servers := []netip.Addr{}
	for _, item := range field.Items() {
		address, err := netip.ParseAddr(item.Text())
		switch {
		case err != nil || address.Zone() != "" || address.Is4In6():
			item.Errorf(`is %q; write an address such as "192.0.2.53"`, item.Text())
		case len(subnets) > 0 && !slices.ContainsFunc(subnets, func(s netip.Prefix) bool { return s.Addr().Is4() == address.Is4() }):
			item.Errorf("is of an IP version that the network has no subnet for; remove it or add such a subnet")
		case !slices.Contains(servers, address):
			servers = append(servers, address)
		}
	}
	return servers
}

func decodeNetworks(p *setPlan, field *fields.Field) string {
	for _, item := range field.Items() {
		p.set.Machine.Networks = append(p.set.Machine.Networks, item.Text())
	}
	if len(p.set.Machine.Networks) == 0 {
		return schema.Undeclared
	}
	return p.shown(strings.Join(p.set.Machine.Networks, ", "))
}

func checkNetworkSize(p *clusterPlan) {
	prefix, err := netip.ParsePrefix(p.cluster.Network.CIDR)
	const ample = 24
	hostBits := prefix.Addr().BitLen() - prefix.Bits()
	if err != nil || hostBits > ample {
		return
	}
	nodes := nodeCount(p.cluster)
	if room := 1<<hostBits - reservedAddresses; nodes > room {
		p.field.Get("network").Get("cidr").Warnf("has room for about %d nodes, and the cluster may have %d; use a larger subnet", room, nodes)
	}
}
