package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// ailing reports whether a node is down or not yet up, or gives cause to think so: etcd has no use of it, or its VM
// has long been in a state that should pass. A scale-down that took another would leave the set short.
func (p *nodePlan) ailing(n *node) bool {
	if n.down() || n.state == NodeBuilding || n.vm != nil && n.vm.Phase == providers.Unknown && p.view.older(n.vm, n.set.Ready.Timeout) {
		return true
	}
	member, found := p.view.Guest.Etcd.member(n.name)
	return p.inEtcd(n) && p.view.Guest.Etcd.known() && (!found || !member.Healthy)
}

// sortForDeletion sorts nodes by which goes first: the retired, one whose stand-in is there, the ailing, the half drained or
// asked for, the outdated, then the highest index of the fullest zone. No approval changes that order.
func (p *nodePlan) sortForDeletion(nodes []*node) {
	const healthy = 6
	anyOutdated := slices.ContainsFunc(nodes, (*node).outdated)
	rank := func(n *node) int {
		switch {
		case n.request.removes() || n.request.standsIn:
			return 0
		case n.state == NodeAbsent || n.state == NodeFailed:
			return 1
		case n.request.hasStandIn:
			return 2
		case p.ailing(n):
			return 3
		case n.draining && (!anyOutdated || n.outdated()) && n.request.stored.Op != providers.RebootNode, n.request.isDue(providers.ReplaceNode):
			return 4
		case n.outdated():
			return 5
		}
		return healthy
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Or(rank(a)-rank(b), byIndex(b, a)) })

	// A node's depth is how many its zone still has when its turn comes.
	rest := nodes[len(nodes)-count(nodes, func(n *node) bool { return rank(n) == healthy }):]
	depth, inZone := map[*node]int{}, map[string]int{}
	for _, n := range slices.Backward(rest) {
		if n.vm != nil {
			inZone[n.vm.Zone]++
			depth[n] = inZone[n.vm.Zone]
		}
	}
	if len(inZone) > 1 {
		slices.SortStableFunc(rest, func(a, b *node) int { return depth[b] - depth[a] })
	}
}

// markSurplus finds the nodes beyond the count and the surge of a set that does not vote. live is
// sorted by which goes first.
func (p *nodePlan) markSurplus(set *schema.NodeSet, live []*node) {
	want := p.desired(set)
	rolling := count(live, p.mayUpdate)
	current := len(live) - count(live, (*node).outdated)
	reason := fmt.Sprintf("%s scales from %d to %d", set.Name, len(live), want)
	for i, n := range live {
		if len(live)-i <= want+min(surgeOf(set), rolling, current, want) {
			return
		}
		if n.surplus = reason; n.request.standsIn {
			n.surplus = "it was made for a replacement that is withdrawn"
		}
		if p.mayUpdate(n) {
			rolling--
		} else if !n.outdated() {
			current--
		}
	}
}

// markSurplusVoters finds the nodes beyond a voting set's count. It sorts them by which goes first.
func (p *nodePlan) markSurplusVoters(set *schema.NodeSet, nodes []*node) {
	want := p.desired(set)
	p.sortForDeletion(nodes)
	for i, n := range nodes[:max(len(nodes)-want, 0)] {
		n.surplus = fmt.Sprintf("%s has %d voters and is to have %d", set.Name, len(nodes)-i, want)
		if p.firstCreation {
			n.surplus = fmt.Sprintf("%s is to have %d", set.Name, want)
		} else if n.request.isDue(providers.ReplaceNode) {
			n.surplus = n.request.why()
		}
	}
}
