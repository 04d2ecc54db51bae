package load

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

func decodeRollout(p *setPlan) {
	p.set.Update = schema.UpdatePolicy(p.field.Get("update").Text())
	surge, unavailable := p.field.Get("maxSurge"), p.field.Get("maxUnavailable")
	p.set.MaxSurge, p.set.MaxUnavailable = surge.Int(), unavailable.Int()
	if p.set.Role != schema.RoleWorker {
		p.onlyFor(schema.RoleWorker, "maxSurge", "maxUnavailable", "repair")
		return
	}
	if p.set.MaxSurge == 0 && p.set.MaxUnavailable == 0 && unavailable.WellFormed() {
		surge.Errorf("is 0 and so is maxUnavailable, so no node could be replaced; make one of them at least 1")
	}
	if repair := p.field.Get("repair"); repair.Bool() || repair.IsStruct() {
		p.set.Repair = &schema.Repair{After: repair.Get("after").Duration(), MaxUnready: repair.Get("maxUnready").Int()}
	}
}

// decodeRetire refuses a name from outside the set, which would retire nothing.
func decodeRetire(p *setPlan) {
	cluster := p.parent.cluster
	for _, item := range p.field.Get("retire").Items() {
		name := item.Text()
		if p.set.Role == schema.RoleBootstrap {
			item.Errorf("bootstrap is not retired by name; write replicas: 0")
		} else if name != cluster.NodeName(p.set, schema.NodeIndex(name)) {
			item.Errorf("%q is not a node of this set; its nodes have names such as %q", name, cluster.NodeName(p.set, schema.NodeIndex(name)))
		}
		p.set.Retire = append(p.set.Retire, name)
	}
	slices.Sort(p.set.Retire)
	p.set.Retire = slices.Compact(p.set.Retire)
}
