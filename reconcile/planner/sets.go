package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// planSet scales, repairs and rolls a set whose nodes do not vote. What counts is the number of
// nodes: names are never renumbered. workersWait is why new workers cannot start yet.
func (p *nodePlan) planSet(set *schema.NodeSet, workersWait *Hold) {
	nodes := p.nodesOf(set.Name)
	p.sortForDeletion(nodes)
	isGoing := func(n *node) bool { return n.request.removes() || n.state == NodeDeleting }
	going := filter(nodes, isGoing)
	live := slices.DeleteFunc(nodes, isGoing)
	p.markSurplus(set, live)
	kept := filter(live, func(n *node) bool { return n.surplus == "" })
	p.unhealthy[set] = count(kept, (*node).unhealthy)

	nodes = slices.Concat(going, live)
	p.decide(nodes)

	for i, n := range nodes {
		p.paceDelete(n, nodes[i+1:])
	}
	// Waiting for one that is being deleted lets its successor have the same index.
	awaited := count(going, func(n *node) bool { return !n.request.removes() && (!n.stuck || n.keepsName()) })
	// The surplus counts against the surge for as long as it exists.
	surge := p.surge(set, kept, len(live)+awaited)
	p.paceRollout(set, kept)
	p.holdWhileSiteIsDown(set, nodes)

	missing := max(p.desired(set)-len(kept)-awaited, 0)
	reason := fmt.Sprintf("%s has %d of %d nodes", set.Name, len(kept), p.desired(set))
	if set.Autoscale != nil && p.desired(set) > set.Fewest() {
		reason += " that the autoscaler asks for"
	}
	for i, name := range p.newNames(set, missing+surge) {
		if i == missing {
			reason = whySurge(kept)
		}
		n := p.add(set, name, reason)
		if set.Role == schema.RoleWorker {
			n.addHold(workersWait)
		}
	}
}

func whySurge(kept []*node) string {
	if asked := filter(kept, func(n *node) bool { return n.request.isDue(providers.ReplaceNode) }); len(asked) > 0 {
		return "takes over from " + asked[0].name
	}
	return "takes over from an outdated node"
}

// planRemovedSets deletes the nodes of the sets that the plan no longer has. Those that work stay
// while another set of their role is short of nodes, as it may be the same set under a new name.
func (p *nodePlan) planRemovedSets() {
	short := map[schema.Role]*Hold{}
	for _, set := range p.cluster.Sets {
		if count(p.nodesOf(set.Name), (*node).ready) < p.desired(set) {
			short[set.Role] = hold(HoldTurn, "waits until the nodes of %s are ready; to go sooner, "+
				"put the old set back with replicas: 0", set.Name)
		}
	}
	nodes := filter(p.nodes, func(n *node) bool {
		return n.set == nil && n.role != schema.RoleBootstrap && !p.votes(n) && !n.superseded
	})
	p.decide(nodes)
	for i, n := range nodes {
		p.paceDelete(n, nodes[i+1:])
		if n.ready() {
			n.addHold(short[n.role])
		}
	}
}

// paceDelete makes the deletes of ctlplanes and lb nodes take turns. later are the nodes behind this one in the line.
func (p *nodePlan) paceDelete(n *node, later []*node) {
	if n.takesDownVM(n.decision) && n.role != schema.RoleWorker && !p.votes(n) {
		n.addHold(p.oneAtATime(n, later))
	}
}

// oneAtATime holds the change of a ctlplane or lb node while another of its role is down, or
// is ahead of it in the line and changes.
func (p *nodePlan) oneAtATime(n *node, later []*node) *Hold {
	for _, other := range p.nodes {
		if other == n || other.role != n.role {
			continue
		}
		changes := !other.stays() && other.hold == nil && !slices.Contains(later, other)
		if changes || n.ready() && !other.ready() {
			return hold(HoldTurn, "%s nodes change one at a time, while the others are ready", n.role)
		}
	}
	return nil
}

// holdWhileSiteIsDown keeps a set's nodes while some of them cannot be counted.
func (p *nodePlan) holdWhileSiteIsDown(set *schema.NodeSet, nodes []*node) {
	for _, site := range set.Sites(p.cluster) {
		if !p.view.site(site).Down {
			continue
		}
		for _, n := range nodes {
			if !n.stays() && n.state != NodeDeleting {
				n.addHold(hold(HoldUnhealthy, "site %s does not answer, so the set cannot be counted", site))
			}
		}
	}
}
