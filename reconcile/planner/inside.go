package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
)

// planInside fits the actions within the VMs around the nodes' fates.
func (c *course) planInside() {
	for _, n := range c.nodes {
		switch {
		case n.vm == nil || n.state == NodeDeleting:
		case n.verb == "" && n.vm.Phase == providers.Ready && n.vm.Unfinished == "":
			c.enterInside(n.name, c.view.Inside.Workloads[n.vm.ID].Return)
		case n.verb != "" && n.hold == nil:
			c.drained(n)
		}
	}
	for _, step := range c.view.Inside.Steps {
		c.enterInside(step.Node, []Action{step})
		if n := c.byName[step.Node]; n != nil && n.vm == nil {
			n.hold = graver(n.hold, hold(HoldTurn, "waits for %s", step.Key))
		}
	}
}

// drained reports whether a node may go down. If not, it plans the drain and holds the node.
func (c *course) drained(n *node) bool {
	if n.vm == nil || n.state == NodeDeleting || c.forced(n) {
		return true
	}
	leave := c.view.Inside.Workloads[n.vm.ID].Leave
	if len(leave) == 0 {
		return true
	}
	c.enterInside(n.name, leave)
	n.hold = hold(HoldTurn, "waits until it is drained")
	for _, action := range leave {
		n.hold = graver(n.hold, action.Hold)
	}
	return false
}

func (c *course) forced(n *node) bool { return slices.Contains(c.cluster.Force, n.name) }

func (c *course) enterInside(node string, actions []Action) {
	for _, action := range actions {
		action.Site, action.Node, action.Inside = c.cluster.Site, node, true
		if action.Hold.Approvable() {
			if action.step = action.Hold.step; approved(c.facts, action.step) {
				action.Hold = nil
			}
		}
		c.steps = append(c.steps, action)
	}
}
