package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The replacements and reboots that the record asks for stand in one queue for each set, of which only the
// first is due. rollout.go carries out the one, and reboot.go the other.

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
		first := slices.MinFunc(queue, func(a, b *node) int { return a.placeInQueue() - b.placeInQueue() })
		for _, n := range queue {
			if n != first {
				n.request.behind = first.name
			}
		}
		request := &first.request.stored
		first.request.force = first.request.force || request.Force && request.Op == providers.ReplaceNode
		if first.awaitsStop() && first.ownStop() && first.vm.Off {
			request.Stopped = p.now()
			p.state.Put(*request)
		}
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
		return p.findStandIn(n.set, request)
	}
	return true
}

// placeInQueue puts first what has begun, and then a node that is down, as that leaves the set no shorter.
func (n *node) placeInQueue() int {
	switch {
	case n.state == NodeDeleting || n.ownStop() || !n.request.stored.Stopped.IsZero():
		return 0
	case n.draining:
		return 1
	case n.down():
		return 2
	}
	return 3
}

// findStandIn marks the newest node of a set that has too many since a request, and reports whether there is one.
func (p *nodePlan) findStandIn(set *schema.NodeSet, request providers.NodeRequest) bool {
	live := filter(p.nodesOf(set.Name), func(n *node) bool { return n.state != NodeDeleting })
	made := filter(live, func(n *node) bool { return madeFor(n, request) })
	if len(made) == 0 || len(live) <= desiredCount(p.cluster, set, p.state, len(live)) {
		return false
	}
	slices.MaxFunc(made, func(a, b *node) int { return a.vm.Created.Compare(b.vm.Created) }).request.standsIn = true
	return true
}

// madeFor reports whether a node is younger than a request, and so may be the successor that it has called for.
func madeFor(n *node, request providers.NodeRequest) bool {
	return n.vm == nil || n.vm.ID != request.VM && (n.vm.Created.IsZero() || !n.vm.Created.Before(request.At))
}

func (r nodeRequest) why() string { return "asked for by " + r.stored.By }

func queueHold() *Hold {
	return hold(HoldTurn, "a set's nodes are replaced or rebooted one at a time")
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
