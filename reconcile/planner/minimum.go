package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// checkMinimums refuses a plan that would take ctlplanes below their minimum size. A set that runs at
// that size already is only warned of, so that the cluster keeps its repair and scaling.
func (p *nodePlan) checkMinimums() {
	for _, set := range p.cluster.Sets {
		if set.Minimum == nil {
			continue
		}
		for _, site := range set.Sites(p.cluster) {
			p.checkMinimum(set, site)
		}
	}
}

func (p *nodePlan) checkMinimum(set *schema.NodeSet, name string) {
	site, plan := p.view.site(name), p.view.Fleet.Sites[name]
	if site.Down || plan == nil {
		return
	}
	stated := plan.StatedSize(set.Machine)
	vm := site.Expander.SizeOf(p.cluster, set, nil).VM
	given := schema.Size{CPUs: knownPart(vm.Cores), MemoryMiB: knownPart(vm.MemoryMiB)}
	if set.Machine.RootVolume == nil {
		given.DiskGiB = knownPart(vm.DiskGiB)
	}
	least := *set.Minimum
	least.DiskGiB = least.GivenDiskGiB
	inPlans, onSite := set.Minimum.Shortfall(stated), least.Shortfall(given)
	const format = "the set %s gets %s: " + schema.UndersizedRemedy
	switch {
	case p.runsAtPlannedSize(set):
		if inPlans == "" && onSite != "" { // The loader has warned of the other.
			p.warnings = append(p.warnings, fmt.Sprintf(format, set.Name, onSite))
		}
	case inPlans+onSite != "":
		p.faults = append(p.faults, fmt.Sprintf(format, set.Name, cmp.Or(inPlans, onSite)))
	case set.Minimum.Shortfall(given) != "":
		p.warnings = append(p.warnings, fmt.Sprintf(format, set.Name, set.Minimum.Shortfall(given)))
	}
}

// knownPart is 0 for a quantity that is not known in full.
func knownPart(q providers.Quantity) int {
	if q.Unknown != "" {
		return 0
	}
	return q.N
}

// runsAtPlannedSize reports whether a VM of a ctlplane set has the size that a new one would get.
// A cluster that has formed and lost all its ctlplanes is taken to have had it.
func (p *nodePlan) runsAtPlannedSize(set *schema.NodeSet) bool {
	live := filter(p.nodes, func(n *node) bool { return n.role == schema.RoleCtlplane && n.vm.ID != "" && isLive(n.vm) })
	if len(live) == 0 {
		return p.state.Formed
	}
	// A node that is to move has not been compared any further.
	resizes := func(c providers.Change) bool {
		return schema.Input{Field: c.Field}.IsSize() || c.Field == "rootVolume" || c.Field == "site"
	}
	return slices.ContainsFunc(live, func(n *node) bool { return n.set == set && !slices.ContainsFunc(n.differences(), resizes) })
}
