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

func countDeletes(proposals []*Proposal) fleetDeletes {
	var fleet fleetDeletes
	asked := 0
	for _, d := range proposals {
		_, n := tally(d.unapprovedDeletes())
		if n == 0 || d.pausedInPlans() || d.forbidsTeardown() {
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
func (p *Proposal) askedTeardown() bool { return p.cluster.Absent && p.view.Cluster != nil }

// unapprovedDeletes returns the actions that count against a budget.
func (p *Proposal) unapprovedDeletes() []Action {
	if p.cluster.Absent && p.state.TearingDown {
		return nil
	}
	var deletes []Action
	for _, a := range p.plan.Actions {
		if a.budgeted && !approved(p.state, a.approvalID) {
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
func (f *fleetSummary) checkBudget(g *guarded) {
	deletes := g.unapprovedDeletes()
	if g.asleep {
		return
	}
	if len(deletes) == 0 {
		g.state.OverBudget = ""
		return
	}
	excess := f.fleetExcess(g)
	switch {
	case excess != "":
		g.state.OverBudget = cmp.Or(g.state.OverBudget, g.cluster.PublicHash)
	case g.state.OverBudget != "" && g.cluster.Absent:
		excess = "this teardown was one of several in a change"
	case g.state.OverBudget != "":
		excess = "these deletes were part of a change that was over the fleet's budget"
	case !g.askedTeardown():
		excess = f.clusterExcess(g, deletes)
	}
	unknown := f.unknownExcess(g)
	for _, a := range deletes {
		switch {
		case excess != "":
			g.holdNode(a, hold(HoldBudget, "%s: approve, or undo the change", excess).until(a.approvalID))
		case f.Partial:
			g.holdNode(a, sitesHold())
		case unknown != "":
			g.holdNode(a, hold(HoldUnknown, "%s, as %s: fix that, or approve", unknown, strings.Join(f.Unknowns.Causes, ", and ")).until(a.approvalID))
		}
	}
}

// fleetExcess says how a cluster's deletes are too many together with those of the others.
func (f *fleetSummary) fleetExcess(g *guarded) string {
	exempt := g.askedTeardown() && f.deletes.teardowns <= 1
	if limit := f.Fleet.Budget.Fleet; f.deletes.nodes > limit && !exempt {
		return fmt.Sprintf("this change deletes %d nodes of the fleet, and the budget is %d", f.deletes.nodes, limit)
	}
	if g.cluster.Absent && f.deletes.teardowns > 1 {
		return fmt.Sprintf("this change tears down %d clusters", f.deletes.teardowns)
	}
	return ""
}

// unknownExcess says how they may be, with those that cannot be counted.
func (f *fleetSummary) unknownExcess(g *guarded) string {
	if g.cluster.Absent && f.Unknowns.Teardown {
		return "this change may tear down another cluster too"
	}
	if limit := f.Fleet.Budget.Fleet; f.deletes.nodes+f.Unknowns.Deletes > limit && !g.askedTeardown() {
		return fmt.Sprintf("this change may delete more than the fleet's budget of %d nodes", limit)
	}
	return ""
}

// storesExcess reports whether the record is about to learn that the cluster's deletes are over the fleet's budget.
func (g *guarded) storesExcess() bool {
	return g.state.OverBudget != "" && g.record != nil && g.record.OverBudget != g.state.OverBudget && g.actions[0].Hold == nil
}

// keepBudgetWhole lets an approval take a cluster's deletes out of the fleet's count only
// when the other clusters' records hold theirs. The rest might else fit the budget, and go unapproved.
func (f *fleetSummary) keepBudgetWhole(clusters []*guarded) {
	var why *Hold
	if f.Partial {
		why = sitesHold()
	}
	unstored := 0
	for _, r := range clusters {
		if !r.storesExcess() {
			continue
		}
		unstored++
		if !f.actsOn(r.view.Name) {
			why = stricter(why, hold(HoldBudget, "the same change deletes nodes of %s, whose record has to hold them first: "+
				"sync without --cluster", r.view.Name))
		}
		why = stricter(why, hold(HoldTurn, "waits until the records of the other clusters hold their deletes"))
	}
	for _, r := range clusters {
		r.fleetwide = unstored > 0 && r.holds(HoldBudget) && (unstored > 1 || !r.storesExcess())
		if why == nil || !r.liftsBudget {
			continue
		}
		r.stopped = true
		for i := range r.actions {
			if a := &r.actions[i]; a.Writes() {
				a.Hold = stricter(a.Hold, why)
			}
		}
	}
}

func (f *fleetSummary) clusterExcess(g *guarded, deletes []Action) string {
	budget := f.Fleet.Budget
	going, total := tally(deletes)
	if total > budget.Cluster {
		return fmt.Sprintf("this change deletes %d nodes of the cluster, and the budget is %d", total, budget.Cluster)
	}
	size := map[string]int{}
	for _, vm := range g.view.VMs() {
		size[vm.Mark.Set]++
	}
	for _, set := range slices.Sorted(maps.Keys(going)) {
		if going[set] > budget.Set && 2*going[set] > size[set] {
			return fmt.Sprintf("this change deletes %d of the %d nodes of %s, and the budget is %d or half", going[set], size[set], set, budget.Set)
		}
	}
	return ""
}
