package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/schema"
)

// noSuccessor holds the replacement of a node while its set's Ignition config is
// missing, has expired or cannot be handed over, as the node might go before that is found out.
func (c *nodePlan) noSuccessor(n *node) *Hold {
	why, checked := c.unbuildable[n.set]
	if !checked {
		verdict := boot.For(providers.Intent{Name: n.name, Set: n.set}).Check(c.view.Now)
		why = cmp.Or(verdict.Blocked, verdict.Fault)
		if judge, ok := c.view.Home().Expander.(providers.ConfigJudge); ok {
			why = cmp.Or(why, judge.RefusesConfig(verdict.Size))
		}
		c.unbuildable[n.set] = why
	}
	if why == "" {
		return nil
	}
	return hold(HoldBlocked, "no successor can be built: %s", why)
}

// noteUnchecked tells of the nodes whose config may have changed unseen.
func (c *nodePlan) noteUnchecked(set *schema.NodeSet) {
	why := boot.For(providers.Intent{Set: set}).Unavailable()
	if why == "" || set.Update == schema.UpdateOnCreate {
		return
	}
	unmatched := func(have schema.Input) bool {
		return !slices.ContainsFunc(set.Machine.Inputs, func(want schema.Input) bool { return want.Field == have.Field })
	}
	uncompared := func(n *node) bool {
		return n.vm != nil && n.verb != Delete && slices.ContainsFunc(n.vm.Mark.Inputs, unmatched)
	}
	if slices.ContainsFunc(c.members(set.Name), uncompared) {
		c.unchecked = append(c.unchecked, fmt.Sprintf("the nodes of %s are not compared with their Ignition config: %s", set.Name, why))
	}
}
