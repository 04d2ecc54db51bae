package planner

import (
	"fmt"

	"github.com/planctl/planctl/providers"
)

// fleetDeletes counts the nodes that one change would delete across the fleet.
type fleetDeletes struct {
	scaled, tornDown int
	teardowns        int
}

func countDeletes(drafts []*Draft) fleetDeletes {
	var fleet fleetDeletes
	for _, d := range drafts {
		n := len(d.unapprovedDeletes())
		switch {
		case n == 0 || d.plan.Paused:
		case d.askedTeardown():
			fleet.teardowns++
			fleet.tornDown += n
		default:
			fleet.scaled += n
		}
	}
	return fleet
}

// askedTeardown reports whether a plan asks for the teardown, as against a prune.
func (d *Draft) askedTeardown() bool { return d.cluster.Absent && d.view.Cluster != nil }

// unapprovedDeletes returns the actions that count against a budget.
func (d *Draft) unapprovedDeletes() []Action {
	if d.cluster.Absent && d.facts.TearingDown {
		return nil
	}
	var deletes []Action
	for _, a := range d.plan.Actions {
		if a.budgeted && !approved(d.facts, a.step) {
			deletes = append(deletes, a)
		}
	}
	return deletes
}

// checkBudget holds all of a cluster's deletes, or none.
func (f *fleetView) checkBudget(r *review) {
	deletes := r.unapprovedDeletes()
	if len(deletes) == 0 {
		r.facts.OverBudget = ""
		return
	}
	excess := ""
	if !r.askedTeardown() {
		excess = f.clusterExcess(r, deletes)
	}
	total, exempt := f.deletes.scaled, r.askedTeardown()
	if f.deletes.teardowns > 1 {
		total, exempt = total+f.deletes.tornDown, false
	}
	if limit := f.Fleet.Budget.Fleet; total > limit && !exempt {
		r.facts.OverBudget = r.cluster.Hash
		excess = fmt.Sprintf("this change deletes %d nodes of the fleet, and the budget is %d", total, limit)
	} else if r.facts.OverBudget != "" {
		excess = "these deletes were part of a change that was over the fleet's budget"
	}
	if excess == "" && !f.Partial {
		return
	}

	holds := map[string]*Hold{}
	for _, a := range deletes {
		holds[a.Node] = waitsForSites()
		if excess != "" {
			holds[a.Node] = hold(HoldBudget, "%s: approve, or undo the change", excess).until(a.step)
		}
	}
	for i := range r.actions {
		if a := &r.actions[i]; a.Writes() && holds[a.Node] != nil {
			a.Hold = graver(a.Hold, holds[a.Node])
			// A node that stays keeps its traffic: the update that would let go of it waits too.
			for _, j := range a.After {
				if user := &r.actions[j]; a.Kind == providers.KindNode && user.Verb == Update && user.Object != nil {
					user.Hold = graver(user.Hold, holds[a.Node])
				}
			}
		}
	}
}

func (f *fleetView) clusterExcess(r *review, deletes []Action) string {
	budget := f.Fleet.Budget
	if len(deletes) > budget.Cluster {
		return fmt.Sprintf("this change deletes %d nodes of the cluster, and the budget is %d", len(deletes), budget.Cluster)
	}
	going, size := map[string]int{}, map[string]int{}
	for _, a := range deletes {
		going[a.Object.Mark.Set]++
	}
	for _, vm := range r.view.VMs() {
		size[vm.Mark.Set]++
	}
	for _, a := range deletes {
		if set := a.Object.Mark.Set; going[set] > budget.Set && 2*going[set] > size[set] {
			return fmt.Sprintf("this change deletes %d of the %d nodes of %s, and the budget is %d or half", going[set], size[set], set, budget.Set)
		}
	}
	return ""
}
