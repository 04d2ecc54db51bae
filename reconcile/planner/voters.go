package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The roster is the record's list of voters. Until one of them has come up it simply
// follows the plan. From then on it changes by one operation at a time, each stored in
// the record first. This file finds the operations that the plan calls for, and
// voterchange.go carries one through.

// A voterStep is one operation that the plan calls for.
type voterStep struct {
	op providers.VoterOp
	// node is the one that shows the step in the diff. For a replacement that is the old
	// node, although the operation adds another.
	node *node
	rank int
}

// The order of the steps: fix first, grow before shrinking, and roll last.
const (
	rankDead = iota
	rankGrow
	rankShrink
	rankRoll
)

// votes reports whether a node is on the roster, or joining it.
func (c *nodePlan) votes(n *node) bool {
	change := c.state.VoterChange
	return slices.Contains(c.state.Voters, n.name) || change != nil && change.Node == n.name
}

func (c *nodePlan) neverStarted(n *node) bool { return slices.Contains(c.state.NeverStarted, n.name) }

func (c *nodePlan) planVoters() {
	if c.hold != nil {
		return
	}
	c.callRoll()
	if len(c.state.NeverStarted) == len(c.state.Voters) && c.state.VoterChange == nil {
		c.foundVoters()
		return
	}
	for _, name := range c.state.Voters {
		c.enterVoter(name)
	}
	voters := filter(c.nodes, c.isVoter)
	if count(voters, (*node).ready) > len(voters)/2 {
		c.state.Formed = true
	}
	if down := count(voters, (*node).down); c.state.Formed && down >= (len(voters)+1)/2 && c.state.VoterChange == nil {
		c.notes = append(c.notes, fmt.Sprintf("quorum is lost, with %d of %d voters down: bring them back, "+
			"or restore etcd from a backup", down, len(voters)))
	}
	c.changeVoters()
}

func (c *nodePlan) isVoter(n *node) bool { return slices.Contains(c.state.Voters, n.name) }

// down reports whether a node is known not to work.
func (n *node) down() bool { return !n.ready() && n.state != NodeUnknown && n.state != NodeBuilding }

// callRoll brings the roster up to date with the VMs. A VM in a voting set is taken to
// vote, whatever the record says.
func (c *nodePlan) callRoll() {
	for _, n := range c.nodes {
		if n.set != nil && n.set.Voter && !c.votes(n) && n.state != NodeDeleting {
			c.state.Voters = with(c.state.Voters, n.name)
		}
		if isLive(n.vm) && n.vm.Phase != providers.Building {
			c.state.NeverStarted = without(c.state.NeverStarted, n.name)
		}
	}
}

// foundVoters plans the first creation, in which all voters start together.
func (c *nodePlan) foundVoters() {
	for _, n := range c.nodes {
		if n.set == nil && c.votes(n) {
			c.dismiss(n, "the plan has no set "+n.setName)
		}
	}
	for _, set := range c.cluster.Sets {
		if !set.Voter {
			continue
		}
		members := c.members(set.Name)
		leavingOrder(members, false)
		for i, n := range members {
			if n.retired() || len(members)-i > set.Replicas {
				c.dismiss(n, fmt.Sprintf("%s is to have %d", set.Name, set.Replicas))
			}
		}
		staying := count(members, func(n *node) bool { return n.verb == "" })
		for _, name := range c.newNames(set, set.Replicas-staying) {
			c.add(set, name, "first creation")
		}
	}
	var voters []string
	for _, n := range c.nodes {
		if c.votes(n) || n.set != nil && n.set.Voter {
			voters = with(voters, n.name)
		}
	}
	c.state.Voters, c.state.NeverStarted = voters, voters
}

// enterVoter returns the node of a voter that the record names, whether or not it has a VM.
func (c *nodePlan) enterVoter(name string) *node {
	if n := c.byName[name]; n != nil {
		return n
	}
	setName := strings.TrimPrefix(name[:max(strings.LastIndexByte(name, '-'), 0)], c.cluster.Name+"-")
	n := c.add(c.cluster.Set(setName), name, "first creation")
	n.setName = setName
	return n
}

