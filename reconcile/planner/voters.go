package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The record lists the voters. Until one of them has started, the list simply follows the plan.
// From then on it changes by one voter at a time. This file finds the changes that the plan
// calls for and picks the next, and voterchange.go carries it through.

// An etcdChange is one that a decision calls for, and that has not begun. For a replacement it belongs to the
// old node, although it may begin by adding another.
type etcdChange struct {
	op   providers.VoterOp
	rank int
}

// The order of the changes: finish with one that planctl has stopped, remove the dead, grow
// before shrinking, and roll last.
const (
	rankStopped = iota
	rankDead
	rankGrow
	rankShrink
	rankRoll
)

func (p *nodePlan) isVoter(n *node) bool { return slices.Contains(p.state.Voters, n.name) }

// votes reports whether a node is a voter, or is becoming one.
func (p *nodePlan) votes(n *node) bool {
	change := p.state.VoterChange
	return p.isVoter(n) || change != nil && change.Node == n.name
}

// inEtcd reports whether a node is a voter that cannot go without a change to etcd.
func (p *nodePlan) inEtcd(n *node) bool { return !p.firstCreation && p.isVoter(n) }

func (p *nodePlan) votingSets() []*schema.NodeSet {
	return slices.DeleteFunc(slices.Clone(p.cluster.Sets), func(set *schema.NodeSet) bool { return !set.Voter })
}

func (p *nodePlan) planVoters() {
	if p.hold != nil {
		return
	}
	p.noteVoters()
	p.firstCreation = len(p.state.NeverStarted) == len(p.state.Voters) && p.state.VoterChange == nil
	if p.firstCreation {
		p.planFirstVoters()
		return
	}
	for _, name := range p.state.Voters {
		p.voterNode(name)
	}
	p.noteQuorum()
	changing := p.resumeVoterChange()

	others := func(n *node) bool { return p.isVoter(n) && !p.undergoes(n, providers.RemoveVoter) }
	line := filter(p.nodes, func(n *node) bool { return n.set == nil && others(n) })
	for _, set := range p.votingSets() {
		nodes := filter(p.nodesOf(set.Name), others)
		p.markSurplusVoters(set, nodes)
		line = append(line, nodes...)
	}
	p.decide(line)
	line = append(line, p.addVoters()...)
	if changing != nil && !slices.Contains(line, changing) {
		// It comes last, as whether a node goes on joining depends on what becomes of the others.
		p.decide([]*node{changing})
	}
	p.paceVoters(line, changing)
	p.clearLearners()
}

// noteVoters brings the record's lists up to date with the VMs. A VM in a voting set is taken to
// vote, whatever the record says.
func (p *nodePlan) noteVoters() {
	for _, n := range p.nodes {
		if n.set != nil && n.set.Voter && !p.votes(n) && n.state != NodeDeleting {
			p.state.Voters = with(p.state.Voters, n.name)
		}
		if n.vm != nil && isLive(n.vm) && n.vm.Phase != providers.Building {
			p.state.NeverStarted = without(p.state.NeverStarted, n.name)
		}
	}
	switch {
	case p.initializes() && !p.state.Formed:
		p.state.NeverStarted = p.state.Voters
	case p.cluster.Kubeadm != nil:
		p.state.NeverStarted = nil
	}
}

// planFirstVoters plans the first creation, in which all voters start together, or one runs kubeadm init.
func (p *nodePlan) planFirstVoters() {
	p.decide(filter(p.nodes, func(n *node) bool { return n.set == nil && p.votes(n) }))
	for _, set := range p.votingSets() {
		nodes := p.nodesOf(set.Name)
		p.markSurplusVoters(set, nodes)
		p.decide(nodes)
		for _, name := range p.newNames(set, p.desired(set)-count(nodes, func(n *node) bool { return n.verb != Delete })) {
			p.add(set, name, "first creation")
		}
	}
	first := filter(p.nodes, func(n *node) bool { return p.votes(n) || n.set != nil && n.set.Voter })
	if p.cluster.Kubeadm != nil {
		first = p.leaveInitToOne(first)
	}
	var voters []string
	for _, n := range first {
		voters = with(voters, n.name)
	}
	p.state.Voters, p.state.NeverStarted = voters, voters
}

// voterNode returns the node of a voter that the record names, and enters it if it has no VM.
func (p *nodePlan) voterNode(name string) *node {
	if n := p.byName[name]; n != nil {
		return n
	}
	setName := strings.TrimPrefix(name[:max(strings.LastIndexByte(name, '-'), 0)], p.cluster.Name+"-")
	n := p.add(p.cluster.Set(setName), name, "first creation")
	n.setName = setName
	return n
}

// stayingVoters counts the voters of a set that are not to be removed, unless by a rollout.
func (p *nodePlan) stayingVoters(set *schema.NodeSet) int {
	return count(p.nodesOf(set.Name), func(n *node) bool {
		dropped := n.etcdChange.op == providers.RemoveVoter && n.etcdChange.rank != rankRoll
		return p.isVoter(n) && !dropped && !p.undergoes(n, providers.RemoveVoter)
	})
}

// addVoters enters the nodes that the voting sets lack, but for one that is joining already.
func (p *nodePlan) addVoters() (added []*node) {
	for _, set := range p.votingSets() {
		staying := p.stayingVoters(set)
		joining := count(p.nodesOf(set.Name), func(n *node) bool { return p.undergoes(n, providers.AddVoter) })
		for _, name := range p.newNames(set, p.desired(set)-staying-joining) {
			n := p.add(set, name, fmt.Sprintf("%s has %d of %d voters", set.Name, staying, p.desired(set)))
			n.etcdChange = etcdChange{providers.AddVoter, rankGrow}
			n.addHold(p.membershipHold(p.loneVoter() && !p.growsFromOne()))
			if p.cluster.Kubeadm != nil && !p.state.Formed {
				n.addHold(afterFirstCtlplane())
			}
			n.addHold(readinessHold(set))
			n.addHold(p.supersededHold())
			added = append(added, n)
		}
	}
	return added
}

// paceVoters goes on with the change under way, or begins the next one. The others wait.
func (p *nodePlan) paceVoters(line []*node, changing *node) {
	busy := changing != nil
	if busy && p.undergoes(changing, providers.AddVoter) && changing.deletes() {
		// Its joining is cancelled.
		p.state.VoterChange = &providers.VoterChange{Op: providers.RemoveVoter, Node: changing.name}
	}
	if busy {
		p.advance(changing)
	}
	line = filter(line, func(n *node) bool { return n.etcdChange.op != "" })
	rank := func(n *node) int {
		if n.ownStop() {
			return rankStopped
		}
		return n.etcdChange.rank
	}
	slices.SortStableFunc(line, func(a, b *node) int { return rank(a) - rank(b) })
	for _, n := range line {
		switch {
		case n.hold != nil:
		case busy && n != changing:
			n.addHold(hold(HoldTurn, "voters change one at a time"))
		default:
			// The removal of a voter that is being resized takes the place of that change.
			busy = p.beginVoterChange(n) || busy
		}
	}
	if !busy && len(line) > 0 && line[0].hold != nil && !p.awaitsUpgrade() && p.state.Formed {
		p.backupHold(BeforeVoterChange, "", line[0].hold) // The diff has it before it is due.
	}
}

// with and without change a sorted list of names, and leave the original as it is.
func with(names []string, name string) []string {
	i, found := slices.BinarySearch(names, name)
	if found {
		return names
	}
	return slices.Insert(slices.Clone(names), i, name)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}
