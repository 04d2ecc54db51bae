package load

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// roles is in the order of Cluster.Sets.
var roles = []string{string(schema.RoleBootstrap), string(schema.RoleLB), string(schema.RoleEtcd), string(schema.RoleCtlplane), string(schema.RoleArbiter), string(schema.RoleWorker)}

func decodeCluster(dir *dirPlan, field *fields.Field) *clusterPlan {
	checkName(field, field.Name)
	cluster := &schema.Cluster{
		Name:     field.Name,
		Site:     field.Get("site").Text(),
		Position: dir.job.position(field.Position),
		Folder:   dir.job.Dir,
		Absent:   field.Get("state").Text() == "absent",
		Paused:   field.Get("paused").Bool(),
	}
	site := dir.findSite(field.Get("site"))
	p := &clusterPlan{dir: dir, field: field, cluster: cluster, site: site, can: site.Capabilities()}
	for _, decode := range clusterTopics {
		decode(p)
	}
	decodeSets(p)
	assignVoters(p)
	if p.mustBeComplete() {
		for _, check := range clusterRules {
			check(p)
		}
	}
	cluster.Hash, cluster.PublicHash = hashCluster(p), hashClusterPublicly(p)
	return p
}

// mustBeComplete is false for a cluster that is absent, or may be meant to be.
func (p *clusterPlan) mustBeComplete() bool {
	return !p.cluster.Absent && p.field.Get("state").WellFormed()
}

// findSite returns the site that a field names, or reports that there is none.
func (dir *dirPlan) findSite(name *fields.Field) *schema.Site {
	site := dir.sites[name.Text()]
	switch {
	case site != nil || !dir.root.Get("site").WellFormed():
	case len(dir.sites) == 0:
		name.Errorf("no site is defined; write site: %q: openstack: {...} here or in a parent folder", name.Text())
	default:
		name.Errorf("no site %q is defined here or in a parent folder; %s", name.Text(), spelling.Suggest(name.Text(), slices.Sorted(maps.Keys(dir.sites))))
	}
	return site
}

func decodeSets(p *clusterPlan) {
	for _, field := range p.field.Get("nodes").Items() {
		checkName(field, field.Name)
		set := &schema.NodeSet{Name: field.Name, Role: decodeRole(field), Replicas: field.Get("replicas").Int(), CountFrom: countFrom(p, field)}
		p.sets = append(p.sets, &setPlan{parent: p, field: field, set: set})
		decodeAutoscale(p.sets[len(p.sets)-1])
	}
	addBootstrapSet(p)
	addProxySet(p)
	slices.SortFunc(p.sets, func(a, b *setPlan) int {
		return cmp.Or(
			cmp.Compare(slices.Index(roles, string(a.set.Role)), slices.Index(roles, string(b.set.Role))),
			strings.Compare(a.set.Name, b.set.Name))
	})
	for _, set := range p.sets {
		p.cluster.Sets = append(p.cluster.Sets, set.set)
		for _, decode := range setTopics {
			decode(set)
		}
	}
}

// decodeRole returns "" for a set whose role is in doubt.
func decodeRole(set *fields.Field) schema.Role {
	field := set.Get("role")
	switch role := field.Text(); {
	case slices.Contains(roles, set.Name):
		if field.Stated() && role != set.Name {
			field.Errorf("a set named %s has that role; remove the field or rename the set", set.Name)
		}
		return schema.Role(set.Name)
	case schema.Role(role) == schema.RoleBootstrap:
		field.Errorf("only the set named bootstrap has this role; rename the set")
	case field.Stated():
		return schema.Role(role)
	case spelling.Nearest(set.Name, roles) != "":
		set.Errorf("is not named after a role, and states none; %s", spelling.Suggest(set.Name, roles))
	default:
		field.Errorf("is missing, as the set is not named after a role; %s", spelling.Suggest("", roles[1:]))
	}
	return ""
}