// voterSteps gives each voter that has to change its fate, and returns the steps in order.
// joining is the node that is being added, if any.
func (c *nodePlan) voterSteps(joining *node) []voterStep {
	var steps []voterStep
	for _, n := range c.nodes {
		if n.set == nil && c.isVoter(n) && n.verb == "" {
			steps = append(steps, c.dropVoter(n, "the plan has no set "+n.setName))
		}
	}
	for _, set := range c.cluster.Sets {
		if set.Voter {
			steps = append(steps, c.setSteps(set, joining)...)
		}
	}
	slices.SortStableFunc(steps, func(a, b voterStep) int { return a.rank - b.rank })
	return steps
}

func (c *nodePlan) setSteps(set *schema.NodeSet, joining *node) []voterStep {
	members := filter(c.members(set.Name), func(n *node) bool { return c.isVoter(n) && n.verb == "" })
	leavingOrder(members, true)
	var steps []voterStep
	staying := len(members)
	for _, n := range members {
		vanished := (n.state == NodeAbsent || n.state == NodeDeleting) && !c.neverStarted(n)
		switch {
		case n.retired():
			steps = append(steps, c.dropVoter(n, "retired"))
		case staying > set.Replicas:
			steps = append(steps, c.dropVoter(n, fmt.Sprintf("%s has %d voters and is to have %d", set.Name, staying, set.Replicas)))
		case c.runsUnseen(n):
			n.holdUnseen()
			continue
		case vanished && c.view.Guest.Etcd != nil && len(c.state.Voters) > 1:
			steps = append(steps, c.dropVoter(n, "its VM has vanished"))
			n.comeBack()
		case vanished:
			c.holdVanished(n)
			continue
		case n.outdated():
			steps = append(steps, c.rollVoter(n))
			continue
		default:
			continue
		}
		staying--
	}

	reason := fmt.Sprintf("%s has %d of %d voters", set.Name, staying, set.Replicas)
	missing := set.Replicas - staying
	if missing > 0 && joining != nil && joining.set == set {
		missing--
		steps = append(steps, voterStep{providers.AddVoter, joining, rankGrow})
	}
	for _, name := range c.newNames(set, missing) {
		n := c.add(set, name, reason)
		n.hold = stricter(c.membershipHold(c.loneVoter()), unstatedReadiness(set))
		steps = append(steps, voterStep{providers.AddVoter, n, rankGrow})
	}
	return steps
}

func (c *nodePlan) dropVoter(n *node, reason string) voterStep {
	c.dismiss(n, reason)
	n.hold = stricter(stricter(c.membershipHold(c.loneVoter()), unstatedReadiness(n.set)), n.hold)
	if n.down() {
		return voterStep{providers.RemoveVoter, n, rankDead}
	}
	return voterStep{providers.RemoveVoter, n, rankShrink}
}

func (c *nodePlan) rollVoter(n *node) voterStep {
	c.proposeChange(n)
	switch {
	case n.verb == Update:
		return voterStep{providers.ResizeVoter, n, rankRoll}
	case n.keepsName() || n.down():
		return voterStep{providers.RemoveVoter, n, rankRoll}
	}
	return voterStep{providers.AddVoter, n, rankRoll}
}

// loneVoter reports whether the cluster has one voter and is to have one.
func (c *nodePlan) loneVoter() bool {
	wanted := 0
	for _, set := range c.cluster.Sets {
		if set.Voter {
			wanted += set.Replicas
		}
	}
	return wanted == 1 && len(c.state.Voters) == 1
}

// membershipHold returns why etcd's members cannot change, for a replacement or otherwise.
func (c *nodePlan) membershipHold(replaces bool) *Hold {
	switch {
	case replaces && c.loneVoter():
		return hold(HoldQuorum, `a lone voter is never replaced: undo the change, set update: "onCreate", or build a new cluster`)
	case c.view.Guest.Etcd == nil:
		return hold(HoldMembership, "planctl has no way to change the members of this cluster's etcd: "+
			"undo the change, or build a new cluster")
	}
	return nil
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
