package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
)

// planGuest fits the actions within the VMs around the nodes' fates.
func (c *nodePlan) planGuest() {
	for _, n := range c.nodes {
		switch {
		case n.vm == nil || n.state == NodeDeleting:
		case n.verb == "" && n.vm.Phase == providers.Ready && n.vm.Unfinished == "":
			c.addGuestActions(n.name, c.view.Guest.Workloads[n.vm.ID].Uncordon)
		case n.verb != "" && n.hold == nil:
			c.drained(n)
		}
	}
	for _, step := range c.view.Guest.Actions {
		c.addGuestActions(step.Node, []Action{step})
		if n := c.byName[step.Node]; n != nil && n.vm == nil {
			n.hold = stricter(n.hold, hold(HoldTurn, "waits for %s", step.Key))
		}
	}
}

// drained reports whether a node may go down. If not, it plans the drain and holds the node.
func (c *nodePlan) drained(n *node) bool {
	if n.vm == nil || n.state == NodeDeleting || c.forced(n) {
		return true
	}
	leave := c.view.Guest.Workloads[n.vm.ID].Drain
	if len(leave) == 0 {
		return true
	}
	c.addGuestActions(n.name, leave)
	n.hold = hold(HoldTurn, "waits until it is drained")
	for _, action := range leave {
		n.hold = stricter(n.hold, action.Hold)
	}
	return false
}

func (c *nodePlan) forced(n *node) bool { return slices.Contains(c.cluster.Force, n.name) }

func (c *nodePlan) addGuestActions(node string, actions []Action) {
	for _, action := range actions {
		action.Site, action.Node, action.InGuest = c.cluster.Site, node, true
		if action.Hold.Approvable() {
			if action.approvalID = action.Hold.approvalID; approved(c.state, action.approvalID) {
				action.Hold = nil
			}
		}
		c.actions = append(c.actions, action)
	}
}
