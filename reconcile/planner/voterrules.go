package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// leavingEtcd is the rule for the node of a removal that cannot be cancelled: etcd is without it,
// or may be, or has it only as a learner.
func (p *nodePlan) leavingEtcd(n *node) (decision, bool) {
	switch {
	case !p.undergoes(n, providers.RemoveVoter):
		return decision{}, false
	case !p.view.Guest.Etcd.known():
		return decision{verb: Delete, reason: "it is leaving etcd", hold: p.quorumHold(n)}, true
	case p.membershipOf(n).present():
		return decision{verb: n.verbToRenew(), reason: "it is leaving etcd"}, true
	}
	return decision{verb: n.verbToRenew(), reason: "it has left etcd"}, true
}

// joiningEtcd is the rule for the node that is being added to etcd. It is deleted after all if the
// plan no longer calls for it, or if a dead voter has to go first.
func (p *nodePlan) joiningEtcd(n *node) (decision, bool) {
	switch {
	case !p.undergoes(n, providers.AddVoter):
		return decision{}, false
	case !p.view.Guest.Etcd.known():
		return decision{reason: "it is joining etcd", hold: p.quorumHold(n)}, true
	case p.runsUnlisted(n):
		return unlisted(), true
	case p.entersEtcd(n):
		return decision{reason: "joins etcd"}, true
	}
	const cancelled = "its joining is cancelled"
	if !p.wantsNewVoter(n.set) {
		return decision{verb: Delete, reason: cancelled}, true
	}
	_, isMember := p.view.Guest.Etcd.member(n.name)
	lost := isMember && n.gone()
	// Each would wait for the other. The new VM cannot stay either, as it was told of the dead one as a peer.
	givesWay := slices.ContainsFunc(p.nodes, func(other *node) bool {
		dead := other.etcdChange.rank == rankDead || other.down() && other.request.isDue(providers.ReplaceNode)
		return other.etcdChange.op == providers.RemoveVoter && dead && other.hold == nil && p.quorumHold(other) == nil
	})
	if lost || givesWay || n.request.retire || n.outdated() {
		return decision{verb: n.verbToRenew(), reason: cancelled}, true
	}
	return decision{reason: "joins etcd"}, true
}

// wantsNewVoter reports whether a set, which may be nil, is short of a voter or has one to replace.
func (p *nodePlan) wantsNewVoter(set *schema.NodeSet) bool {
	if set == nil || !set.Voter {
		return false
	}
	adds := func(n *node) bool { return n.etcdChange.op == providers.AddVoter }
	return p.stayingVoters(set) < p.desired(set) || slices.ContainsFunc(p.nodesOf(set.Name), adds)
}

// firstVoter is the rule that leaves the voters as they are until one of them has started.
func (p *nodePlan) firstVoter(n *node) (decision, bool) {
	return n.decision, p.firstCreation && n.set.Voter
}

// unlistedVoter is the rule that holds a voter whose member works although the site lists no VM.
func (p *nodePlan) unlistedVoter(n *node) (decision, bool) {
	if !p.runsUnlisted(n) {
		return decision{}, false
	}
	return unlisted(), true
}

func (p *nodePlan) runsUnlisted(n *node) bool {
	member, _ := p.view.Guest.Etcd.member(n.name)
	return n.vm == nil && member.Healthy
}

func unlisted() decision {
	why := hold(HoldMembership, "its etcd member answers, so the VM runs: wait until the site lists it, or stop it to have it replaced")
	return decision{reason: "its VM is not listed", hold: why}
}

// vanishedVoter is the rule that keeps a new, empty VM from taking the place of a member that etcd still has.
func (p *nodePlan) vanishedVoter(n *node) (decision, bool) {
	if !p.inEtcd(n) || !n.gone() || slices.Contains(p.state.NeverStarted, n.name) {
		return decision{}, false
	}
	const reason = "its VM has vanished"
	if p.view.Guest.Etcd != nil && len(p.state.Voters) > 1 {
		d := p.deletion(n, reason)
		d.verb = n.verbToRenew()
		return d, true
	}
	if n.vm != nil {
		return decision{}, true // It is judged once the delete has ended.
	}
	d := decision{reason: reason, approvalID: approvalNamed("recreate", n.name)}
	switch {
	case len(p.state.Voters) == 1:
		d.hold = hold(HoldQuorum, "the only voter is gone, and etcd's data with it: restore a backup, or tear the cluster down and build it again; %s", schema.RecoveryGuide)
	case approved(p.state, d.approvalID):
		p.state.NeverStarted = with(p.state.NeverStarted, n.name)
	default:
		d.hold = hold(HoldMembership, "etcd may still count it as a member: remove that member by hand, then approve").until(d.approvalID)
	}
	return d, true
}

// voterOpFor returns the change with which a voter's update begins. The new node is added first,
// unless it needs the old one's name or the old one is down.
func voterOpFor(n *node, verb Verb) providers.VoterOp {
	switch {
	case verb == Update:
		return providers.ResizeVoter
	case n.keepsName() || n.down():
		return providers.RemoveVoter
	}
	return providers.AddVoter
}
