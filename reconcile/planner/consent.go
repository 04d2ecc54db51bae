package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Only a plan that names a loss is consent to it. The deletes here follow from something that
// a plan lacks, or may not mean, so they wait for approval whatever their number.

// checkConsent holds the deletes that the plan does not clearly ask for.
func (r *guarded) checkConsent() {
	r.keepAddresses()
	for _, a := range r.unapprovedDeletes() {
		why := r.consentDoubt(a)
		if why == nil {
			continue
		}
		r.holdNode(a, why.until(a.approvalID))
		// If this change lifted the protection, the next pass would see no doubt.
		r.state.Protected = r.state.Protected || r.wasProtected() && r.dropsLastWorker(a)
	}
}

// keepAddresses holds the release of a floating IP whose node stays, unless the plan says false.
func (r *guarded) keepAddresses() {
	for i, a := range r.actions {
		if a.Verb != Delete || a.InGuest || a.Kind == providers.KindNode || !a.Object.Floating.IsValid() || r.cluster.Absent {
			continue
		}
		set := r.cluster.Set(a.Object.Mark.Set)
		stays := slices.ContainsFunc(r.plan.Nodes, func(n NodeStatus) bool { return n.Name == a.Node && n.ID != "" && n.State != NodeDeleting })
		// What an lb node has follows from the endpoint, whose changes are approved as a whole.
		if set == nil || set.Proxy || set.Floating.Wanted() || set.Floating.Declined || !stays || r.deletesVM(a.Node) {
			continue
		}
		step := approvalOf("delete", a.Object, nil)
		if r.actions[i].approvalID = step; !approved(r.state, step) {
			r.actions[i].Hold = stricter(a.Hold, hold(HoldApproval, "the plan no longer states floatingIP for %s, and the addresses "+
				"would not come back: write floatingIP: false, or approve", set.Name).until(step))
		}
	}
}

func (r *guarded) deletesVM(node string) bool {
	return slices.ContainsFunc(r.actions, func(a Action) bool { return a.Kind == providers.KindNode && a.Name == node && a.Destroys() })
}

func (r *guarded) consentDoubt(a Action) *Hold {
	if r.cluster.Absent {
		return r.teardownDoubt()
	}
	if a.Sets == nil && !isLive(a.Object) {
		return nil
	}
	for _, change := range deletesOf(a) {
		switch set := r.cluster.Set(change.Set); {
		case set == nil:
			return setLeft(change.Set)
		case set.CountFrom != r.lastOrigin().CountsFrom[set.Name] && set.CountFrom != "" && !slices.Contains(set.Retire, a.Node):
			return hold(HoldApproval, "the plan does not state replicas for %s, which would have %d, by %s: state it, or approve",
				set.Name, set.Replicas, set.CountFrom)
		}
	}
	if (r.state.Protected || r.wasProtected()) && r.dropsLastWorker(a) {
		return hold(HoldApproval, "the protected cluster would be left without a worker: approve, or undo the change")
	}
	return nil
}

func setLeft(name string) *Hold {
	return hold(HoldApproval, "set %s has left the plan and still has nodes: put it back, with replicas: 0 if they are to go, or approve", name)
}

func (r *guarded) teardownDoubt() *Hold {
	switch {
	case r.cluster.StrayState != "":
		return hold(HoldApproval, `this cluster may not be meant, as %s: write state: "absent" into its own plan, or approve`, r.cluster.StrayState)
	case r.wasProtected():
		return hold(HoldApproval, "the change that tears the cluster down also lifts its protection: approve, or undo the change")
	}
	return nil
}

func (r *guarded) wasProtected() bool { return r.record != nil && r.record.Protected }

// dropsLastWorker reports whether an action deletes a worker of a cluster that is to have none.
func (r *guarded) dropsLastWorker(a Action) bool {
	if r.cluster.Absent || r.cluster.Replicas(schema.RoleWorker) > 0 {
		return false
	}
	return slices.ContainsFunc(deletesOf(a), func(change SetChange) bool {
		set := r.cluster.Set(change.Set)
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
func (r *guarded) holdNode(held Action, why *Hold) {
	if r.byNode == nil {
		r.byNode = map[string][]int{}
		for i, a := range r.actions {
			r.byNode[a.Node] = append(r.byNode[a.Node], i)
		}
	}
	for _, i := range r.byNode[held.Node] {
		if a := &r.actions[i]; a.Writes() {
			// The fleet's budget comes first, as it takes more than this cluster's approval.
			if why.Code == HoldBudget && a.Hold != nil && a.Hold.approvalID == why.approvalID {
				a.Hold = nil
			}
			a.Hold = stricter(a.Hold, why)
			keepTraffic(r.actions, *a, why)
		}
	}
}
