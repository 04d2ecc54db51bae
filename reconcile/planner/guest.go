package planner

import (
	"github.com/planctl/planctl/providers"
)

// planGuest fits the actions within the VMs around the nodes' decisions.
func (p *nodePlan) planGuest() {
	for _, n := range p.nodes {
		switch {
		case n.vm == nil || n.state == NodeDeleting:
		case n.stays() && n.request.isDue(providers.RebootNode):
		case n.stays() && n.vm.Phase == providers.Ready && n.vm.Unfinished == "":
			p.addGuestActions(n.name, p.view.Guest.Workloads[n.vm.ID].Uncordon...)
		case !n.stays() && n.hold == nil:
			n.addHold(p.drain(n))
		}
	}
	for _, action := range p.view.Guest.Actions {
		p.addGuestActions(action.Node, action)
		if n := p.byName[action.Node]; n != nil && n.vm == nil {
			n.addHold(hold(HoldTurn, "waits for %s", action.Key))
		}
	}
}

// drain adds what is left of a node's drain, and returns a hold until that is done.
func (p *nodePlan) drain(n *node) (why *Hold) {
	if n.vm == nil || n.state == NodeDeleting || n.request.force || n.superseded || n.ownStop() && n.vm.Phase != providers.Ready {
		return nil
	}
	for _, action := range p.view.Guest.Workloads[n.vm.ID].Drain {
		action.afterTraffic = n.leaving
		p.addGuestActions(n.name, action)
		why = stricter(stricter(why, hold(HoldTurn, "waits until it is drained")), action.Hold)
	}
	return why
}

func (p *nodePlan) addGuestActions(node string, actions ...Action) {
	for _, action := range actions {
		action.Site, action.Node, action.InGuest = p.cluster.Site, node, true
		if action.Hold.approvable() {
			action.approvalID = action.Hold.approvalID
			if approved(p.state, action.approvalID) {
				action.Hold = nil
			}
		}
		p.actions = append(p.actions, action)
	}
}
