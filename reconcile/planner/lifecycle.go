package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A nodePlan is the outcome of the first stage: what becomes of each node next.
type nodePlan struct {
	view    View
	cluster *schema.Cluster
	state   providers.State
	age     age
	nodes   []*node
	byName  map[string]*node
	// actions are the actions that no provider makes, such as a change of etcd's members.
	actions []Action
	notes   []string
	faults  []string
	// unchecked says what could not be compared with the plan.
	unchecked []string
	// handover is nil unless the site manages whole sets.
	handover *handover
	// hold stops the whole cluster.
	hold *Hold
	// rolls is true when a rollout is cleared but for its window and its turn, and
	// wantsTurn when only the turn is missing.
	rolls, wantsTurn bool
	// unbuildable keeps the answers of noSuccessor.
	unbuildable map[*schema.NodeSet]string
}

// lifecycle knows of roles, bootstrap, quorum and rollouts, and of no cloud.
func lifecycle(view View, cluster *schema.Cluster, state providers.State, unbuildable map[*schema.NodeSet]string) *nodePlan {
	c := &nodePlan{view: view, cluster: cluster, state: state, age: ageOf(view, cluster), byName: map[string]*node{}, unbuildable: map[*schema.NodeSet]string{}}
	maps.Copy(c.unbuildable, unbuildable)
	c.nodes, c.faults = listNodes(view, cluster)
	for _, n := range c.nodes {
		c.byName[n.name] = n
	}
	if !cluster.Absent {
		c.state.TearingDown, c.state.TornDown = false, time.Time{}
		c.planProtection()
	}
	if manager, ok := view.Home().Expander.(providers.SetManager); ok {
		c.planManaged(manager)
		return c
	}
	if cluster.Absent {
		for _, n := range c.nodes {
			n.decision = decision{verb: Delete, reason: "teardown", hold: c.mustStay(n), budgeted: true, approvalID: approvalOf("delete", n.vm, nil)}
		}
		return c
	}

	c.state.Endpoint = EndpointOf(cluster)
	c.state.Endpoint.RetiredLB = retiredLB(view, cluster)
	c.checkRoles()
	c.planVoters()
	workersWait := c.planBootstrap()
	for _, set := range cluster.Sets {
		if !set.Voter && set.Role != schema.RoleBootstrap {
			c.planSet(set, workersWait)
		}
		c.noteUnchecked(set)
	}
	c.dropSets()
	c.planGuest()
	c.endRollout()
	return c
}

// planProtection lifts the protection only for a plan that says so.
func (c *nodePlan) planProtection() {
	protected := c.cluster.Protect || c.state.Protected && !c.cluster.ProtectStated
	if why := c.doubtAge(approvalNamed("lift protection")); why != nil && c.state.Protected && !protected {
		c.actions = append(c.actions, reportOn(c.cluster, "the plan lifts its protection", why))
		return
	}
	c.state.Protected = protected
}

// checkRoles stops a cluster whose live nodes would take on another job.
func (c *nodePlan) checkRoles() {
	etcdSet := slices.ContainsFunc(c.cluster.Sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleEtcd })
	for _, n := range c.nodes {
		switch {
		case n.set != nil && n.role != "" && n.role != n.set.Role:
			c.hold = hold(HoldImmutable, "the role of set %s cannot change from %s to %s: put it back, "+
				"and add a set of another name", n.setName, n.role, n.set.Role)
		case c.votes(n) && etcdSet != (n.role == schema.RoleEtcd):
			c.hold = hold(HoldImmutable, "etcd runs on the %s nodes and cannot move: undo the change "+
				"to the etcd set, or build a new cluster", n.role)
		}
	}
}

func (c *nodePlan) members(set string) []*node {
	return filter(c.nodes, func(n *node) bool { return n.setName == set })
}

// add enters a node that has no VM, or none that is known.
func (c *nodePlan) add(set *schema.NodeSet, name, reason string) *node {
	n := &node{name: name, set: set, site: c.cluster.Site, state: NodeAbsent, decision: decision{reason: reason}}
	if set != nil {
		n.setName, n.role, n.site = set.Name, set.Role, c.cluster.SiteOf(set, name)
	}
	if c.view.site(n.site).Down {
		n.state, n.detail = NodeUnknown, "site "+n.site+" does not answer"
		c.report(n, hold(HoldUnhealthy, "it is taken as neither there nor gone until site %s answers", n.site))
	}
	c.nodes, c.byName[name] = append(c.nodes, n), n
	return n
}

func (c *nodePlan) report(n *node, why *Hold) {
	c.actions = append(c.actions, Action{
		Verb: Report, Key: providers.Key{Kind: providers.KindNode, Name: n.name},
		Site: n.site, Node: n.name, Reason: n.detail, Hold: why,
	})
}

// newNames returns the names of a set's next nodes. One that keeps its name comes back
// to what it left behind, ahead of any lower index.
func (c *nodePlan) newNames(set *schema.NodeSet, n int) []string {
	var names []string
	taken := func(name string) bool { return c.byName[name] != nil || slices.Contains(names, name) }
	for _, site := range c.view.Sites {
		for _, part := range site.Objects {
			name := part.Mark.Node
			if part.Mark.Set == set.Name && set.KeepsName(name) && !taken(name) && !slices.Contains(set.Retire, name) {
				names = append(names, name)
			}
		}
	}
	slices.SortFunc(names, func(a, b string) int { return schema.NodeIndex(a) - schema.NodeIndex(b) })
	if len(names) >= n {
		return names[:max(n, 0)]
	}
	return append(names, c.cluster.FreeNames(set, n-len(names), taken)...)
}

// dismiss deletes a node that the plan has no room for.
func (c *nodePlan) dismiss(n *node, reason string) {
	n.decision = decision{verb: Delete, reason: reason}
	if n.state == NodeDeleting || n.vm == nil {
		return
	}
	n.budgeted, n.approvalID = true, approvalOf("delete", n.vm, nil)
	if n.vm.Phase == providers.Failed {
		return
	}
	if n.hold = c.mustStay(n); n.hold == nil && n.state == NodeUnknown && !c.forced(n) {
		n.hold = hold(HoldUnhealthy, "its state is unknown, so it is left alone; to remove it all the same, name it in force")
	}
	n.hold = stricter(n.hold, closedWindow(c.cluster, c.view))
	if n.role != schema.RoleWorker && !c.votes(n) {
		n.hold = stricter(n.hold, c.oneAtATime(n))
	}
}

// oneAtATime holds the change of a ctlplane or lb node while another of its role is down.
func (c *nodePlan) oneAtATime(n *node) *Hold {
	for _, other := range c.nodes {
		if other == n || other.role != n.role {
			continue
		}
		if changing := other.verb != "" && other.hold == nil; changing || n.ready() && !other.ready() {
			return hold(HoldTurn, "%s nodes change one at a time, while the others are ready", n.role)
		}
	}
	return nil
}
