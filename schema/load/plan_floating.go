package load

import (
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeFloatingIPs(p *setPlan) {
	field, floating := p.field.Get("floatingIP"), &p.set.Floating
	floating.Allocate = field.Bool()
	items := field.Items()
	if field.IsText() {
		items = []*fields.Field{field}
	}
	for _, item := range items {
		address := floatingAddressOf(item)
		for _, other := range p.parent.sets {
			if address.IsValid() && slices.Contains(other.set.Floating.Supplied, address) {
				item.Errorf("is given to set %s already; an address serves one node", other.set.Name)
			}
		}
		floating.Supplied = append(floating.Supplied, address)
	}
	floating.Declined = field.Stated() && !floating.Wanted()
	if !floating.Wanted() || !p.parent.mustBeComplete() {
		return
	}
	if len(items) > 0 && len(items) < p.set.Replicas {
		field.Errorf("has %d of the %d addresses that the set's nodes need; list one for each, or write true", len(items), p.set.Replicas)
	}
	p.parent.checkFloatingIP(field, floating.Allocate)
}

// floatingAddressOf returns the zero address for a field that it reports.
func floatingAddressOf(field *fields.Field) netip.Addr {
	address, err := netip.ParseAddr(field.Text())
	if err != nil || !address.Is4() {
		field.Errorf(`is %q; write the IPv4 address of a floating IP that the project has, such as "203.0.113.5"`, field.Text())
		return netip.Addr{}
	}
	return address
}

// checkFloatingIP reports a field that asks for a floating IP where none could work.
func (p *clusterPlan) checkFloatingIP(field *fields.Field, allocate bool) {
	network := p.cluster.Network
	own, _ := netip.ParsePrefix(network.CIDR)
	switch {
	case p.site == nil || p.can.ManagesEndpoint:
	case !p.can.FloatingIPs:
		field.Warnf("has no effect, as only OpenStack has floating IPs")
	case p.site.ExternalNetwork() == "" && (allocate || network.Existing == ""):
		field.Errorf("needs an external network; state externalNetwork in site %s", p.site.Name)
	case network.Existing == "" && !network.Router:
		field.Errorf("needs a router; remove router: false from the network")
	case own.Addr().Is6():
		field.Errorf("needs an IPv4 subnet, and the network has only IPv6")
	}
}
