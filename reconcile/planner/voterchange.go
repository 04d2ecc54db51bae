package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

// phases are those of a voter's replacement: a new node is added, and then the old one is removed.
// Growing is the first half alone, and shrinking the second. The record holds only the operation and
// its node. The phase is the first of that operation whose condition is observed, so a kill loses nothing.
//
//   - A change begins in beginVoterChange, when all other voters are ready.
//   - It ends in resumeVoterChange: an addition when its node votes and is ready, and a removal when its VM is gone.
//   - An addition turns into a removal when the rule joiningEtcd cancels it.
//   - A removal is decided anew at each pass while its node still votes, so that a reverted plan cancels it.
//   - A resize and a reboot have no phases, as they change no member.
var phases = []struct {
	op   providers.VoterOp
	when func(membership) bool
	// act adds the phase's actions. It is nil where the diff makes them from the node's decision.
	act func(*nodePlan, *node)
}{
	{providers.AddVoter, membership.unknown, (*nodePlan).reportJoinHeld},       // etcd does not answer: hold
	{providers.AddVoter, membership.vmNotRunning, nil},                         // 1. create the VM
	{providers.AddVoter, membership.joinsByItself, (*nodePlan).awaitPromotion}, // 2 to 4, where the cluster or the node does them
	{providers.AddVoter, membership.absent, (*nodePlan).addLearner},            // 2. add it as a learner
	{providers.AddVoter, membership.unhealthy, (*nodePlan).awaitCatchUp},       // 3. wait until it has caught up
	{providers.AddVoter, membership.learner, (*nodePlan).promote},              // 4. promote it
	{providers.AddVoter, membership.present, nil},                              // 5. wait until the node is ready

	// A node leaves the balancers as its removal begins, and is drained before any of the steps 6 to 8.
	{providers.RemoveVoter, membership.unknown, nil},                      // etcd does not answer: hold
	{providers.RemoveVoter, membership.wouldRejoin, (*nodePlan).stopVM},   // 6. move the leadership, and stop the VM
	{providers.RemoveVoter, membership.stopping, (*nodePlan).awaitStop},   // 7. wait until it is off
	{providers.RemoveVoter, membership.addedAgain, nil},                   // go on with 9
	{providers.RemoveVoter, membership.present, (*nodePlan).removeMember}, // 8. remove the member
	{providers.RemoveVoter, membership.vmExists, nil},                     // 9. delete the VM
	{providers.RemoveVoter, membership.absent, (*nodePlan).awaitRecord},   // 10. drop it from the record
}

// A membership is how one node stands in etcd.
type membership struct {
	view   *View
	node   *node
	etcd   *Etcd
	member Member
	found  bool
}

func (p *nodePlan) membershipOf(n *node) membership {
	member, found := p.view.Guest.Etcd.member(n.name)
	return membership{view: &p.view, node: n, etcd: p.view.Guest.Etcd, member: member, found: found}
}

func (m membership) unknown() bool { return !m.etcd.known() }
func (m membership) vmNotRunning() bool {
	return m.node.vm == nil || m.node.vm.Phase != providers.Ready
}
func (m membership) vmExists() bool { return m.node.state != NodeAbsent }
func (m membership) joinsByItself() bool {
	return (m.etcd.SelfManaged || m.etcd.NodesJoin) && (!m.found || m.member.Learner)
}
func (m membership) present() bool   { return m.found }
func (m membership) absent() bool    { return !m.found }
func (m membership) unhealthy() bool { return !m.member.Healthy }
func (m membership) learner() bool   { return m.member.Learner }

// undergoes reports whether the change under way is this operation on this node.
func (p *nodePlan) undergoes(n *node, op providers.VoterOp) bool {
	return p.state.VoterChange.Is(op, n.name)
}

// beginVoterChange begins a node's change if all other voters are ready, and reports whether the later ones must wait.
func (p *nodePlan) beginVoterChange(n *node) bool {
	op, target := n.etcdChange.op, n
	if op == providers.AddVoter {
		target = nil
	}
	if p.installing() && !p.state.BootstrapEnded {
		n.addHold(hold(HoldTurn, "voters change only once bootstrap has ended"))
		return false
	}
	if p.settling() {
		n.addHold(hold(HoldTurn, "waits until etcd has settled"))
		p.addMemberAction(Wait, n, p.view.Guest.Etcd.Settling, nil)
		return true
	}
	if why := p.quorumHold(target); why != nil {
		n.addHold(why)
		return false
	}
	if why := p.restartsHold(n); why != nil {
		n.addHold(why)
		return false
	}
	if waits, busy := p.prepareVoterChange(n); waits {
		return busy
	}
	if op == providers.AddVoter && n.verb == Replace {
		n.addHold(hold(HoldTurn, "it goes when its successor has joined etcd"))
		n = p.add(n.set, p.newNames(n.set, 1)[0], "takes over from "+n.name)
	}
	if op == providers.RemoveVoter && n.vm != nil {
		p.removal = &openRemoval{vm: n.vm, site: n.site, before: p.state.VoterChange}
	}
	p.state.VoterChange = &providers.VoterChange{Op: op, Node: n.name}
	p.advance(n)
	return true
}

