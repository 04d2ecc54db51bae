package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// What a template allows binds the templates above it as it binds a cluster. They can only narrow it.

// sizeLists pairs the fields of a machine with the lists of allowed that limit them.
var sizeLists = []struct{ field, list string }{{"class", "classes"}, {"flavor", "flavors"}}

func (t *templatePlan) checkAllowed() {
	allowed := t.field.Get("allowed")
	for _, field := range allowed.Get("replicas").Items() {
		least, most := field.Get("min"), field.Get("max")
		own := t.limit(field.Name)
		switch inherited := t.base.limit(field.Name); {
		case !slices.Contains(roles, field.Name):
			field.Errorf("is not a role; %s", spelling.Suggest(field.Name, roles))
		case least.Int() > most.Int():
			field.Errorf("has a min above its max")
		case t.base != nil && (own.Min < inherited.Min || own.Max > inherited.Max || own.Min > own.Max):
			field.Errorf("goes beyond the base %s, which allows %s; a template can only narrow that", t.base.name, inherited)
		}
	}
	if lister := t.base.sizeLister(); lister != nil {
		for _, kind := range sizeLists {
			for _, item := range allowed.Get(kind.list).Items() {
				lister.checkSize(kind.field, item)
			}
		}
	}
}

// limit returns how many nodes of a role the layers allow.
func (t *templatePlan) limit(role string) Limit {
	if t == nil {
		return Limit{Role: schema.Role(role), Max: maxReplicas}
	}
	limit, field := t.base.limit(role), t.field.Get("allowed").Get("replicas").Get(role)
	if field.Get("min").Stated() {
		limit.Min = field.Get("min").Int()
	}
	if field.Get("max").Stated() {
		limit.Max = field.Get("max").Int()
	}
	return limit
}

// limits has one for each role that a layer limits.
func (t *templatePlan) limits() (limits []Limit) {
	for _, layer := range slices.Backward(t.layers()) {
		for _, field := range layer.field.Get("allowed").Get("replicas").Items() {
			if limit := t.limit(field.Name); !slices.Contains(limits, limit) {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// sizeLister returns the uppermost layer that lists flavors or classes, or nil.
func (t *templatePlan) sizeLister() *templatePlan {
	for _, layer := range t.layers() {
		if len(layer.listed("class"))+len(layer.listed("flavor")) > 0 {
			return layer
		}
	}
	return nil
}

// listed returns the values that the template itself lists for a field of a machine.
func (t *templatePlan) listed(field string) []string {
	for _, kind := range sizeLists {
		if kind.field == field {
			return textsOf(t.field.Get("allowed").Get(kind.list))
		}
	}
	return nil
}

// checkSizes refuses a class, flavor or size that a template does not allow, and that the cluster
// or a layer above that template has chosen.
func (t *templatePlan) checkSizes(cluster *fields.Field) bool {
	ok := true
	for _, machine := range machinesOf(cluster) {
		ok = !slices.ContainsFunc([]string{"class", "flavor", "cpus", "memoryMiB"}, func(name string) bool {
			field, lister := machine.Get(name), t.sizeLister()
			for lister != nil && lister.hasLayer(field.Template()) {
				lister = lister.base.sizeLister()
			}
			return field.Stated() && lister != nil && !lister.checkSize(name, field)
		}) && ok
	}
	return ok
}

func (t *templatePlan) checkSize(name string, field *fields.Field) bool {
	if slices.Contains(t.listed(name), field.Text()) {
		return true
	}
	var offers []string
	for _, kind := range sizeLists {
		if listed := t.listed(kind.field); len(listed) > 0 {
			offers = append(offers, fmt.Sprintf(`%s: "%s"`, kind.field, strings.Join(listed, `" or "`)))
		}
	}
	field.Errorf("is %s, which the template %s does not allow; it allows %s", field.Shown(), t.name, strings.Join(offers, ", and "))
	return false
}

// checkTemplateCounts holds each role to the numbers that the template allows.
func checkTemplateCounts(p *clusterPlan) {
	t := p.dir.templates[p.cluster.Name]
	for _, limit := range t.limits() {
		blame := p.field.Get("template")
		for _, s := range p.sets {
			if s.set.Role != limit.Role {
				continue
			}
			if count := s.countField(); !count.FromTemplate() || t.base != nil && count.Stated() {
				blame = count
			}
		}
		planned := schema.Bounds{Min: p.cluster.Fewest(limit.Role), Max: p.cluster.Replicas(limit.Role)}
		count := planned.String()
		if planned.Min == planned.Max {
			count = fmt.Sprint(planned.Max)
		}
		if planned.Min < limit.Min || planned.Max > limit.Max {
			blame.Errorf("the cluster has %s %s nodes, and the template %s allows %s", count, limit.Role, t.name, limit)
		}
	}
}
