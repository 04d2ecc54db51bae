package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
)

// These are the phases of voterchange.go that take a node out of etcd. Its VM is deleted only
// once etcd is seen to be without its vote.

// wouldRejoin reports whether the VM has to be off before its member goes. A cluster that manages
// its own members adds any node that runs and has none. But one of two voters cannot be spared,
// and a VM that shows no sign of life may be on a dead host, which stops nothing.
func (m membership) wouldRejoin() bool {
	alive := m.member.Healthy || m.node.ready() || m.node.ownStop()
	return m.etcd.SelfManaged && m.found && !m.vmNotRunning() && alive && m.othersAreMajority()
}

// addedAgain reports whether the cluster has given the node a learner that will not start. It would
// add another for as long as the Node is there, so the VM goes first and clearLearners follows.
func (m membership) addedAgain() bool {
	return m.etcd.SelfManaged && m.learner() && m.unhealthy() && m.vmExists() && (m.vmNotRunning() || m.othersAreMajority())
}

// othersAreMajority reports whether etcd would keep its quorum if the node went down as a voter.
func (m membership) othersAreMajority() bool {
	others := 0
	for _, other := range m.etcd.Members {
		if !other.Learner && other.Node != m.node.name {
			others++
		}
	}
	return others >= 2
}

func (m membership) stopping() bool { return m.found && m.node.stopping(m.view) }

// stopVM has the guest look at etcd once more just before the stop, whoever leads.
func (p *nodePlan) stopVM(n *node) {
	p.afterDrain(n,
		Action{Verb: Update, Key: providers.Key{Kind: KindLeadership, Name: n.name}, InGuest: true, Reason: "see that another voter leads etcd"},
		Action{Verb: Update, Key: powerKey(n.name), Power: PowerOff, Reason: "stop it, or the cluster would add it to etcd again"})
}

func (p *nodePlan) awaitStop(n *node) {
	p.afterDrain(n, Action{Verb: Wait, Key: powerKey(n.name), Reason: n.vm.Detail})
}

func (p *nodePlan) removeMember(n *node) {
	p.afterDrain(n, Action{Verb: Delete, Key: providers.Key{Kind: KindMember, Name: n.name}, InGuest: true,
		Reason: "leaves etcd before its VM goes"})
}

// afterDrain adds steps of a node's removal, once the node is drained and etcd can spare it.
func (p *nodePlan) afterDrain(n *node, steps ...Action) {
	if !p.membershipOf(n).learner() {
		n.addHold(p.quorumHold(n))
	}
	if n.hold == nil {
		n.addHold(p.drain(n))
	}
	if n.hold != nil {
		return
	}
	for _, step := range steps {
		step.Site, step.Node, step.Object, step.afterTraffic = n.site, n.name, n.vm, true
		p.actions = append(p.actions, step)
	}
	n.addHold(hold(HoldTurn, "it goes when it has left etcd"))
}

// An openRemoval is that of a voter that etcd still has, and so can be called off.
type openRemoval struct {
	vm   *providers.Object
	site string
	// before is the change that was under way until then, if any.
	before *providers.VoterChange
}

// callOffRemoval keeps a removal that the guard holds out of the record, where it would pass for
// one under way, and gives the voter its VM back.
func (g *guarded) callOffRemoval() {
	if g.removal == nil {
		return
	}
	vm := g.removal.vm
	held := slices.ContainsFunc(g.actions, func(a Action) bool {
		return a.Key == vm.Key && a.Destroys() && (a.NeedsPerson() || g.faulty && a.Verb == Replace)
	})
	if !held {
		return
	}
	g.state.VoterChange = g.removal.before
	if vm.OwnStop && vm.Phase != providers.Building {
		g.actions = append(g.actions, startAction(vm, g.removal.site, "its removal is held"))
	}
}

// awaitRecord keeps a sync going when nothing is left to write but the record, which the next pass does.
func (p *nodePlan) awaitRecord(n *node) { p.addMemberAction(Wait, n, "it has left etcd", nil) }

// clearLearners removes those that a cluster has added for machines that are gone. It adds no
// member while it has one that does not start.
func (p *nodePlan) clearLearners() {
	etcd := p.view.Guest.Etcd
	if !etcd.known() {
		return
	}
	for _, member := range etcd.Members {
		n := p.byName[member.Node]
		if member.Stray && (n == nil || n.vm == nil && !n.leaving) {
			p.actions = append(p.actions, Action{
				Verb: Delete, Key: providers.Key{Kind: KindMember, Name: member.Node}, Site: p.cluster.Site, Node: member.Node, InGuest: true,
				Reason: "it is a learner whose machine is gone, and keeps any other from joining",
			})
		}
	}
}
