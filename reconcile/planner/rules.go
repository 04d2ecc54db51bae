package planner

import (
	"github.com/planctl/planctl/providers"
)

// rules say what becomes of a node. The first that applies decides, so their order is the policy.
var rules = []rule{
	(*nodePlan).teardown,
	(*nodePlan).bootstrapNode,
	(*nodePlan).leavingEtcd,
	(*nodePlan).joiningEtcd,
	(*nodePlan).setRemoved,
	(*nodePlan).requested,
	(*nodePlan).beingDeleted,
	(*nodePlan).surplus,
	(*nodePlan).firstVoter,
	(*nodePlan).unlistedVoter,
	(*nodePlan).vanishedVoter,
	(*nodePlan).repair,
	(*nodePlan).rollout,
}

// A rule returns a node's decision, and whether it applies to that node.
type rule func(*nodePlan, *node) (decision, bool)

// A decision is the next step of a node. A node gets one, and what comes later can only make it wait.
type decision struct {
	// verb is Delete, Replace, or Update for a resize. With none, the node stays or is created.
	verb   Verb
	reason string
	hold   *Hold
	// approvalID is set where the step may need approval.
	approvalID approvalID
	// outage is true if the cluster is down meanwhile.
	outage bool
	// budgeted marks a delete that lowers the number of nodes.
	budgeted bool
	// rolling marks one that is part of a rollout, and so takes turns with the others of its set.
	rolling bool
	// voter is the change to etcd that has to begin for it, if any.
	voter voterChange
}

// decide gives each node the decision of the first rule that applies. With none, it stays as it is.
func (p *nodePlan) decide(nodes []*node) {
	for _, n := range nodes {
		for _, rule := range rules {
			if d, applies := rule(p, n); applies {
				n.decision = d
				break
			}
		}
	}
}

// stays reports whether the decision leaves the node's VM as it is.
func (d *decision) stays() bool { return d.verb == "" }

// deletes reports whether the decision deletes the node's VM.
func (d *decision) deletes() bool { return d.verb == Delete || d.verb == Replace }

// wait holds a decision, unless it has a hold that matters more to a person. why may be nil.
func (d *decision) wait(why *Hold) { d.hold = stricter(d.hold, why) }

func (p *nodePlan) teardown(n *node) (decision, bool) {
	if !p.cluster.Absent {
		return decision{}, false
	}
	return decision{verb: Delete, reason: "teardown", hold: p.keepVMHold(n), budgeted: true, approvalID: approvalOf("delete", n.vm, nil)}, true
}

// setRemoved deletes a node whose set has left the plan. That may be a mistake, so it needs approval.
// A voter's is asked for by the guard, once etcd allows the delete at all.
func (p *nodePlan) setRemoved(n *node) (decision, bool) {
	if n.set != nil {
		return decision{}, false
	}
	d := p.deletion(n, "the plan has no set "+n.setName)
	if !p.votes(n) && d.budgeted && isLive(n.vm) && !approved(p.state, d.approvalID) {
		d.wait(setRemovedHold(n.setName).until(d.approvalID))
	}
	return d, true
}

// beingDeleted lets a delete that has begun run its course. For a voter, etcd comes first.
func (p *nodePlan) beingDeleted(n *node) (decision, bool) {
	if n.state != NodeDeleting || n.set.Voter {
		return decision{}, false
	}
	return decision{verb: n.verbToRenew()}, true
}

func (p *nodePlan) surplus(n *node) (decision, bool) {
	if n.surplus == "" {
		return decision{}, false
	}
	return p.deletion(n, n.surplus), true
}

// deletion is the decision to delete a node that the plan has no room for.
func (p *nodePlan) deletion(n *node, reason string) decision {
	d := decision{verb: Delete, reason: reason}
	if n.vm != nil && n.state != NodeDeleting {
		d.budgeted, d.approvalID = true, approvalOf("delete", n.vm, nil)
	}
	if p.inEtcd(n) {
		d.voter = voterChange{providers.RemoveVoter, rankShrink}
		if n.down() {
			d.voter.rank = rankDead
		}
		d.wait(p.membershipHold(p.loneVoter()))
		d.wait(readinessHold(n.set))
	}
	if n.takesDownVM(d) {
		d.wait(p.deleteHold(n))
	}
	return d
}

// deleteHold returns why a node's VM may not be deleted now.
func (p *nodePlan) deleteHold(n *node) *Hold {
	if why := p.keepVMHold(n); why != nil {
		return why
	}
	if n.state == NodeUnknown && !n.request.force {
		return hold(HoldUnhealthy, "its state is unknown, so it is left alone; to remove it all the same, name it in force")
	}
	return windowHold(p.cluster, p.view)
}
