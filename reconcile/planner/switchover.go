package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A switchover takes clients from one endpoint to the next: the new one is built, the clients
// are sent there, and the old one goes. Each step waits until an observation shows that the
// one before has nothing left to do, so nothing is stored and any step may be the last.

// A switchoverStep is the part that an action has in a switchover.
type switchoverStep int

const (
	unrelated switchoverStep = iota
	builds
	leads
	redirects
	dismantles
)

// switchover holds the actions whose step has not come. It adds one while clients may still
// have the old address.
func (p *nodePlan) switchover(sites []desired, actions []Action) []Action {
	if p.cluster.Absent {
		return actions
	}
	routes := map[string]providers.Route{}
	for _, d := range sites {
		routes[d.site.Name] = d.Route
	}
	pending := map[switchoverStep]bool{builds: p.awaitsLBNode()}
	for i := range actions {
		a := &actions[i]
		a.switchover = p.switchoverStepOf(*a, routes[a.Site])
		pending[a.switchover] = true
	}

	var redirect, dismantle *Hold
	home := routes[p.cluster.Site]
	switch {
	case pending[builds]:
		redirect = hold(HoldTurn, "waits until the new endpoint serves")
		dismantle = redirect
	case pending[leads] || pending[redirects]:
		dismantle = hold(HoldTurn, "waits until clients are led to the new endpoint")
	case home.Blocked != "":
		dismantle = hold(HoldBlocked, "%s", home.Blocked)
	case pending[dismantles] && p.view.Now.Before(home.CachedUntil):
		dismantle = hold(HoldTurn, "waits until clients are led to the new endpoint")
		actions = append(actions, Action{
			Verb: Wait, Key: providers.Key{Kind: kindEndpoint, Name: p.cluster.Name}, Site: p.cluster.Site,
			Reason: "resolvers may give the old address until " + home.CachedUntil.UTC().Format(time.TimeOnly+" MST"),
		})
	}
	if displacesEndpoint(actions) {
		dismantle = nil
	}
	for i := range actions {
		switch a := &actions[i]; {
		case a.switchover == redirects && a.Writes():
			a.Hold = stricter(a.Hold, redirect)
		case a.switchover == dismantles:
			a.Hold = stricter(a.Hold, dismantle)
		}
	}
	return actions
}

func (p *nodePlan) switchoverStepOf(a Action, route providers.Route) switchoverStep {
	takesAway := a.Verb == Delete || a.Verb == Update && len(a.Changes) > 0
	switch {
	case a.InGuest:
		return unrelated
	case takesAway && slices.Contains(route.Outgoing, a.Key), a.Verb == Delete && p.byName[a.Node].isOutgoingLB():
		return dismantles
	case slices.Contains(route.Serving, a.Key):
		return builds
	case slices.Contains(route.Redirecting, a.Key):
		return redirects
	case slices.Contains(route.Leading, a.Key):
		return leads
	}
	return unrelated
}

// isOutgoingLB reports whether a node, which may be nil, is an lb node that runs and is to go.
func (n *node) isOutgoingLB() bool {
	return n != nil && n.role == schema.RoleLB && n.verb == Delete && n.vm != nil && n.vm.Phase == providers.Ready
}

// awaitsLBNode reports whether the plan's endpoint is an lb node, and none is ready to stay.
func (p *nodePlan) awaitsLBNode() bool {
	set := p.cluster.EndpointSet()
	return set != nil && set.Proxy && !slices.ContainsFunc(p.nodesOf(set.Name), func(n *node) bool {
		return n.ready() && (n.stays() || n.hold != nil)
	})
}

// displacesEndpoint reports whether the plan gives the new endpoint the very address of the old
// one, so that the two cannot exist together.
func displacesEndpoint(actions []Action) bool {
	displaced := displacedKeys(actions)
	return slices.ContainsFunc(actions, func(a Action) bool { return a.switchover == dismantles && displaced[a.Key] })
}

func displacedKeys(actions []Action) map[providers.Key]bool {
	keys := map[providers.Key]bool{}
	for _, a := range actions {
		if a.Verb == Create && a.Resource != nil && a.Resource.Displaces.Name != "" {
			keys[a.Resource.Displaces] = true
		}
	}
	return keys
}
