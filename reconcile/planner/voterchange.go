package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

// changeVoters goes on with the operation in the record, or starts the next one.
func (c *nodePlan) changeVoters() {
	var current *node
	if change := c.state.VoterChange; change != nil {
		current = c.enterVoter(change.Node)
		if !c.resume(change.Op, current) {
			c.state.VoterChange, current = nil, nil
		}
	}
	var joining *node
	if current != nil && c.state.VoterChange.Op == providers.AddVoter {
		joining = current
	}

	steps := c.voterSteps(joining)
	if joining != nil {
		c.join(joining, steps)
	}
	busy := current != nil
	for _, step := range steps {
		switch n := step.node; {
		case n == joining || n.hold != nil:
		case busy && n != current:
			n.hold = hold(HoldTurn, "voters change one at a time")
		default:
			// The removal of a voter that is being resized takes the place of that operation.
			busy = c.begin(step) || busy
		}
	}
}

// resume reports whether an operation has begun and is not done. One that has not begun
// is decided afresh, so that a reverted plan cancels it.
func (c *nodePlan) resume(op providers.VoterOp, n *node) bool {
	etcd := c.view.Guest.Etcd
	if op == providers.ResizeVoter {
		if n.ready() || n.vm == nil || n.state == NodeDeleting || n.outdated() && n.vm.Phase == providers.Ready && n.vm.Unfinished == "" {
			return false
		}
		// Its changes are shown again if they outlast the resize.
		n.changes = nil
		return true
	}
	if etcd == nil || etcd.Err != nil {
		if op == providers.RemoveVoter {
			n.decision = decision{verb: Delete, reason: "it is leaving etcd", hold: c.quorumHold(n)}
		}
		return true
	}

	member, isMember := etcd.member(n.name)
	switch {
	case isMember && !member.Learner && member.Healthy && n.ready():
		// That includes one that was promoted as its joining was cancelled.
		c.state.Voters = with(c.state.Voters, n.name)
		return false
	case op == providers.AddVoter:
		return true
	case isMember && c.isVoter(n):
		return false
	case !isMember && n.state == NodeAbsent:
		c.state.Voters, c.state.NeverStarted = without(c.state.Voters, n.name), without(c.state.NeverStarted, n.name)
		c.nodes = slices.DeleteFunc(c.nodes, func(other *node) bool { return other == n })
		delete(c.byName, n.name)
		return false
	}
	n.decision = decision{verb: Delete, reason: "it has left etcd"}
	n.comeBack()
	c.leave(n)
	return true
}

// settling reports whether the next step waits for etcd. A cluster that is short of a
// voter may never settle, so its repair does not wait.
func (c *nodePlan) settling() bool {
	etcd := c.view.Guest.Etcd
	ready := count(filter(c.nodes, c.isVoter), (*node).ready)
	return etcd != nil && etcd.Settling != "" && ready == len(c.state.Voters) && ready >= 3
}

// begin starts a step if all other voters are ready, and reports whether the later ones must wait.
func (c *nodePlan) begin(step voterStep) bool {
	n := step.node
	target := n
	if step.op == providers.AddVoter {
		target = nil
	}
	if c.settling() {
		n.hold = hold(HoldTurn, "waits until etcd has settled")
		c.actions = append(c.actions, memberAction(Wait, n, c.view.Guest.Etcd.Settling, nil))
		return true
	}
	if n.hold = c.quorumHold(target); n.hold != nil {
		return false
	}
	if step.op == providers.AddVoter && n.verb == Replace {
		n.hold = hold(HoldTurn, "it goes when its successor has joined etcd")
		n = c.add(n.set, c.newNames(n.set, 1)[0], "takes over from "+n.name)
	}
	c.state.VoterChange = &providers.VoterChange{Op: step.op, Node: n.name}
	if step.op == providers.RemoveVoter {
		c.leave(n)
	}
	return true
}

