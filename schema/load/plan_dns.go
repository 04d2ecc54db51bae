package load

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// maxDomain leaves room in a name's 253 characters for the labels of a cluster and a node.
const maxDomain = 253 - 2*(maxHostName+1)

func decodeDNS(p *clusterPlan) {
	field := p.field.Get("dns")
	domain, zone := field.Get("domain"), field.Get("zone")
	// Other clusters with a baseDomain have been running without these names.
	if base := p.at("openshift.baseDomain"); p.cluster.InstallsOpenShift() && base.Stated() && !domain.Stated() {
		domain = base
	} else if !field.Stated() {
		return
	}
	dns := schema.DNS{Zone: domainName(zone), TTL: field.Get("ttl").Int()}
	dns.Domain = cmp.Or(domainName(domain), dns.Zone)
	switch base := p.cluster.Name + "." + dns.Domain; {
	case !domain.Stated() && !zone.Stated() && field.WellFormed():
		field.Errorf("needs domain or zone")
	case dns.Zone == "":
	case p.lacks(p.can.DNSZones):
		zone.Errorf("names a Designate zone, which needs an OpenStack site; write domain instead")
	case !strings.HasSuffix("."+base, "."+dns.Zone):
		domain.Errorf("puts the cluster's names under %s, which is not in the zone %s; change one of the two", base, dns.Zone)
	}
	p.cluster.DNS = dns
}

// domainName takes any letter case, with or without the final dot.
func domainName(field *fields.Field) string {
	name := strings.TrimSuffix(strings.ToLower(field.Text()), ".")
	bad := func(label string) bool { return len(label) > maxHostName || !hostName.MatchString(label) }
	if field.Stated() && (len(name) > maxDomain || slices.ContainsFunc(strings.Split(name, "."), bad)) {
		field.Errorf(`is %q; write a domain name of up to %d characters, such as "example.com"`, field.Text(), maxDomain)
		return ""
	}
	return name
}
