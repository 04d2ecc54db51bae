package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The replacements and reboots that the record asks for stand in one queue for each set, of which only the
// first is due. rollout.go carries out the one, and reboot.go the other. A node that goes down takes the first
// place, even from one that is being drained. A replacement that has its stand-in stays due all the same,
// or a scale-down would pick which node goes.

// takeRequests gives each node the record's request for its VM, and drops those that are done or void.
func (p *nodePlan) takeRequests() {
	queues := map[*schema.NodeSet][]*node{}
	for _, request := range p.state.Nodes {
		n := p.byName[request.Node]
		switch found := n != nil && n.vm.ID == request.VM; {
		case !found && (p.view.HasSiteDown() || n != nil && n.duplicated):
		case !found || !p.stands(n, request):
			p.state.Drop(request.VM)
		case request.Op == providers.ReplaceNode || request.Op == providers.RebootNode:
			n.request.stored, queues[n.set] = request, append(queues[n.set], n)
		default:
			n.request.stored = request
		}
	}
	for _, queue := range queues {
		p.lineUp(queue)
	}
}

// lineUp finds which of a set's requests are due. They come with the oldest first.
func (p *nodePlan) lineUp(queue []*node) {
	byPlace := func(a, b *node) int { return a.placeInQueue() - b.placeInQueue() }
	replaced := filter(queue, func(n *node) bool {
		return n.request.stored.Op == providers.ReplaceNode && p.standInFor(n.set, n.request.stored) != nil
	})
	if len(replaced) > 0 {
		slices.MinFunc(replaced, byPlace).request.hasStandIn = true
	}
	first := slices.MinFunc(queue, byPlace)
	for _, n := range queue {
		if n != first && !n.request.hasStandIn {
			n.request.behind = first.name
		}
		// A hard reboot is no leave to delete a node without a drain.
		n.request.force = n.request.force || n.request.stored.Force && n.request.isDue(providers.ReplaceNode)
	}
	if first.awaitsStop() && first.ownStop() && first.vm.Off {
		first.request.stored.Stopped = p.now()
		p.state.Put(first.request.stored)
	}
}

// stands reports whether there is anything left to do about a request.
func (p *nodePlan) stands(n *node, request providers.NodeRequest) bool {
	if n.set == nil || n.role == schema.RoleBootstrap {
		return false
	}
	switch request.Op {
	case providers.RemoveNode:
		return n.set.Autoscale != nil && !n.set.Voter && !p.votes(n)
	case providers.RebootNode:
		return n.state != NodeDeleting && (request.Stopped.IsZero() || !p.isBack(n))
	case providers.KeepNode:
		standIn := p.standInFor(n.set, request)
		if standIn != nil {
			standIn.request.standsIn = true
		}
		return standIn != nil
	}
	return true
}

// placeInQueue puts first what has a VM off or going, and then a node that is down, as that leaves the set no shorter.
func (n *node) placeInQueue() int {
	switch {
	case n.state == NodeDeleting || n.ownStop() || !n.request.stored.Stopped.IsZero():
		return 0
	case n.request.stored.Op == providers.RebootNode && n.state == NodeFailed:
		return 4 // It may never run.
	case n.down():
		return 1
	case n.draining || n.request.hasStandIn:
		return 2
	}
	return 3
}

// standInFor returns the newest node of a set that has too many since a request, or nil.
func (p *nodePlan) standInFor(set *schema.NodeSet, request providers.NodeRequest) *node {
	live := filter(p.nodesOf(set.Name), func(n *node) bool { return n.state != NodeDeleting })
	made := filter(live, func(n *node) bool { return madeFor(n, request) })
	if len(made) == 0 || len(live) <= desiredCount(p.cluster, set, p.state, len(live)) {
		return nil
	}
	return slices.MaxFunc(made, func(a, b *node) int { return a.vm.Created.Compare(b.vm.Created) })
}

// madeFor reports whether a node is younger than a request, and so may be the successor that it has called for.
func madeFor(n *node, request providers.NodeRequest) bool {
	return n.vm == nil || n.vm.ID != request.VM && (n.vm.Created.IsZero() || !n.vm.Created.Before(request.At))
}

func (r nodeRequest) why() string { return "asked for by " + r.stored.By }

func (r nodeRequest) queueHold() *Hold {
	return hold(HoldTurn, "the request for %s comes first, as a set's nodes go one at a time", r.behind)
}

// proofHold keeps a request from going through a set, or a quorum, with no proof that each node has come back.
func (p *nodePlan) proofHold(n *node) *Hold {
	others := slices.ContainsFunc(p.nodesOf(n.setName), func(other *node) bool { return other.request.behind != "" })
	if !others && !p.votes(n) {
		return nil
	}
	return readinessHold(n.set)
}

// now is the time as a record holds it.
func (p *nodePlan) now() time.Time { return p.view.Now.UTC().Truncate(time.Second) }
