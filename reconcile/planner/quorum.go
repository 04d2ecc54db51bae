package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// noteQuorum records that quorum has formed, and tells when it is lost.
func (p *nodePlan) noteQuorum() {
	voters := filter(p.nodes, p.isVoter)
	if count(voters, (*node).ready) > len(voters)/2 {
		p.state.Formed = true
	}
	down := count(voters, (*node).down)
	if p.state.Formed && down >= (len(voters)+1)/2 && p.state.VoterChange == nil {
		p.notes = append(p.notes, fmt.Sprintf("quorum is lost, with %d of %d voters down: bring them back, "+
			"or restore etcd from a backup; %s", down, len(voters), schema.RecoveryGuide))
	}
}

// quorumHold returns why a voter may not change now: every other one has to be proven
// ready. With a nil target, all have to be.
func (p *nodePlan) quorumHold(target *node) *Hold {
	for _, n := range p.nodes {
		if n != target && p.isVoter(n) && !n.ready() {
			return hold(HoldQuorum, "voter %s is %s, and voters change only while all the others are ready", n.name, n.state)
		}
	}
	etcd := p.view.Guest.Etcd
	switch {
	case etcd == nil && p.state.VoterChange != nil && p.state.VoterChange.Op != providers.RebootVoter:
		return p.membershipHold(false)
	case etcd == nil:
		return nil
	case etcd.Err != nil:
		return hold(HoldQuorum, "etcd's members are unknown: %v", etcd.Err)
	}
	for _, member := range etcd.Members {
		if !member.Healthy && !member.Learner && (target == nil || member.Node != target.name) {
			return hold(HoldQuorum, "etcd member %s is unhealthy, and voters change only while all the others are ready", member.Node)
		}
	}
	for _, name := range p.state.Voters {
		if member, found := etcd.member(name); (!found || member.Learner) && (target == nil || name != target.name) {
			if n := p.byName[name]; n != nil && n.request.retire {
				return hold(HoldQuorum, "%s does not vote in etcd, and has to go first", name)
			}
			return hold(HoldQuorum, "%s does not vote in etcd: bring it back, or retire it", name)
		}
	}
	return nil
}

// settling reports whether the next step waits for etcd. A cluster that is short of a
// voter may never settle, so its repair does not wait.
func (p *nodePlan) settling() bool {
	etcd := p.view.Guest.Etcd
	ready := count(filter(p.nodes, p.isVoter), (*node).ready)
	return etcd != nil && etcd.Settling != "" && ready == len(p.state.Voters) && ready >= 3
}

// loneVoter reports whether the cluster has one voter and is to have one.
func (p *nodePlan) loneVoter() bool {
	wanted := 0
	for _, set := range p.cluster.Sets {
		if set.Voter {
			wanted += p.desired(set)
		}
	}
	return wanted == 1 && len(p.state.Voters) == 1
}

// growsFromOne reports whether a lone voter can be given a successor. That takes an endpoint which
// outlasts it, and its VM at work.
func (p *nodePlan) growsFromOne() bool {
	return p.cluster.Kubeadm != nil && !slices.ContainsFunc(p.nodes, func(n *node) bool { return p.isVoter(n) && n.gone() })
}

// removalHold returns why a voter may not be the next to leave etcd.
func (p *nodePlan) removalHold() *Hold {
	if p.loneVoter() && p.growsFromOne() {
		return hold(HoldTurn, "it goes when its successor has joined etcd")
	}
	return p.membershipHold(p.loneVoter())
}

// membershipHold returns why etcd's members cannot change, for a replacement or otherwise.
func (p *nodePlan) membershipHold(replaces bool) *Hold {
	switch {
	case replaces && p.loneVoter() && p.growsFromOne():
		return hold(HoldQuorum, "a lone voter is replaced only while it works, by a node of another name: bring it back, or grow the cluster to three first")
	case replaces && p.loneVoter():
		return hold(HoldQuorum, `a lone voter is never replaced: undo the change, set update: "onCreate", or build a new cluster`)
	case p.view.Guest.Etcd == nil:
		return hold(HoldMembership, "planctl has no way to change the members of this cluster's etcd: "+
			"undo the change, or build a new cluster")
	}
	return nil
}
