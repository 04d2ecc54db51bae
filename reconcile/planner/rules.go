package planner

import (
	"cmp"

	"github.com/planctl/planctl/providers"
)

// rules say what becomes of a node that exists, or that the record names. The first that applies
// decides, so their order is the policy. A node that is missing needs no rule: it is added and created.
var rules = []rule{
	(*nodePlan).teardown,      // the cluster is to go: delete
	(*nodePlan).bootstrapNode, // it stays until bootstrap ends, whatever the later rules would say
	(*nodePlan).leavingEtcd,   // etcd is to be without it: delete
	(*nodePlan).joiningEtcd,   // it is being added to etcd: go on, or cancel
	(*nodePlan).setRemoved,    // its set has left the plan: delete. From here on a node has a set
	(*nodePlan).requested,     // a person has retired it, or the autoscaler removes it: delete
	(*nodePlan).beingDeleted,  // its delete has begun: wait for the end
	(*nodePlan).surplus,       // it is beyond its set's count, as scaledown.go picks them: delete
	(*nodePlan).unjoined,      // its kubeadm has failed, or still runs init, and the plan has changed: replace
	(*nodePlan).firstVoter,    // no voter has started yet: stay
	(*nodePlan).unlistedVoter, // it has no VM, yet answers in etcd: hold
	(*nodePlan).vanishedVoter, // its VM is gone: remove it from etcd
	(*nodePlan).repair,        // it has long been unhealthy, and no rollout is about to replace it: replace
	(*nodePlan).rollout,       // it differs from its set's machine, or a person wants it replaced: replace or resize
}

// A rule returns a node's decision, and whether it applies to that node. It may note in the
// state what the decision rests on, such as an attempt at repair.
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
	// etcdChange is the change to etcd that has to begin for it, if any.
	etcdChange etcdChange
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

// addHold makes a decision wait, unless it has a hold that matters more to a person. why may be nil.
func (d *decision) addHold(why *Hold) { d.hold = stricter(d.hold, why) }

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
		d.addHold(setRemovedHold(n.setName).until(d.approvalID))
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
		d.budgeted, d.approvalID = true, approvalOf("delete", n.vm, nil).foreseeable(nil, deleteKind, n.setName)
	}
	if p.inEtcd(n) {
		d.etcdChange = etcdChange{providers.RemoveVoter, rankShrink}
		if n.down() {
			d.etcdChange.rank = rankDead
		}
		d.addHold(p.removalHold())
		d.addHold(readinessHold(n.set))
	}
	if n.takesDownVM(d) {
		d.addHold(p.deleteHold(n))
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
	if n.request.retire && (n.down() || n.state == NodeUnknown) {
		return nil // It serves nobody, so its delete disrupts nothing.
	}
	if n.request.isDue(providers.ReplaceNode) || n.request.standsIn {
		return p.openShiftHold(n)
	}
	return cmp.Or(windowHold(p.cluster, p.view), p.openShiftHold(n))
}
