package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
)

// A scale-up never waits for a rollout. So while a setUpdate is held, its sets grow by writes of their own, on the
// machine that they have. The setUpdate is then shown as it will be after those.

// grownSets returns the sets as they are once those have grown that goes picks.
func grownSets(sets []providers.ManagedSet, goes func(*providers.SetGrowth) bool) []providers.ManagedSet {
	grown := slices.Clone(sets)
	for i, set := range sets {
		if set.Growth != nil && goes(set.Growth) {
			grown[i] = set.Growth.After
		}
	}
	return grown
}

// growAhead takes out of the held setUpdate what can be added without it, and notes why the rest cannot.
func (p *nodePlan) growAhead(sets []providers.ManagedSet, orders *providers.Object) {
	held := p.setUpdate
	obstacle := func(growth *providers.SetGrowth) string {
		if held.approval.coversGrowth {
			return "its approval is for both together"
		}
		return growth.Obstacle
	}
	grown := grownSets(sets, func(growth *providers.SetGrowth) bool { return obstacle(growth) == "" })
	u := p.newSetUpdate(held.key, grown)
	u.approval = held.approval
	// A set that had no node now has some to replace.
	u.hold = stricter(held.hold, p.setConsentHold(u))
	p.setUpdate = u

	for i, set := range sets {
		have, next, want := set.Replicas, grown[i].Replicas, p.desired(p.cluster.Set(set.Name))
		if next > have {
			key, scale := providers.Key{Kind: providers.KindReplicas, Name: set.Name}, scaleOf(set.Name, have, next)
			u.ahead = append(u.ahead, Action{
				Verb: Update, Key: key, Site: p.cluster.Site, Object: orders,
				Reason:  fmt.Sprintf("%s, on the machine that it has, while the %s waits", scale, u.key.Kind),
				Changes: []providers.Change{scale}, Sets: []SetChange{{Set: set.Name, Creates: next - have}},
				Resource: &providers.Resource{Key: key, Mark: orders.Mark, Needs: orders.Needs, Spec: set.Growth.Spec},
			})
		}
		if next >= want {
			continue
		}
		why := "the groups for the new nodes do not exist yet"
		if next == have && set.Growth != nil {
			why = obstacle(set.Growth)
		}
		u.notes = append(u.notes, fmt.Sprintf("%s waits with the %s: %s", scaleOf(set.Name, next, want), u.key.Kind, why))
	}
}
