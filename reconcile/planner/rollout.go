package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// rollout is the rule that replaces or resizes an outdated node.
func (p *nodePlan) rollout(n *node) (decision, bool) {
	switch {
	case n.outdated():
		return p.updateOf(n), true
	case n.request.stored.Op == providers.ReplaceNode:
		return decision{verb: Replace, reason: n.request.why(), hold: n.request.queueHold()}, true
	}
	return decision{}, false
}

// resizesInPlace reports whether an outdated node keeps its VM. A worker is cheap to replace, and a resize would leave its set a node short.
func (n *node) resizesInPlace() bool {
	return n.resizable() && (n.role != schema.RoleWorker || n.keepsName() || n.set.MaxSurge == 0)
}

// mayUpdate reports whether a node is outdated, and its update waits only for its place in the rollout.
func (p *nodePlan) mayUpdate(n *node) bool { return n.outdated() && p.updateOf(n).hold == nil }

// updateOf returns what an outdated node's changes call for, held unless the rollout may go ahead.
func (p *nodePlan) updateOf(n *node) decision {
	if n.update != nil {
		return *n.update
	}
	d := decision{verb: Replace, reason: describe(n.changes), rolling: true}
	if n.request.isDue(providers.ReplaceNode) {
		d.reason = strings.TrimSuffix(n.request.why()+"; "+d.reason, "; ")
	}
	if n.resizesInPlace() {
		d.verb = Update
	}
	if p.votes(n) {
		d.etcdChange = etcdChange{voterOpFor(n, d.verb), rankRoll}
		d.outage = d.verb == Update && len(p.state.Voters) <= 2
	} else if n.role != schema.RoleWorker && n.goesDownFirst(d.verb) {
		d.outage = count(p.nodes, func(other *node) bool { return other.role == n.role }) == 1
	}
	d.approvalID = approvalOf(string(d.verb), n.vm, n.changes).foreseeable(n.changes, string(d.verb), n.setName, fmt.Sprint(d.outage))
	d.hold = p.updateHold(n, d)
	n.update = &d
	return d
}

// updateHold returns the first thing that a node's update still waits for.
func (p *nodePlan) updateHold(n *node, d decision) *Hold {
	var change []disruption
	if n.differs() {
		change = p.disruptionsOfNode(n)
	}
	p.noteDue(change)
	if n.set.Asset != "" && p.outdatedFounder() != nil {
		return hold(HoldTurn, "waits until the install is complete")
	}
	if d.verb == Replace {
		if why := cmp.Or(p.keepVMHold(n), p.successorHold(n), p.lagHold(n.set)); why != nil {
			return why
		}
	}
	if p.votes(n) && d.verb == Replace {
		if why := p.membershipHold(!p.growsFromOne() || d.etcdChange.op != providers.AddVoter); why != nil {
			return why
		}
	}
	// A request lets no change of the plan past its approval or its stage, but as a repair would.
	if n.request.isDue(providers.ReplaceNode) && (len(change) == 0 || n.down() && !p.votes(n)) {
		return p.replaceHold(n, d)
	}
	if why := cmp.Or(readinessHold(n.set), p.unprovenHold(d.approvalID)); why != nil {
		return why
	}
	if d.outage && !approved(p.state, d.approvalID) {
		return outageHold(d.approvalID)
	}
	if why := p.approvalHold(n.set, len(change) > 0, d.approvalID); why != nil {
		return why
	}
	if why := cmp.Or(p.openShiftHold(n), p.imageHold(n)); why != nil {
		p.rolls = true
		return why
	}
	group := n.setName
	if len(change) == 0 || n.expiring {
		group, change = upkeepGroup, nil
	}
	if why := p.askToRoll(group, change); why != nil {
		return why
	}
	stoppedForIt := n.ownStop() && d.verb == Replace
	if (n.state == NodeStopped || n.state == NodeUnknown) && !n.request.force && !stoppedForIt {
		return hold(HoldUnhealthy, "it is %s, so it is left alone", n.state)
	}
	return p.successorsHold(n, d)
}

// replaceHold is the rest of updateHold for a replacement that a person has asked for. That is its approval and its window.
func (p *nodePlan) replaceHold(n *node, d decision) *Hold {
	if why := cmp.Or(p.proofHold(n), sleepHold(p.cluster, p.view), p.openShiftHold(n)); why != nil {
		return why
	}
	if d.outage && !approved(p.state, d.approvalID) {
		return outageHold(d.approvalID)
	}
	if n.state == NodeUnknown && !n.request.force {
		return hold(HoldUnhealthy, "its state is unknown, so it is left alone; to replace it all the same, ask again with --force")
	}
	return p.successorsHold(n, d)
}

func (p *nodePlan) successorsHold(n *node, d decision) *Hold {
	if d.verb == Replace && !p.votes(n) {
		return p.successorTurn(n.set)
	}
	return p.supersededHold()
}

