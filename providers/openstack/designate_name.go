package openstack

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
)

// A target is an address that the plan states, or that an object has or will have.
type target struct {
	Key     providers.Key
	Address netip.Addr
	IPv6    bool
}

func stated(address netip.Addr) target { return target{Address: address, IPv6: address.Is6()} }

// in returns the address, or none while it is not known.
func (t target) in(objects providers.Needs) netip.Addr {
	object := objects[t.Key]
	if t.Address.IsValid() || t.Key.Kind != kindPort {
		return cmp.Or(t.Address, object.Floating)
	}
	if i := slices.IndexFunc(object.Addresses, func(a netip.Addr) bool { return a.Is6() == t.IPv6 }); i >= 0 {
		return object.Addresses[i]
	}
	return netip.Addr{}
}

func (t target) describe(objects providers.Needs) string {
	if address := t.in(objects); address.IsValid() {
		return address.String()
	}
	return "(that of the new " + t.Key.String() + ")"
}

// portTargets returns a target for each family in which a port has or will have an address.
func (x *expansion) portTargets(key providers.Key, subnets []netip.Prefix) (targets []target) {
	port, built := x.existing[key]
	for _, ipv6 := range []bool{false, true} {
		t := target{Key: key, IPv6: ipv6}
		expected := slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Addr().Is6() == ipv6 })
		if built && len(port.Addresses) > 0 {
			expected = t.in(x.existing).IsValid()
		}
		if expected {
			targets = append(targets, t)
		}
	}
	return targets
}

// ipv6Suffix ends the key of an AAAA record.
const ipv6Suffix = ".v6"

// A dnsName is one record that a cluster should have, in Designate or elsewhere.
type dnsName struct {
	// Key names it in the diff.
	Key, Name string
	Mark      providers.Mark
	Target    target
}

func (n dnsName) recordType() string {
	if n.Target.IPv6 {
		return "AAAA"
	}
	return "A"
}

func (x *expansion) dnsNames() (names []dnsName) {
	cluster := x.Cluster.Name
	names = slices.Grow(names, 3+len(x.Intents))
	base := cluster + "." + cmp.Or(x.Cluster.DNS.Domain, "DOMAIN")
	add := func(key, host string, mark providers.Mark, targets []target) {
		for _, t := range targets {
			name := dnsName{Key: key, Name: host + "." + base, Mark: mark, Target: t}
			if t.IPv6 {
				name.Key += ipv6Suffix
			}
			names = append(names, name)
		}
	}
	// The dot keeps these keys apart from those of any node.
	endpoints := x.endpoints()
	add(cluster+".api", "api", x.Mark(), x.publicTargets(endpoints[0]))
	add(cluster+".api-int", "api-int", x.Mark(), x.internalTargets(endpoints[0]))
	if x.Cluster.HasIngressAddress() {
		add(cluster+".apps", "*.apps", x.Mark(), x.publicTargets(endpoints[len(endpoints)-1]))
	}
	subnets := x.machineCIDRs()
	for _, node := range x.Intents {
		add(node.Name, node.Name, x.NodeMark(node), x.portTargets(portKey(node.Name), subnets))
	}
	return names
}
