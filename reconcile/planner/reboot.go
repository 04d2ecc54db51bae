package planner

import (
	"cmp"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A reboot is a drain, a stop and a start, as no site tells whether a reboot of its own has happened. The request
// says that the VM has been off before undoStops starts it, so it is stopped once whatever is killed. The request ends,
// and the cordon with it, when the node is ready again.

// awaitsStop reports whether the node's reboot is due, and has yet to have it off.
func (n *node) awaitsStop() bool {
	return n.request.isDue(providers.RebootNode) && n.request.stored.Stopped.IsZero() && !n.leaving
}

// isBack reports whether a node that has been off works again.
func (p *nodePlan) isBack(n *node) bool {
	member, _ := p.view.Guest.Etcd.member(n.name)
	return n.ready() && !n.ownStop() && (!p.isVoter(n) || p.view.Guest.Etcd == nil || member.Healthy)
}

func (p *nodePlan) planReboots() {
	for _, n := range p.nodes {
		request := n.request.stored
		switch {
		case request.Op != providers.RebootNode || n.leaving:
		case n.request.behind != "":
			queued := p.rebootAction(n)
			queued.Hold = n.request.queueHold()
			p.actions = append(p.actions, queued)
		case request.Stopped.IsZero():
			p.stopForReboot(n)
		case n.ready() && !n.ownStop():
			p.await(n, providers.Key{Kind: KindMember, Name: n.name}, n.readyTimeout(), "it is not back in etcd yet")
		}
	}
}

func (p *nodePlan) rebootAction(n *node) Action {
	a := p.stopAction(n, "reboot, "+n.request.why())
	if a.Writes() && n.request.stored.Force {
		a.Power, a.Reason = PowerOff, "hard reboot, "+n.request.why()
	}
	if p.isVoter(n) {
		a.Outage = len(p.state.Voters) <= 2 && !n.vm.Off
	} else if n.role != schema.RoleWorker {
		a.Outage = count(p.nodes, func(other *node) bool { return other.role == n.role }) == 1 && !n.vm.Off
	}
	a.approvalID = approvalOf("reboot", n.vm, nil)
	return a
}

func (p *nodePlan) stopForReboot(n *node) {
	stop := p.rebootAction(n)
	if stop.Writes() && (!n.ownStop() || !approved(p.state, stop.approvalID)) {
		stop.Hold = p.rebootHold(n, stop)
	}
	if stop.Writes() && stop.Hold == nil && !n.ownStop() && !n.request.stored.Force {
		stop.Hold = p.drain(n)
	}
	switch {
	case !p.isVoter(n) || !stop.Writes():
	case stop.Hold == nil && p.state.VoterChange == nil:
		p.state.VoterChange = &providers.VoterChange{Op: providers.RebootVoter, Node: n.name}
	case stop.Hold != nil && !n.ownStop() && p.undergoes(n, providers.RebootVoter):
		p.state.VoterChange = nil // It must not keep a dead voter from being removed.
	}
	p.actions = append(p.actions, stop)
}

// rebootHold returns the first thing that a node's stop still waits for, but for its drain.
func (p *nodePlan) rebootHold(n *node, stop Action) *Hold {
	switch on := n.vm.Phase == providers.Ready || n.vm.Phase == providers.Unready; {
	case n.duplicated:
		return duplicateHold()
	case !on && !n.vm.Off:
		return hold(HoldUnhealthy, "it is %s (%s), and planctl cannot switch it: replace it, or fix it on the site", n.state, n.detail)
	case !n.stays() && n.hold == nil:
		return hold(HoldTurn, "another change of it comes first")
	}
	if why := cmp.Or(p.proofHold(n), sleepHold(p.cluster, p.view), p.openShiftHold(n)); why != nil {
		return why
	}
	var why *Hold
	switch {
	case p.isVoter(n):
		why = p.voterRebootHold(n, stop.approvalID)
	case n.role != schema.RoleWorker:
		why = p.oneAtATime(n, nil)
	case n.ready() && !n.ownStop() && slices.ContainsFunc(p.nodesOf(n.setName), p.changing):
		why = hold(HoldTurn, "waits until the other nodes of %s have stopped changing", n.setName)
	}
	if why == nil && stop.Outage && !approved(p.state, stop.approvalID) {
		return outageHold(stop.approvalID)
	}
	return why
}

// changing reports whether a node is about to go down, or is coming up.
func (p *nodePlan) changing(n *node) bool {
	return n.hold == nil && (!n.stays() || n.state == NodeAbsent || n.state == NodeBuilding || p.booting(n)) && !n.stuck
}

// booting reports whether a new VM runs, and still has time to become ready.
func (p *nodePlan) booting(n *node) bool {
	return n.set != nil && n.vm != nil && n.vm.Phase == providers.Ready && !n.ready() && p.view.Now.Sub(n.vm.Created) <= n.readyTimeout()
}

// voterRebootHold keeps the quorum. Where that may be lost already, only a reboot can bring it back, so a person decides.
func (p *nodePlan) voterRebootHold(n *node, id approvalID) *Hold {
	why := p.quorumHold(n)
	switch change := p.state.VoterChange; {
	case len(p.state.Voters) == 1 && (change == nil || change.Op == providers.RebootVoter):
		return nil
	case why != nil && !n.ready() && (n.request.stored.Force || n.vm.Off):
		if n.vm.Off || approved(p.state, id) {
			return nil
		}
		return hold(HoldApproval, "%s; if it is hung for certain, approve", why.Message).until(id)
	case change != nil && !p.undergoes(n, providers.RebootVoter) && !n.down(): // That change waits for one that is down.
		return hold(HoldTurn, "voters change one at a time")
	case why == nil && p.settling():
		p.addMemberAction(Wait, n, p.view.Guest.Etcd.Settling, nil)
		return hold(HoldTurn, "waits until etcd has settled")
	}
	return why
}
