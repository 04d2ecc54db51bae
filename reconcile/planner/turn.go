package planner

import (
	"maps"
	"slices"
	"strings"
)

// grantTurns lets clusters start to roll, by name, once their gate is open and while few enough others of their
// stage do. A rollout that has failed keeps its turn, and so stops those after it.
func (f *fleetSummary) grantTurns(clusters []*guarded) {
	if f.Partial {
		return
	}
	gates, line := f.gates(clusters), f.lineUp(clusters)
	var waiting []*guarded
	for i, g := range clusters {
		if g.stopped || g.asleep || len(g.rollouts.due) == 0 && !g.rollouts.wantsTurn {
			continue
		}
		if g.switchedOff() {
			// It could do nothing with a turn but keep it from the others.
			g.awaitTurn(hold(HoldUnhealthy, "the cluster is stopped, so it is left alone"))
			continue
		}
		gate := gates[g.cluster.Stage]
		admitted, passes, closed := g.sift(func(change []disruption) *Hold {
			return stricter(gate.pass(g, change), f.orderHold(g, change, waiting))
		})
		why := closed
		if g.rollouts.wantsTurn && passes {
			full := line.fullHold(g)
			if why = stricter(full, closed); full == nil && f.actsOn(g.view.Name) {
				clusters[i] = f.check(g.admit(admitted))
				clusters[i].overridesStale = g.overridesStale
				line.rolling = with(line.rolling, g.view.Name)
			}
		}
		if len(gate.skipped) > 0 && len(notAdmitted(g.start, g.rollouts.due)) > 0 {
			clusters[i].notes = append(clusters[i].notes, "it does not wait for every earlier cluster: "+firstFew(gate.skipped))
		}
		clusters[i].awaitTurn(why)
		clusters[i].gate = closed
		if len(g.rollouts.asked) > 0 && (why != nil || !g.rollouts.wantsTurn) {
			waiting = append(waiting, g)
		}
	}
}

// sift returns the changes that a gate lets through, whether it lets any group through, and its hold for the others.
// Of a cluster that does not ask yet, as it lacks an approval, it returns only what it will wait for.
func (g *guarded) sift(gate func([]disruption) *Hold) (admitted []disruption, passes bool, closed *Hold) {
	if len(g.rollouts.asked) == 0 {
		return nil, false, gate(notAdmitted(g.start, g.rollouts.due))
	}
	for _, group := range slices.Sorted(maps.Keys(g.rollouts.asked)) {
		change := g.rollouts.asked[group]
		if why := gate(change); why != nil {
			closed = stricter(closed, why)
		} else {
			admitted, passes = append(admitted, change...), true
		}
	}
	return admitted, passes, closed
}

// awaitTurn gives the actions that lack only their turn the reason, if there is one.
func (g *guarded) awaitTurn(why *Hold) {
	for i := range g.actions {
		if a := &g.actions[i]; why != nil && a.Hold != nil && a.Hold.Code == HoldRollout {
			a.Hold = why
		}
	}
}

// A line is the fleet's clusters as they queue for turns.
type line struct {
	*fleetSummary
	// rolling names those that have a turn, sorted.
	rolling []string
	// yielding names those of them that now wait for a cluster of an earlier name, which so cannot wait for them.
	yielding []string
}

func (f *fleetSummary) lineUp(clusters []*guarded) *line {
	l := &line{fleetSummary: f, rolling: distinct(f.Rolling)}
	var asking []*guarded
	for _, g := range clusters {
		skipped := g.pausedInPlans() && len(f.Fleet.Stages) > 0
		if g.state.Rolling && !g.cluster.Absent && !skipped {
			l.rolling = with(l.rolling, g.view.Name)
			advances := g.rollouts.underWay && !slices.ContainsFunc(g.actions, Action.NeedsPerson)
			if !advances && f.orderHold(g, g.rollouts.allAsked(), asking) != nil {
				l.yielding = append(l.yielding, g.view.Name)
			}
		}
		if len(g.rollouts.asked) > 0 && !g.stopped && !g.switchedOff() {
			asking = append(asking, g)
		}
	}
	return l
}

// orderHold keeps the order of names in a fleet without stages. A cluster that waits for a person holds no other,
// as its name may come before that of the cluster which is meant to try a change.
func (f *fleetSummary) orderHold(g *guarded, change []disruption, waiting []*guarded) *Hold {
	if len(f.Fleet.Stages) > 0 || len(change) == 0 || g.heals(change) {
		return nil
	}
	for _, earlier := range waiting {
		for _, d := range earlier.rollouts.allAsked() {
			if slices.ContainsFunc(change, func(own disruption) bool { return own.alike == d.alike }) {
				return hold(HoldRollout, "waits until %s has taken the same change", earlier.view.Name).behind(earlier.view.Name)
			}
		}
	}
	return nil
}

// fullHold holds a cluster while its stage has no turn to spare.
func (l *line) fullHold(g *guarded) *Hold {
	own := g.view.Name
	ahead := slices.DeleteFunc(distinct(l.rolling, l.Claims), func(name string) bool {
		// Of two claims, that of the later name yields. A cluster that has a turn keeps it, unless it has yielded.
		behind := name >= own && (g.state.Rolling || !slices.Contains(l.rolling, name) || slices.Contains(l.yielding, name))
		other := l.Fleet.Cluster(name)
		return name == own || behind || other != nil && other.Stage != g.cluster.Stage
	})
	if len(ahead) < max(l.Fleet.StageOf(g.cluster).ConcurrentRollouts, 1) {
		return nil
	}
	return hold(HoldRollout, "waits until the rollout of %s has ended well", strings.Join(ahead, ", ")).behind(ahead...)
}
