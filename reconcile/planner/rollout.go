package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// proposeChange gives an outdated node its fate, held unless the rollout may go ahead.
func (c *nodePlan) proposeChange(n *node) {
	n.decision = decision{verb: Replace, reason: describe(n.changes)}
	// A worker is cheap to replace, and a resize would leave its set a node short.
	if n.resizable() && (n.role != schema.RoleWorker || n.keepsName() || n.set.MaxSurge == 0) {
		n.verb = Update
	}
	if c.votes(n) {
		n.outage = n.verb == Update && len(c.state.Voters) <= 2
	} else if n.role != schema.RoleWorker && goesDownFirst(n) {
		n.outage = count(c.nodes, func(other *node) bool { return other.role == n.role }) == 1
	}
	n.approvalID = approvalOf(string(n.verb), n.vm, n.changes)
	n.hold = c.clearance(n)
}

// clearance returns the first thing that a node's change still waits for.
func (c *nodePlan) clearance(n *node) *Hold {
	if n.verb == Replace {
		if why := cmp.Or(c.mustStay(n), c.noSuccessor(n)); why != nil {
			return why
		}
	}
	if c.votes(n) && n.verb == Replace {
		if why := c.membershipHold(true); why != nil {
			return why
		}
	}
	if why := cmp.Or(unstatedReadiness(n.set), c.doubtAge(n.approvalID)); why != nil {
		return why
	}
	switch {
	case approved(c.state, n.approvalID):
	case n.outage:
		return hold(HoldApproval, "the cluster is down meanwhile, which always needs approval").until(n.approvalID)
	case n.set.Update != schema.UpdateRolling:
		return hold(HoldApproval, `needs approval, or update: "rolling" in set %s`, n.setName).until(n.approvalID)
	}
	c.rolls = true
	if why := closedWindow(c.cluster, c.view); why != nil {
		return why
	}
	if !c.state.Rolling {
		c.wantsTurn = true
		return hold(HoldRollout, "waits for its turn to roll")
	}
	if (n.state == NodeStopped || n.state == NodeUnknown) && !c.forced(n) {
		return hold(HoldUnhealthy, "it is %s, so it is left alone", n.state)
	}
	return nil
}

func unstatedReadiness(set *schema.NodeSet) *Hold {
	if set == nil || set.Ready.Stated {
		return nil
	}
	return hold(HoldReadiness, `the plan does not say when a node of %s is ready: state ready, `+
		`such as ready: tcp: 6443, or ready: "running" for a trial`, set.Name)
}

func closedWindow(cluster *schema.Cluster, view View) *Hold {
	var next time.Time
	for _, window := range cluster.Windows {
		if window.Open(view.Now) {
			return nil
		}
		if start := window.Next(view.Now); next.IsZero() || start.Before(next) {
			next = start
		}
	}
	if next.IsZero() {
		return nil
	}
	return hold(HoldWindow, "waits for the maintenance window at %s", next.Format("Mon 2006-01-02 15:04 MST"))
}

// cleared reports whether a node's change waits only for its place in the set's rollout.
func cleared(n *node) bool { return n.outdated() && n.verb != Delete && n.hold == nil }

// goesDownFirst reports whether a change takes a node away before any other stands in.
func goesDownFirst(n *node) bool { return n.verb == Update || n.keepsName() }

func surgeOf(set *schema.NodeSet) int {
	if set.Role != schema.RoleWorker {
		return 1
	}
	return set.MaxSurge
}

// roll lets as many cleared nodes go as the set can spare, and returns how many new
// nodes to start beyond its count.
func (c *nodePlan) roll(set *schema.NodeSet, live []*node, going int) (surge int) {
	old := filter(live, cleared)
	turn := hold(HoldTurn, "waits until the nodes before it are ready")
	for _, n := range old {
		n.hold = turn
	}
	toReplace := count(old, func(n *node) bool { return !goesDownFirst(n) })
	extra := max(len(live)+going-set.Replicas, 0)
	surge = max(min(toReplace, surgeOf(set))-extra, 0)

	ready := count(live, (*node).ready)
	// A new node that is not ready uses up the room, so that a bad machine stops the rollout.
	standing := ready + count(old, func(n *node) bool { return !n.ready() })
	for _, n := range old {
		spare := 0
		if set.Role == schema.RoleWorker {
			spare = set.MaxUnavailable
		}
		if goesDownFirst(n) {
			spare = max(spare, 1)
		}
		floor := set.Replicas - spare
		if standing <= floor || n.ready() && ready <= floor || set.Role != schema.RoleWorker && c.oneAtATime(n) != nil {
			continue
		}
		n.hold = nil
		standing--
		if n.ready() {
			ready--
		}
	}
	return surge
}

// endRollout gives the cluster's turn back once its rollout has come to a good end.
func (c *nodePlan) endRollout() {
	unsettled := slices.ContainsFunc(c.nodes, func(n *node) bool {
		return !n.ready() && n.state != NodeStopped && n.hold == nil
	})
	c.state.Rolling = c.state.Rolling && (c.rolls || unsettled || c.state.VoterChange != nil)
}

// await waits for something that a node's start should bring about, for as long as the
// node may take to become ready.
func (c *nodePlan) await(n *node, kind providers.Kind, name, reason string) {
	action := Action{Verb: Wait, Key: providers.Key{Kind: kind, Name: name}, Site: n.site, Reason: reason}
	change := c.state.VoterChange
	learning := change != nil && change.Node == n.name && c.view.Now.Sub(change.Learning) <= n.set.Ready.Timeout
	if c.view.older(n.vm, n.set.Ready.Timeout) && !learning {
		action.Verb = Report
		action.Hold = hold(HoldStuck, "it has taken more than %s: look at the console of %s", n.set.Ready.Timeout, n.name)
	}
	c.actions = append(c.actions, action)
}
