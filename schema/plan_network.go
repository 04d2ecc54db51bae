package schema

import "net/netip"

const (
	longestPrefix = 29
	// reservedAddresses are the network's own, the gateway's, DHCP's and the broadcast address.
	reservedAddresses = 4
)

func decodeNetwork(p *clusterPlan) {
	field := p.field.Get("network")
	cidr, existing := field.Get("cidr"), field.Get("existing")
	if existing.Stated() {
		exactlyOne(field, "cidr", "existing")
		p.cluster.Network.Existing = existing.Text()
		return
	}
	switch prefix, err := netip.ParsePrefix(cidr.Text()); {
	case err != nil || !prefix.Addr().Is4():
		cidr.Errorf(`is %q; write an IPv4 subnet such as "10.0.0.0/24"`, cidr.Text())
	case prefix != prefix.Masked():
		cidr.Errorf("is an address inside a subnet; write %q", prefix.Masked())
	case prefix.Bits() > longestPrefix:
		cidr.Errorf("has no room for nodes; write a /%d or a larger subnet", longestPrefix)
	default:
		p.cluster.Network.CIDR = prefix.String()
	}
}

func checkNetworkSize(p *clusterPlan) {
	prefix, err := netip.ParsePrefix(p.cluster.Network.CIDR)
	if err != nil {
		return
	}
	nodes := 0
	for _, set := range p.cluster.Sets {
		nodes += set.Replicas
	}
	if room := 1<<(32-prefix.Bits()) - reservedAddresses; nodes > room {
		p.field.Get("network").Get("cidr").Warnf("has room for about %d nodes, and the cluster has %d; use a larger subnet", room, nodes)
	}
}
