package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fleetDeletes counts the nodes that one change would delete across the fleet.
type fleetDeletes struct {
	// nodes leaves out those of a teardown that a plan asks for, if it is the only teardown.
	nodes     int
	teardowns int
}

func countDeletes(drafts []*Draft) fleetDeletes {
	var fleet fleetDeletes
	asked := 0
	for _, d := range drafts {
		_, n := tally(d.unapprovedDeletes())
		if n == 0 || d.plan.Paused || d.forbidsTeardown() {
			continue
		}
		if d.cluster.Absent {
			fleet.teardowns++
		}
		if d.askedTeardown() {
			asked += n
		} else {
			fleet.nodes += n
		}
	}
	if fleet.teardowns > 1 {
		fleet.nodes += asked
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

// tally counts the nodes that some actions delete.
func tally(deletes []Action) (bySet map[string]int, total int) {
	bySet = map[string]int{}
	for _, a := range deletes {
		for _, change := range deletesOf(a) {
			bySet[change.Set] += change.Deletes
			total += change.Deletes
		}
	}
	return bySet, total
}

// checkBudget holds all of a cluster's deletes, or none.
func (f *fleetView) checkBudget(r *review) {
	deletes := r.unapprovedDeletes()
	if len(deletes) == 0 {
		r.facts.OverBudget = ""
		return
	}
	excess := f.fleetExcess(r)
	switch {
	case excess != "":
		r.facts.OverBudget = cmp.Or(r.facts.OverBudget, r.cluster.PublicHash)
	case r.facts.OverBudget != "" && r.cluster.Absent:
		excess = "this teardown was one of several in a change"
	case r.facts.OverBudget != "":
		excess = "these deletes were part of a change that was over the fleet's budget"
	case !r.askedTeardown():
		excess = f.clusterExcess(r, deletes)
	}
	unknown := f.unknownExcess(r)
	for _, a := range deletes {
		switch {
		case excess != "":
			r.holdNode(a, hold(HoldBudget, "%s: approve, or undo the change", excess).until(a.step))
		case f.Partial:
			r.holdNode(a, waitsForSites())
		case unknown != "":
			r.holdNode(a, hold(HoldUnknown, "%s, as %s: fix that, or approve", unknown, strings.Join(f.Unjudged.Causes, ", and ")).until(a.step))
		}
	}
}

// fleetExcess says how a cluster's deletes are too many together with those of the others.
func (f *fleetView) fleetExcess(r *review) string {
	exempt := r.askedTeardown() && f.deletes.teardowns <= 1
	if limit := f.Fleet.Budget.Fleet; f.deletes.nodes > limit && !exempt {
		return fmt.Sprintf("this change deletes %d nodes of the fleet, and the budget is %d", f.deletes.nodes, limit)
	}
	if r.cluster.Absent && f.deletes.teardowns > 1 {
		return fmt.Sprintf("this change tears down %d clusters", f.deletes.teardowns)
	}
	return ""
}

// unknownExcess says how they may be, with those that cannot be counted.
func (f *fleetView) unknownExcess(r *review) string {
	if r.cluster.Absent && f.Unjudged.Teardown {
		return "this change may tear down another cluster too"
	}
	if limit := f.Fleet.Budget.Fleet; f.deletes.nodes+f.Unjudged.Deletes > limit && !r.askedTeardown() {
		return fmt.Sprintf("this change may delete more than the fleet's budget of %d nodes", limit)
	}
	return ""
}

// storesExcess reports whether the record is about to learn that the cluster's deletes are over the fleet's budget.
func (r *review) storesExcess() bool {
	return r.facts.OverBudget != "" && r.record != nil && r.record.OverBudget != r.facts.OverBudget && r.actions[0].Hold == nil
}

// keepBudgetWhole lets an approval take a cluster's deletes out of the fleet's count only
// when the other clusters' records hold theirs. The rest might else fit the budget, and go unapproved.
func (f *fleetView) keepBudgetWhole(reviews []*review) {
	var why *Hold
	if f.Partial {
		why = waitsForSites()
	}
	unstored := 0
	for _, r := range reviews {
		if !r.storesExcess() {
			continue
		}
		unstored++
		if len(f.Only) > 0 && !slices.Contains(f.Only, r.view.Name) {
			why = graver(why, hold(HoldBudget, "the same change deletes nodes of %s, whose record has to hold them first: "+
				"sync without --cluster", r.view.Name))
		}
		why = graver(why, hold(HoldTurn, "waits until the records of the other clusters hold their deletes"))
	}
	for _, r := range reviews {
		r.fleetwide = unstored > 0 && r.holds(HoldBudget) && (unstored > 1 || !r.storesExcess())
		if why == nil || !r.liftsBudget {
			continue
		}
		r.stopped = true
		for i := range r.actions {
			if a := &r.actions[i]; a.Writes() {
				a.Hold = graver(a.Hold, why)
			}
		}
	}
}

func (f *fleetView) clusterExcess(r *review, deletes []Action) string {
	budget := f.Fleet.Budget
	going, total := tally(deletes)
	if total > budget.Cluster {
		return fmt.Sprintf("this change deletes %d nodes of the cluster, and the budget is %d", total, budget.Cluster)
	}
	size := map[string]int{}
	for _, vm := range r.view.VMs() {
		size[vm.Mark.Set]++
	}
	for _, set := range slices.Sorted(maps.Keys(going)) {
		if going[set] > budget.Set && 2*going[set] > size[set] {
			return fmt.Sprintf("this change deletes %d of the %d nodes of %s, and the budget is %d or half", going[set], size[set], set, budget.Set)
		}
	}
	return ""
}
