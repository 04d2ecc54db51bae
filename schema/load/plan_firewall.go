package load

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func anywhere() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
}

func decodeFirewall(p *clusterPlan) {
	c, access, ports := p.cluster, p.field.Get("access"), p.field.Get("ports")
	c.Firewall = p.field.Get("firewall").Bool()
	c.Ports = schema.Ports{API: ports.Get("api").Int(), Console: ports.Get("console").Int()}
	if c.Ports.Console == 0 {
		c.Ports.Console = c.Ports.API
	}
	c.Access = schema.Access{
		SSH:      sourcesOf(access.Get("ssh"), nil),
		API:      sourcesOf(access.Get("api"), anywhere()),
		Ingress:  sourcesOf(access.Get("ingress"), anywhere()),
		Internal: sourcesOf(access.Get("internal"), nil),
	}
	console := access.Get("console")
	c.Access.Console = sourcesOf(console, c.Access.API)
	switch {
	case !access.Stated():
	case p.lacks(p.can.SecurityGroups):
		p.warnNotEnforced(access)
	case !c.Firewall:
		access.Warnf("does not reach the nodes with firewall: false; put the rules into your own groups")
	case console.Stated() && c.Ports.Console == c.Ports.API && ports.WellFormed():
		console.Warnf("has no effect while the console has no port of its own; state ports: console:, or use access.api or access.ingress")
	}
}

func (p *clusterPlan) warnNotEnforced(field *fields.Field) {
	field.Warnf("is not enforced on %s; filter on the host", p.can.Provider)
}

// sourcesOf returns a list of CIDRs, sorted. A plain address stands for itself.
func sourcesOf(field *fields.Field, unstated []netip.Prefix) []netip.Prefix {
	if !field.Stated() {
		return unstated
	}
	var sources []netip.Prefix
	for _, item := range field.Items() {
		prefix, err := netip.ParsePrefix(item.Text())
		if address, notPlain := netip.ParseAddr(item.Text()); notPlain == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		switch {
		case err != nil || prefix.Addr().Is4In6():
			item.Errorf(`is %q; write a CIDR such as "192.0.2.0/24"`, item.Text())
		case prefix != prefix.Masked():
			item.Errorf("is an address inside a subnet; write %q for the subnet, or %q for the one address", prefix.Masked(), prefix.Addr())
		default:
			sources = append(sources, prefix)
		}
	}
	slices.SortFunc(sources, netip.Prefix.Compare)
	return slices.Compact(sources)
}

// decodeSetFirewall reads machine fields that are no inputs, as they change in place.
func decodeSetFirewall(p *setPlan) {
	if groups := p.inherit("securityGroups"); groups != nil {
		for _, item := range groups.Items() {
			p.set.SecurityGroups = append(p.set.SecurityGroups, item.Text())
		}
	}
	if rules := p.inherit("rules"); rules != nil {
		for _, item := range rules.Items() {
			p.set.Rules = append(p.set.Rules, ruleOf(item))
		}
	}
}

func ruleOf(field *fields.Field) schema.Rule {
	from, port := field.Get("from"), field.Get("port")
	rule := schema.Rule{Protocol: field.Get("protocol").Text(), From: sourcesOf(from, nil)}
	if from.Stated() && len(from.Items()) == 0 {
		from.Errorf("is empty, so the rule admits nobody; list CIDRs, or leave it out for the machine network")
	}
	switch {
	case !port.Stated():
	case !slices.Contains([]string{"tcp", "udp", "sctp"}, rule.Protocol):
		port.Errorf("applies only to tcp, udp and sctp; remove it")
	case port.Int() != 0:
		rule.FirstPort, rule.LastPort = port.Int(), port.Int()
	default:
		rule.FirstPort, rule.LastPort = portRangeOf(port)
	}
	if rule.Protocol == "any" {
		rule.Protocol = ""
	}
	return rule
}

func portRangeOf(field *fields.Field) (first, last int) {
	from, to, isRange := strings.Cut(field.Text(), "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	high, highErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if lowErr != nil || highErr != nil || low < 1 || low > high {
		field.Errorf(`is %q; write a port from 1 to 65535, or a range such as "8000-8100"`, field.Text())
	}
	return int(low), int(high)
}