// join takes a new VM into etcd, first as a learner. If the plan no longer calls for
// it, or a dead voter has to go first, the operation turns into its removal.
func (c *nodePlan) join(n *node, steps []voterStep) {
	etcd := c.view.Guest.Etcd
	if etcd == nil || etcd.Err != nil {
		n.reason, n.hold = "it is joining etcd", c.quorumHold(n)
		c.actions = append(c.actions, memberAction(Create, n, n.reason, n.hold))
		return
	}
	if c.runsUnseen(n) {
		n.holdUnseen()
		return
	}
	member, isMember := etcd.member(n.name)
	wanted := slices.ContainsFunc(steps, func(s voterStep) bool {
		return s.op == providers.AddVoter && s.node.set == n.set
	})
	lost := isMember && (n.state == NodeAbsent || n.state == NodeDeleting)
	// Each would wait for the other. The new VM cannot stay either, as it was told of the dead one as a peer.
	givesWay := slices.ContainsFunc(steps, func(s voterStep) bool {
		return s.rank == rankDead && s.node.hold == nil && c.quorumHold(s.node) == nil
	})
	if !wanted || lost || givesWay || n.retired() || n.outdated() {
		c.state.VoterChange = &providers.VoterChange{Op: providers.RemoveVoter, Node: n.name}
		n.decision = decision{verb: Delete, reason: "its joining is cancelled"}
		if wanted {
			n.comeBack()
		}
		c.leave(n)
		return
	}

	n.reason = "joins etcd"
	switch {
	case n.vm == nil || n.vm.Phase != providers.Ready:
	case etcd.SelfManaged && (!isMember || member.Learner):
		c.await(n, KindMember, n.name, "the cluster has not made it a voter")
	case !isMember:
		c.addLearner(n)
	case member.Learner && member.Healthy:
		c.actions = append(c.actions, memberAction(Update, n, "has caught up, and becomes a voter", c.quorumHold(n)))
	case !member.Healthy:
		c.await(n, KindMember, n.name, "it has not caught up with etcd")
	}
}

// addLearner notes the time where the node's age would soon make it seem stuck.
func (c *nodePlan) addLearner(n *node) {
	why, half := c.quorumHold(n), n.set.Ready.Timeout/2
	if change := *c.state.VoterChange; why == nil && c.view.older(n.vm, half) && c.view.Now.Sub(change.Learning) > half {
		change.Learning = c.view.Now.UTC().Truncate(time.Second)
		c.state.VoterChange = &change
	}
	c.actions = append(c.actions, memberAction(Create, n, "joins etcd as a learner", why))
}

// leave takes a node out of etcd. Its VM stays until etcd is seen to be without it.
func (c *nodePlan) leave(n *node) {
	if member, isMember := c.view.Guest.Etcd.member(n.name); isMember {
		if n.hold = nil; !member.Learner {
			n.hold = c.quorumHold(n)
		}
		if n.hold != nil || !c.drained(n) {
			return
		}
		c.actions = append(c.actions, memberAction(Delete, n, "leaves etcd before its VM goes", nil))
		n.hold = hold(HoldTurn, "it goes when it has left etcd")
	} else if n.state == NodeAbsent {
		// Nothing is left to write but the record, which the next pass closes.
		c.actions = append(c.actions, memberAction(Wait, n, "it has left etcd", nil))
	}
}

func memberAction(verb Verb, n *node, reason string, why *Hold) Action {
	return Action{
		Verb: verb, Key: providers.Key{Kind: KindMember, Name: n.name},
		Site: n.site, Node: n.name, Reason: reason, Hold: why, Object: n.vm, InGuest: true,
	}
}

// quorumHold returns why a voter may not change now: every other one has to be proven
// ready. With a nil target, all have to be.
func (c *nodePlan) quorumHold(target *node) *Hold {
	for _, n := range c.nodes {
		if n != target && c.isVoter(n) && !n.ready() {
			return hold(HoldQuorum, "voter %s is %s, and voters change only while all the others are ready", n.name, n.state)
		}
	}
	etcd := c.view.Guest.Etcd
	switch {
	case etcd == nil && c.state.VoterChange != nil:
		return c.membershipHold(false)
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
	for _, name := range c.state.Voters {
		if member, found := etcd.member(name); (!found || member.Learner) && (target == nil || name != target.name) {
			if n := c.byName[name]; n != nil && n.retired() {
				return hold(HoldQuorum, "%s does not vote in etcd, and has to go first", name)
			}
			return hold(HoldQuorum, "%s does not vote in etcd: bring it back, or retire it", name)
		}
	}
	return nil
}
