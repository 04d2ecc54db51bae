package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
)

// Growth is the quota that is taken with no create planned: by a resize, by a larger disk,
// or by the successor of a node that is deleted first, whose create is planned only afterwards.

// priceGrowth sets the growth of each of a site's actions.
func (p *nodePlan) priceGrowth(actions []Action, resources []providers.Resource) {
	ofMachine := map[string][]providers.Amount{}
	for _, resource := range resources {
		if len(resource.Growth) > 0 && (resource.Kind == providers.KindNode || resource.CreateOnly) {
			ofMachine[resource.Mark.Node] = append(ofMachine[resource.Mark.Node], resource.Growth...)
		}
	}
	for i := range actions {
		switch a := &actions[i]; {
		case a.Verb == Update && a.Object.Unfinished == "":
			a.growth = a.Resource.Growth
		case a.Verb == Replace && a.Kind == providers.KindNode && isLive(a.Object) && p.byName[a.Name].keepsName():
			a.growth = ofMachine[a.Name]
		}
	}
}

// reserveGrowth takes the cluster's growth out of what is left, or holds all that needs a quota
// which is short, so that no set ends half resized and no node goes without a successor.
func (g *guarded) reserveGrowth(left map[quota]int) {
	needs := map[quota]int{}
	for _, a := range g.actions {
		if willRun(a) {
			g.charge(needs, a, a.growth)
		}
	}
	short, why := take(needs, left)
	if why == nil {
		return
	}
	staying := map[string]bool{}
	for i := range g.actions {
		a := &g.actions[i]
		lacks := func(amount providers.Amount) bool {
			return amount.N > 0 && slices.Contains(short, g.quotaOf(*a, amount))
		}
		if !willRun(*a) || !slices.ContainsFunc(a.growth, lacks) {
			continue
		}
		a.Hold = why
		if a.Kind != providers.KindNode {
			continue
		}
		// A node that stays is not drained, and does not leave its balancer.
		staying[a.Name] = true
		for _, j := range a.After {
			if before := &g.actions[j]; a.removes && before.Verb == Update && before.Kind != KindRecord {
				before.Hold = why
			}
		}
	}
	for i := range g.actions {
		if a := &g.actions[i]; a.InGuest && a.Writes() && staying[a.Node] {
			a.Hold = why
		}
	}
}
