package reconcile

import (
	"slices"

	"github.com/planctl/planctl/reconcile/planner"
)

// lookAhead starts what a new revision calls for, before any cluster has been planned again.
//
// Where the last observation suggests that a changed plan needs a write, the lease is taken at once.
// The site is then observed once and not twice. The guess leads to nothing else: what is
// written follows from that observation.
func (l *loop) lookAhead() {
	sites, writers := l.sortedSites(), l.writers()
	for _, c := range l.clusters {
		if c.busy || c.inspecting {
			continue
		}
		l.locate(c, sites)
		if !l.mayGuess(c) || writers[c.home] >= cap(c.home.Slots) {
			continue
		}
		writers[c.home]++
		view, _ := l.view(c)
		if guess := l.guess(c, view); guess != nil {
			l.takeLease(c, view, guess)
		}
	}
	l.observe()
}

// mayGuess reports whether a cluster's plan has changed since its sites, which all answer, were seen.
func (l *loop) mayGuess(c *cluster) bool {
	if c.spec == nil || c.home == nil || c.lease == nil || c.leased() || !l.writes(c) || l.stopping() {
		return false
	}
	return c.home.tried < c.specChanged && !slices.ContainsFunc(c.sites, func(s *site) bool { return s.observation == nil || s.err != nil })
}

// guess returns the plan of a cluster that exists, is free, and has a write that nothing holds, or else nil.
func (l *loop) guess(c *cluster, view planner.View) *planner.Plan {
	record := view.Home().Record
	if record == nil {
		return nil
	}
	if rival, _ := c.lease.Rival(record, view.Now); rival != "" {
		return nil
	}
	fleet := planner.FleetView{Fleet: l.revision.Fleet, Approve: l.options.Approve, Partial: true}
	guess := planner.Guard([]*planner.Proposal{planner.Propose(view)}, fleet)[0]
	runs := func(a planner.Action) bool { return a.Writes() && a.Hold == nil && a.Kind != planner.KindRecord }
	if len(guess.Errors) > 0 || !slices.ContainsFunc(guess.Actions, runs) {
		return nil
	}
	return &guess
}
