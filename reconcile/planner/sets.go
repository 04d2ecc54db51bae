package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/schema"
)

// planSet scales and rolls a set whose nodes do not vote. What counts is the number of
// nodes: names are never renumbered. workersWait is why new workers cannot start yet.
func (c *nodePlan) planSet(set *schema.NodeSet, workersWait *Hold) {
	members := c.members(set.Name)
	var live []*node
	going := 0
	leavingOrder(members, c.state.Rolling)
	for _, n := range members {
		switch {
		case n.retired():
			c.dismiss(n, "retired")
		case n.state == NodeDeleting:
			n.decision = decision{verb: Delete}
			if n.keepsName() {
				n.verb = Replace
			}
			// Waiting for it lets its successor have the same index.
			if !n.stuck || n.keepsName() {
				going++
			}
		default:
			live = append(live, n)
		}
	}

	for _, n := range filter(live, (*node).outdated) {
		c.proposeChange(n)
	}
	before := len(live)
	live = c.shrink(set, live)
	c.repair(set, live)
	// The surplus counts against the surge for as long as it exists.
	surge := c.roll(set, live, going+before-len(live))

	missing := max(set.Replicas-len(live)-going, 0)
	reason := fmt.Sprintf("%s has %d of %d nodes", set.Name, len(live), set.Replicas)
	for i, name := range c.newNames(set, missing+surge) {
		if i == missing {
			reason = "takes over from an outdated node"
		}
		if n := c.add(set, name, reason); set.Role == schema.RoleWorker {
			n.hold = workersWait
		}
	}
	c.holdWhileSiteIsDown(set)
}

// shrink dismisses the nodes beyond the set's count and a rollout's surge, and returns the rest.
func (c *nodePlan) shrink(set *schema.NodeSet, live []*node) []*node {
	leavingOrder(live, c.state.Rolling || slices.ContainsFunc(live, cleared))
	reason := fmt.Sprintf("%s scales from %d to %d", set.Name, len(live), set.Replicas)
	old := count(live, cleared)
	fresh := len(live) - count(live, (*node).outdated)
	for len(live) > set.Replicas+min(surgeOf(set), old, fresh, set.Replicas) {
		n := live[0]
		if cleared(n) {
			old--
		} else if !n.outdated() {
			fresh--
		}
		c.dismiss(n, reason)
		live = live[1:]
	}
	return live
}

// dropSets dismisses the nodes of the sets that the plan no longer has. Those that work stay
// while another set of their role is short of nodes, as it may be the same set under a new name.
func (c *nodePlan) dropSets() {
	short := map[schema.Role]*Hold{}
	for _, set := range c.cluster.Sets {
		if count(c.members(set.Name), (*node).ready) < set.Replicas {
			short[set.Role] = hold(HoldTurn, "waits until the nodes of %s are ready; to go sooner, "+
				"put the old set back with replicas: 0", set.Name)
		}
	}
	for _, n := range c.nodes {
		if n.set != nil || n.verb != "" || c.votes(n) {
			continue
		}
		c.dismiss(n, "the plan has no set "+n.setName)
		if n.budgeted && isLive(n.vm) && !approved(c.state, n.approvalID) {
			n.hold = stricter(n.hold, setLeft(n.setName).until(n.approvalID))
		}
		if n.ready() {
			n.hold = stricter(n.hold, short[n.role])
		}
	}
}

// holdWhileSiteIsDown keeps a set's nodes while some of them cannot be counted.
func (c *nodePlan) holdWhileSiteIsDown(set *schema.NodeSet) {
	for _, site := range set.Sites(c.cluster) {
		if !c.view.site(site).Down {
			continue
		}
		for _, n := range c.members(set.Name) {
			if n.verb != "" && n.state != NodeDeleting {
				n.hold = stricter(n.hold, hold(HoldUnhealthy, "site %s does not answer, so the set cannot be counted", site))
			}
		}
	}
}
