package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// decodeAutoscale runs before the other topics of any set, as those read the counts.
func decodeAutoscale(p *setPlan) {
	field, replicas := p.field.Get("autoscale"), p.field.Get("replicas")
	switch own, other := p.parent.depthOf(field), p.parent.depthOf(replicas); {
	case !field.Stated() || replicas.Stated() && other < own:
		return
	case p.set.Role != schema.RoleWorker:
		p.onlyFor(schema.RoleWorker, "autoscale")
		return
	case replicas.Stated() && other == own:
		replicas.Errorf("stands beside autoscale, which leaves the count to the autoscaler; remove one of them")
	}
	bounds := schema.Bounds{Min: field.Get("min").Int(), Max: field.Get("max").Int()}
	if bounds.Min > bounds.Max && field.Get("max").Stated() && field.Get("max").WellFormed() {
		field.Errorf("has a min above its max; swap them, or raise max")
	}
	p.set.Autoscale, p.set.Replicas, p.set.CountFrom = &bounds, bounds.Max, ""
}

// depthOf orders the sources of a field by which overrides which: the cluster, a default in the plans, then each template.
func (p *clusterPlan) depthOf(field *fields.Field) int {
	switch {
	case field.Own():
		return 0
	case !field.FromTemplate():
		return 1
	}
	return 2 + slices.IndexFunc(p.dir.templates[p.cluster.Name].layers(), func(t *templatePlan) bool { return t.name == field.Template() })
}

// countField returns the field that gives the set its size.
func (p *setPlan) countField() *fields.Field {
	if p.set.Autoscale != nil {
		return p.field.Get("autoscale")
	}
	return p.field.Get("replicas")
}

func checkAutoscale(p *clusterPlan) {
	for _, s := range p.sets {
		switch field := s.field.Get("autoscale"); {
		case s.set.Autoscale == nil:
		case p.installs() && p.cluster.Fewest(schema.RoleWorker) == 0:
			field.Errorf("may leave the cluster without a worker, and OpenShift's routers need one; raise min, or add a set with replicas")
		case !p.cluster.HasAPI() && !p.can.ManagesSets:
			field.Warnf("needs a provider ID on each Node, and planctl cannot set one without a kubeconfig; add that, or have the kubelets set it")
		}
	}
}
