package planner

import (
	"cmp"
	"fmt"

	"github.com/planctl/planctl/internal/ignition"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// noSuccessor holds the replacement of a node while its set's Ignition config is
// missing, has expired or cannot be handed over, as the node might go before that is found out.
func (c *course) noSuccessor(n *node) *Hold {
	why, checked := c.unbuildable[n.set]
	if !checked {
		verdict := ignition.For(providers.Intent{Name: n.name, Set: n.set}).Check(c.view.Now)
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

// noteUncompared tells of the nodes whose config may have changed unseen.
func (c *course) noteUncompared(set *schema.NodeSet) {
	why := ignition.For(providers.Intent{Set: set}).Unavailable()
	if why != "" && count(c.members(set.Name), func(n *node) bool { return n.vm != nil && n.verb != Delete }) > 0 {
		c.notes = append(c.notes, fmt.Sprintf("the nodes of %s are not compared with their Ignition config: %s", set.Name, why))
	}
}
