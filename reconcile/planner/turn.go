package planner

import (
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
		if g.stopped || len(g.rollouts.due) == 0 && !g.rollouts.wantsTurn {
			continue
		}
		if g.switchedOff() {
			// It could do nothing with a turn but keep it from the others.
			g.awaitTurn(hold(HoldUnhealthy, "the cluster is stopped, so it is left alone"))
			continue
		}
		gate, change := gates[g.cluster.Stage], g.rollouts.asked
		if len(change) == 0 {
			change = notAdmitted(g.start, g.rollouts.due) // Only to tell what it will wait for.
		}
		closed := stricter(gate.pass(g, change), f.orderHold(g, waiting))
		why, admitted := closed, g.rollouts.asked
		if closed != nil {
			admitted = nil
		}
		if g.rollouts.wantsTurn && (closed == nil || g.rollouts.upkeepAsks) {
			full := line.fullHold(g)
			if why = stricter(closed, full); full == nil && f.actsOn(g.view.Name) {
				clusters[i] = f.check(g.admit(admitted))
				clusters[i].overridesStale = g.overridesStale
				line.rolling = with(line.rolling, g.view.Name)
			}
		}
		if len(change) > 0 {
			clusters[i].notes = append(clusters[i].notes, gate.notes...)
		}
		clusters[i].awaitTurn(why)
		clusters[i].gate = closed
		if len(g.rollouts.asked) > 0 && (why != nil || !g.rollouts.wantsTurn) {
			waiting = append(waiting, g)
		}
	}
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
		if g.state.Rolling && !g.cluster.Absent {
			l.rolling = with(l.rolling, g.view.Name)
			if !g.rollouts.underWay && f.orderHold(g, asking) != nil {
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
func (f *fleetSummary) orderHold(g *guarded, waiting []*guarded) *Hold {
	if len(f.Fleet.Stages) > 0 || g.heals(g.rollouts.asked) {
		return nil
	}
	for _, earlier := range waiting {
		for _, d := range earlier.rollouts.asked {
			if slices.ContainsFunc(g.rollouts.asked, func(own disruption) bool { return own.alike == d.alike }) {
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
