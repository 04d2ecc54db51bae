package load

import (
	"net"
	"net/netip"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodePlacement(p *setPlan) {
	cluster, pins := p.parent.cluster, p.field.Get("pins")
	p.set.Site = p.parent.hostOf(p.field.Get("site"))
	if pins.Stated() && p.parent.lacks(p.parent.can.Pins) {
		pins.Errorf("are for libvirt sites; remove them")
		return
	}
	for _, item := range pins.Items() {
		if example := cluster.NodeName(p.set, schema.NodeIndex(item.Name)); item.Name != example {
			item.Errorf("is not a node of this set; its nodes have names such as %q", example)
		}
		if p.set.Pins == nil {
			p.set.Pins = map[string]schema.Pin{}
		}
		p.set.Pins[item.Name] = schema.Pin{
			Site: p.parent.hostOf(item.Get("site")), MAC: p.parent.pinnedMAC(item.Get("mac")), Address: p.pinnedAddress(item.Get("address")),
		}
	}
}

// hostOf returns the site that a set or a pin names, if any.
func (p *clusterPlan) hostOf(field *fields.Field) string {
	if !field.Stated() || field.Text() == p.cluster.Site {
		return field.Text()
	}
	switch site := p.dir.findSite(field); {
	case site == nil || p.site == nil:
	case !p.can.SharesClusters || site.Capabilities().Provider != p.can.Provider:
		field.Errorf("only libvirt sites can share a cluster; remove the field")
	case p.cluster.Network.Existing == "" && p.mustBeComplete():
		field.Errorf(`is another host, and a NAT network cannot span hosts; write network: existing: "bridge:NAME"`)
	}
	return field.Text()
}

// pinnedTo returns the node that has a pin of some sort already, if any.
func (p *clusterPlan) pinnedTo(same func(schema.Pin) bool) string {
	for _, set := range p.sets {
		for node, pin := range set.set.Pins {
			if same(pin) {
				return node
			}
		}
	}
	return ""
}

func (p *clusterPlan) pinnedMAC(field *fields.Field) string {
	if !field.Stated() {
		return ""
	}
	mac, err := net.ParseMAC(field.Text())
	if err != nil || len(mac) != 6 || mac[0]&1 != 0 {
		field.Errorf(`is %q; write a unicast MAC address such as "52:54:00:12:34:56"`, field.Text())
	} else if other := p.pinnedTo(func(pin schema.Pin) bool { return pin.MAC == mac.String() }); other != "" {
		field.Errorf("is that of %s too; give each node its own", other)
	} else {
		return mac.String()
	}
	return ""
}

func (p *setPlan) pinnedAddress(field *fields.Field) netip.Addr {
	if !field.Stated() {
		return netip.Addr{}
	}
	address, lb := frontendAddress(field), p.parent.cluster.LoadBalancer
	subnet, err := netip.ParsePrefix(p.parent.cluster.Network.CIDR)
	switch other := p.parent.pinnedTo(func(pin schema.Pin) bool { return pin.Address == address }); {
	case !address.IsValid():
	case other != "":
		field.Errorf("is that of %s too; give each node its own", other)
	case err == nil && !assignable(subnet, address):
		field.Errorf("is not one that a node can have in %s; write one from %s on", subnet, subnet.Addr().Next().Next())
	case p.set.Proxy && lb.API.Address.IsValid() && lb.API.Address != address:
		field.Errorf("differs from loadBalancer.apiAddress, which is this node's address; keep one")
	case !p.set.Proxy && lb.Kind != schema.EndpointExternal && (address == lb.API.Address || address == lb.Ingress.Address):
		field.Errorf("is the load balancer's; give the node another")
	default:
		return address
	}
	return netip.Addr{}
}

func checkLostSite(p *clusterPlan) {
	if p.site.Lost() {
		p.field.Get("site").Warnf("is declared lost, and holds the cluster's record; name a site that is left")
	}
}
