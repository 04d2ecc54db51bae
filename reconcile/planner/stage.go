package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A stageGate is what the clusters of one stage wait for in the stages before it.
type stageGate struct {
	// order holds them while an earlier cluster is not settled, and soak while one has not been so for long enough.
	order, soak *Hold
	// skipped tells of the earlier clusters that do not count.
	skipped []string
}

// gates returns the gate of each stage, by name. The first has none.
func (f *fleetSummary) gates(clusters []*guarded) map[string]stageGate {
	if len(f.Fleet.Stages) < 2 || !slices.ContainsFunc(clusters, func(g *guarded) bool { return len(g.rollouts.due) > 0 }) {
		return nil
	}
	byName, gates := map[string]*guarded{}, map[string]stageGate{}
	for _, g := range clusters {
		byName[g.view.Name] = g
	}
	for i, stage := range f.Fleet.Stages[1:] {
		gates[stage.Name] = f.gateAfter(f.Fleet.Stages[:i+1], stage.Soak, byName)
	}
	return gates
}

func (f *fleetSummary) gateAfter(earlier []schema.Stage, soak time.Duration, byName map[string]*guarded) (gate stageGate) {
	var longest time.Duration
	for _, stage := range earlier {
		var names, unsettled []string
		for _, plan := range f.Fleet.Clusters {
			g := byName[plan.Name]
			switch {
			case plan.Stage != stage.Name || plan.Absent:
			case f.Fleet.PausedBy(plan) != "":
				gate.skipped = append(gate.skipped, plan.Name+" is paused")
			case plan.Stopped:
				gate.skipped = append(gate.skipped, plan.Name+" is stopped")
			case g == nil:
				names, unsettled = append(names, plan.Name), append(unsettled, plan.Name+" is unknown")
			case g.switchedOff():
				gate.skipped = append(gate.skipped, plan.Name+" is stopped")
			case g.unsettled(g.actions) != "":
				names, unsettled = append(names, plan.Name), append(unsettled, plan.Name+" "+g.unsettled(g.actions))
			default:
				if left, why := g.soakLeft(soak); left > longest {
					longest, gate.soak = left, why
				}
			}
		}
		if len(unsettled) > 0 && gate.order == nil {
			gate.order = hold(HoldStage, "waits for stage %s: %s", stage.Name, firstFew(unsettled)).behind(names...)
		}
	}
	if why := unreadPlans(f.Fleet); why != "" {
		gate.order = hold(HoldStage, "the earlier stages may have clusters whose plans were not read: %s", why)
	}
	return gate
}

// unreadPlans says how to have all of the fleet's plans read, if some may not have been.
func unreadPlans(fleet *schema.Fleet) string {
	above := func(file string) bool { return fleet.Scope != "." && !strings.HasPrefix(file, fleet.Scope+"/") }
	switch {
	case fleet.Whole:
	case len(fleet.Errors()) > 0:
		return "fix the errors"
	case slices.ContainsFunc(fleet.Anchors, above):
		return "sync the whole repository, and narrow it with --cluster or --selector"
	}
	return ""
}

func firstFew(texts []string) string {
	const few = 3
	if len(texts) > few {
		return fmt.Sprintf("%s; and %d more", strings.Join(texts[:few], "; "), len(texts)-few)
	}
	return strings.Join(texts, "; ")
}

// switchedOff reports whether a person has stopped all of a cluster's VMs. In a rollout, its new machine may have.
func (g *guarded) switchedOff() bool {
	vms := g.view.VMs()
	for _, vm := range vms {
		if vm.Phase != providers.Stopped || vm.OwnStop {
			return false
		}
	}
	return len(vms) > 0 && !g.start.Rolling && !g.view.HasSiteDown() && g.view.Source.Invalid == ""
}

// soakLeft returns for how much longer a settled cluster has to stay healthy, and the hold that says so.
func (g *guarded) soakLeft(soak time.Duration) (time.Duration, *Hold) {
	if soak == 0 || g.view.Forecast {
		return 0, nil
	}
	stored := stateOf(g.record).Soak
	if stored.Machines == "" || stored != g.state.Soak {
		return soak + time.Minute, hold(HoldSoak, "waits until %s has been healthy for %s, from when a sync of it notes that", g.view.Name, schema.Span(soak))
	}
	end := stored.Since.Add(soak)
	if g.asleep {
		return end.Sub(g.state.Sleep.Since), hold(HoldSoak, "waits until %s has been healthy for %s, which its sleep does not count towards", g.view.Name, schema.Span(soak))
	}
	return end.Sub(g.view.Now), hold(HoldSoak, "waits until %s has been healthy for %s, at %s", g.view.Name, schema.Span(soak), end.Format(timeLayout)).ending(end)
}

// pass returns what keeps a change from a cluster of the gate's stage.
func (gate stageGate) pass(g *guarded, change []disruption) *Hold {
	switch {
	case len(change) == 0 || g.heals(change):
		return nil
	case gate.order != nil || g.reverts(change) || g.skipsSoak():
		return gate.order
	}
	return gate.soak
}

// heals reports whether a change takes back one that is under way, or that may have done harm. That waits for no other cluster.
func (g *guarded) heals(change []disruption) bool {
	return (g.start.Rolling || g.ailment != "") && g.reverts(change)
}