// prepareVoterChange holds a node's change until the cluster has the settings for its successor, and a backup.
// busy is whether the later ones must wait too.
func (p *nodePlan) prepareVoterChange(n *node) (waits, busy bool) {
	if p.view.State().VoterChange.Is(n.etcdChange.op, n.name) {
		return false, false // It has begun, and is only decided anew.
	}
	replaces := n.etcdChange.rank == rankRoll && n.verb == Replace
	if !p.configured() && (replaces || n.etcdChange.op == providers.AddVoter) {
		busy = replaces && p.awaitsUpgrade() && p.beginUpgrade()
		n.addHold(hold(HoldTurn, "waits until the cluster has its new settings"))
		return true, busy
	}
	why := p.backupHold(BeforeVoterChange, n.name, nil)
	n.addHold(why)
	return why != nil, true
}

// advance adds the actions of the phase that the node of the change under way is in.
func (p *nodePlan) advance(n *node) {
	n.leaving = p.undergoes(n, providers.RemoveVoter)
	m := p.membershipOf(n)
	for _, phase := range phases {
		if phase.op != p.state.VoterChange.Op || !phase.when(m) {
			continue
		}
		if phase.act != nil {
			phase.act(p, n)
		}
		return
	}
}

// resumeVoterChange returns the node of the record's change if that has to go on. It clears one
// that is done, and one that has changed nothing yet, which the rules then decide anew.
func (p *nodePlan) resumeVoterChange() *node {
	change := p.state.VoterChange
	if change == nil {
		return nil
	}
	n := p.voterNode(change.Node)
	m := p.membershipOf(n)
	switch {
	case change.Op == providers.ResizeVoter:
		if n.resizing() {
			n.changes = nil // They are shown again if they outlast the resize.
			return n
		}
	case change.Op == providers.RebootVoter:
		if n.request.isDue(providers.RebootNode) {
			return n
		}
	case m.unknown():
		return n
	case m.present() && !m.learner() && !m.unhealthy() && n.ready():
		// That includes one that was promoted just as its joining was cancelled.
		p.state.Voters = with(p.state.Voters, n.name)
	case change.Op == providers.AddVoter:
		return n
	case m.present() && p.isVoter(n):
		// It still votes.
	case m.absent() && !m.vmExists():
		p.forgetVoter(n)
	default:
		return n
	}
	p.state.VoterChange = nil
	return nil
}

// resizing reports whether a node's resize has begun, and it is not ready again.
func (n *node) resizing() bool {
	if n.ready() || n.vm == nil || n.state == NodeDeleting {
		return false
	}
	notBegun := n.outdated() && n.vm.Phase == providers.Ready && n.vm.Unfinished == ""
	return !notBegun
}

func (p *nodePlan) forgetVoter(n *node) {
	p.state.Voters, p.state.NeverStarted = without(p.state.Voters, n.name), without(p.state.NeverStarted, n.name)
	p.nodes = slices.DeleteFunc(p.nodes, func(other *node) bool { return other == n })
	delete(p.byName, n.name)
}

func (p *nodePlan) reportJoinHeld(n *node) { p.addMemberAction(Create, n, n.reason, n.hold) }

func (p *nodePlan) awaitPromotion(n *node) {
	limit := n.readyTimeout()
	if n.ready() && p.view.Guest.Etcd.SelfManaged {
		limit = max(limit, clusterLimit)
	}
	p.await(n, providers.Key{Kind: KindMember, Name: n.name}, limit, "the cluster has not made it a voter")
}

// addLearner notes the time where the node's age would soon make it seem stuck.
func (p *nodePlan) addLearner(n *node) {
	why, half := p.quorumHold(n), n.set.Ready.Timeout/2
	change := *p.state.VoterChange
	if why == nil && p.view.older(n.vm, half) && p.view.Now.Sub(change.Learning) > half {
		change.Learning = p.view.Now.UTC().Truncate(time.Second)
		p.state.VoterChange = &change
	}
	p.addMemberAction(Create, n, "joins etcd as a learner", why)
}

func (p *nodePlan) awaitCatchUp(n *node) {
	p.await(n, providers.Key{Kind: KindMember, Name: n.name}, n.set.Ready.Timeout, "it has not caught up with etcd")
}

func (p *nodePlan) promote(n *node) {
	p.addMemberAction(Update, n, "has caught up, and becomes a voter", p.quorumHold(n))
}

func (p *nodePlan) addMemberAction(verb Verb, n *node, reason string, why *Hold) {
	p.actions = append(p.actions, Action{
		Verb: verb, Key: providers.Key{Kind: KindMember, Name: n.name},
		Site: n.site, Node: n.name, Reason: reason, Hold: why, Object: n.vm, InGuest: true,
	})
}