func outageHold(id approvalID) *Hold {
	return hold(HoldApproval, "the cluster is down meanwhile, which always needs approval").until(id)
}

// approvalHold holds a change of a set until it is approved, if the set asks for that, or the stage does of a disruptive one.
func (p *nodePlan) approvalHold(set *schema.NodeSet, disruptive bool, id approvalID) *Hold {
	if why := p.stageApprovalHold(id); why != nil && disruptive {
		return why
	}
	return p.policyHold(set, id)
}

func (p *nodePlan) stageApprovalHold(id approvalID) *Hold {
	if stage := p.view.Fleet.StageOf(p.cluster); stage.Approval && !approved(p.state, id) {
		return hold(HoldApproval, "needs approval, as stage %s says", stage.Name).until(id)
	}
	return nil
}

func (p *nodePlan) policyHold(set *schema.NodeSet, id approvalID) *Hold {
	if set.Update != schema.UpdateRolling && !approved(p.state, id) {
		return hold(HoldApproval, `needs approval, or update: "rolling" in set %s`, set.Name).until(id)
	}
	return nil
}

func readinessHold(set *schema.NodeSet) *Hold {
	if set == nil || set.Ready.Stated {
		return nil
	}
	return hold(HoldReadiness, `the plan does not say when a node of %s is ready: state ready, `+
		`such as ready: tcp: 6443, or ready: "running" for a trial`, set.Name)
}

// inRollout reports whether a node's decision waits only for its place in the rollout.
func (n *node) inRollout() bool { return n.rolling && n.hold == nil }

// goesDownFirst reports whether a change takes a node away before any other stands in.
func (n *node) goesDownFirst(verb Verb) bool { return verb == Update || n.keepsName() }

func surgeOf(set *schema.NodeSet) int {
	if set.Role != schema.RoleWorker {
		return 1
	}
	return set.MaxSurge
}

// surge returns how many nodes a set's rollout may add beyond the desired count. existing counts
// the kept nodes and those that have yet to go.
func (p *nodePlan) surge(set *schema.NodeSet, kept []*node, existing int) int {
	toReplace := count(kept, func(n *node) bool { return n.inRollout() && !n.goesDownFirst(n.verb) })
	extra := max(existing-p.desired(set), 0)
	return max(min(toReplace, surgeOf(set))-extra, 0)
}

// paceRollout lets as many outdated nodes go as the set can spare, and makes the others wait.
func (p *nodePlan) paceRollout(set *schema.NodeSet, kept []*node) {
	old := filter(kept, (*node).inRollout)
	ready := count(kept, (*node).ready)
	// A new node that is not ready uses up the room, so that a bad machine stops the rollout.
	standing := ready + count(old, func(n *node) bool { return !n.ready() })
	turn := hold(HoldTurn, "waits until the nodes before it are ready")
	for i, n := range old {
		spare := 0
		if set.Role == schema.RoleWorker {
			spare = set.MaxUnavailable
		}
		if n.goesDownFirst(n.verb) {
			spare = max(spare, 1)
		}
		if n.request.isDue(providers.ReplaceNode) {
			spare = min(spare, 1)
		}
		floor := p.desired(set) - spare
		if n.request.isDue(providers.ReplaceNode) && !n.ready() {
			// Others that were there and are down too do not speak against its successor.
			floor -= count(kept, func(other *node) bool {
				return !other.ready() && !other.inRollout() && !madeFor(other, n.request.stored)
			})
		}
		tooFew := standing <= floor || n.ready() && ready <= floor
		if tooFew || set.Role != schema.RoleWorker && p.oneAtATime(n, old[i+1:]) != nil {
			n.addHold(turn)
			continue
		}
		standing--
		if n.ready() {
			ready--
		}
	}
}

// endRollout gives the cluster's turn back once its rollout has come to a good end.
func (p *nodePlan) endRollout() {
	unsettled := slices.ContainsFunc(p.nodes, func(n *node) bool {
		return !n.ready() && n.state != NodeStopped && n.hold == nil
	})
	p.keepTurn(p.rolls || unsettled || p.state.VoterChange != nil)
}

// await waits for something that a node's start should bring about within a limit.
func (p *nodePlan) await(n *node, key providers.Key, limit time.Duration, reason string) {
	action := Action{Verb: Wait, Key: key, Site: n.site, Reason: reason}
	change := p.state.VoterChange
	learning := change != nil && change.Node == n.name && p.view.Now.Sub(change.Learning) <= limit
	if why := p.stall(n); why != nil {
		action.Hold = why
		if !why.Code.passes() {
			action.Verb = Report
		}
	} else if p.view.older(n.vm, limit) && !learning {
		action.Verb = Report
		action.Hold = hold(HoldStuck, "it has taken more than %s: look at the console of %s", limit, n.name)
	}
	p.actions = append(p.actions, action)
}
