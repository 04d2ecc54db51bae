package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Only a plan that names a loss is consent to it. The deletes here follow from something that
// a plan lacks, or may not mean, so they wait for approval whatever their number.

// checkConsent holds the deletes that the plan does not clearly ask for.
func (g *guarded) checkConsent() {
	g.keepAddresses()
	for _, a := range g.unapprovedDeletes() {
		why := g.consentHold(a)
		if why == nil {
			continue
		}
		g.holdNode(a, why.until(a.approvalID))
		// If this change lifted the protection, the next pass would see no reason to hold.
		g.state.Protected = g.state.Protected || g.wasProtected() && g.dropsLastWorker(a)
	}
}

// keepAddresses holds the release of a floating IP whose node stays, unless the plan says false.
func (g *guarded) keepAddresses() {
	for i, a := range g.actions {
		if a.Verb != Delete || a.InGuest || a.Kind == providers.KindNode || !a.Object.Floating.IsValid() || g.cluster.Absent {
			continue
		}
		set := g.cluster.Set(a.Object.Mark.Set)
		stays := slices.ContainsFunc(g.plan.Nodes, func(n NodeStatus) bool { return n.Name == a.Node && n.ID != "" && n.State != NodeDeleting })
		// What an lb node has follows from the endpoint, whose changes are approved as a whole.
		if set == nil || set.Proxy || set.Floating.Wanted() || set.Floating.Declined || !stays || g.deletesVM(a.Node) {
			continue
		}
		id := approvalOf("delete", a.Object, nil)
		g.actions[i].approvalID = id
		if !approved(g.state, id) {
			g.actions[i].Hold = stricter(a.Hold, hold(HoldApproval, "the plan no longer states floatingIP for %s, and the addresses "+
				"would not come back: write floatingIP: false, or approve", set.Name).until(id))
		}
	}
}

func (g *guarded) deletesVM(node string) bool {
	return slices.ContainsFunc(g.actions, func(a Action) bool { return a.Kind == providers.KindNode && a.Name == node && a.Destroys() })
}

func (g *guarded) consentHold(a Action) *Hold {
	if g.cluster.Absent {
		return g.teardownHold()
	}
	if a.Sets == nil && !isLive(a.Object) {
		return nil
	}
	for _, change := range deletesOf(a) {
		_, counted := g.state.Counts[change.Set]
		switch set := g.cluster.Set(change.Set); {
		case set == nil:
			return setRemovedHold(change.Set)
		case requestFor(g.cluster, set, a.Node).retire:
		case set.CountFrom != g.lastOrigin().CountsFrom[set.Name] && set.CountFrom != "":
			return hold(HoldApproval, "the plan does not state replicas for %s, which would have %d, by %s: state it, or approve",
				set.Name, set.Replicas, set.CountFrom)
		case counted && set.Autoscale == nil:
			return hold(HoldApproval, "%s is no longer autoscaled, and has more nodes than its replicas: raise that, or approve", set.Name)
		case !counted && set.Autoscale != nil:
			return hold(HoldApproval, "%s is now autoscaled, and has more nodes than its max: raise that, or approve", set.Name)
		}
	}
	if (g.state.Protected || g.wasProtected()) && g.dropsLastWorker(a) {
		return hold(HoldApproval, "the protected cluster would be left without a worker: approve, or undo the change")
	}
	return nil
}

func setRemovedHold(name string) *Hold {
	return hold(HoldApproval, "set %s has left the plan and still has nodes: put it back, with replicas: 0 if they are to go, or approve", name)
}

func (g *guarded) teardownHold() *Hold {
	switch {
	case g.cluster.StrayState != "":
		return hold(HoldApproval, `this cluster may not be meant, as %s: write state: "absent" into its own plan, or approve`, g.cluster.StrayState)
	case g.wasProtected():
		return hold(HoldApproval, "the change that tears the cluster down also lifts its protection: approve, or undo the change")
	}
	return nil
}

func (g *guarded) wasProtected() bool { return g.record != nil && g.record.Protected }

// dropsLastWorker reports whether an action deletes a worker of a cluster that is to have none.
func (g *guarded) dropsLastWorker(a Action) bool {
	if g.cluster.Absent || g.cluster.Replicas(schema.RoleWorker) > 0 {
		return false
	}
	return slices.ContainsFunc(deletesOf(a), func(change SetChange) bool {
		set := g.cluster.Set(change.Set)
		return set != nil && set.Role == schema.RoleWorker
	})
}

// deletesOf returns the sets of which a budgeted action deletes nodes.
func deletesOf(a Action) []SetChange {
	if a.Sets == nil {
		return []SetChange{{Set: a.Object.Mark.Set, Deletes: 1}}
	}
	return slices.DeleteFunc(slices.Clone(a.Sets), func(change SetChange) bool { return change.Deletes == 0 })
}

// holdNode holds a delete, and all that goes or is done for the sake of it.
func (g *guarded) holdNode(held Action, why *Hold) {
	if g.byNode == nil {
		g.byNode = map[string][]int{}
		for i, a := range g.actions {
			g.byNode[a.Node] = append(g.byNode[a.Node], i)
		}
	}
	for _, i := range g.byNode[held.Node] {
		if a := &g.actions[i]; a.Writes() && a.Power != PowerOn {
			// The fleet's budget comes first, as it takes more than this cluster's approval.
			if why.Code == HoldBudget && a.Hold != nil && a.Hold.approvalID == why.approvalID {
				a.Hold = nil
			}
			a.Hold = stricter(a.Hold, why)
			keepTraffic(g.actions, *a, why)
		}
	}
}
