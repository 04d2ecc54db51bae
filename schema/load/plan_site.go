package load

import (
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// providerFields are the fields of a site that choose its provider.
var providerFields = []string{"openstack", "libvirt", "capi"}

func decodeSite(dir *dirPlan, field *fields.Field) *schema.Site {
	checkName(field, field.Name)
	site := &schema.Site{Name: field.Name, Paused: field.Get("paused").Bool(), Concurrency: field.Get("concurrency").Int()}
	exactlyOne(field, providerFields...)
	for _, decode := range siteTopics {
		decode(field, site)
	}
	site.CAPI = decodeCAPISite(dir, field.Get("capi"))
	return site
}

// lacks reports whether the cluster's site is without a capability. Nothing is known of a
// site that does not exist or has no provider, and that fault has been reported.
func (p *clusterPlan) lacks(capability bool) bool { return p.can.Provider != "" && !capability }

// warnOfIgnored warns of what the plan states and the site does without.
func warnOfIgnored(p *clusterPlan) {
	if firewall := p.field.Get("firewall"); firewall.Stated() && firewall.Bool() && p.lacks(p.can.SecurityGroups) {
		p.warnNotEnforced(firewall)
	}
	warnIfStated(p.can.IgnoredInCluster, p.at)
	for _, set := range p.sets {
		warnIfStated(p.can.IgnoredInMachine, set.inherit)
		for _, volume := range set.volumes() {
			warnIfStated(p.can.IgnoredInVolume, volume.Get)
		}
	}
}

func warnIfStated(list []schema.IgnoredFields, find func(path string) *fields.Field) {
	for _, ignored := range list {
		for _, path := range ignored.Paths {
			if field := find(path); field != nil && field.Stated() {
				field.Warnf("%s", ignored.Warning)
			}
		}
	}
}

// at returns the cluster's field at a path such as "dns.ttl".
func (p *clusterPlan) at(path string) *fields.Field {
	field := p.field
	for name := range strings.SplitSeq(path, ".") {
		field = field.Get(name)
	}
	return field
}
