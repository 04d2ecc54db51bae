package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/reconcile/planner"
)

// propose runs the planner's first steps for each cluster that has news.
func (l *loop) propose() {
	sites := l.sortedSites()
	for _, c := range l.clusters {
		if !c.outdated || c.busy || c.inspecting {
			continue
		}
		c.outdated = false
		l.locate(c, sites)
		switch {
		case c.home == nil:
			l.dropProposal(c)
			if len(c.sites) == 0 && c.spec == nil && (l.revision.Fleet.Whole || c.plan.Nodes == nil || l.allAnswer()) {
				delete(l.clusters, c.name)
			}
		case c.home.err != nil:
			l.dropProposal(c)
			l.endPass(c, true)
		case !slices.ContainsFunc(c.sites, func(s *site) bool { return s.tried <= max(c.specChanged, c.wrote) }):
			l.proposeCluster(c)
		}
	}
}

func (l *loop) sortedSites() (sites []*site) {
	for _, name := range slices.Sorted(maps.Keys(l.sites)) {
		sites = append(sites, l.sites[name])
	}
	return sites
}

// allAnswer reports whether each site has been observed, and so would show a cluster that it has.
func (l *loop) allAnswer() bool {
	for _, s := range l.sites {
		if s.observation == nil {
			return false
		}
	}
	return len(l.sites) > 0
}

func (l *loop) dropProposal(c *cluster) {
	l.unguarded = l.unguarded || c.proposal != nil
	c.proposal, c.agenda.Open = nil, false
}

// locate finds a cluster's sites. Of two that lead to the same place it takes one.
func (l *loop) locate(c *cluster, all []*site) {
	c.sites = nil
	if c.spec != nil {
		for _, name := range c.spec.Sites() {
			if s := l.sites[name]; s != nil {
				c.sites = append(c.sites, s)
			}
		}
	}
	for _, s := range all {
		if s.observation.shows(c.name) && !slices.ContainsFunc(c.sites, s.samePlace) {
			c.sites = append(c.sites, s)
		}
	}

	var home *site
	switch {
	case c.spec != nil:
		home = l.sites[c.spec.Site]
	case len(c.sites) > 0 && l.revision.Fleet.Whole:
		// Only a whole, valid repository proves that a plan is gone.
		home = slices.MaxFunc(c.sites, func(a, b *site) int {
			return planner.Precedence(a.record(c.name)) - planner.Precedence(b.record(c.name))
		})
	}
	if home != nil && home.record(c.name) != nil {
		// The record tells of the sites that the plan has ceased to name.
		for _, s := range all {
			_, noted := home.record(c.name).Sites[s.name]
			if noted && !slices.Contains(c.sites, s) && !slices.ContainsFunc(c.sites, s.samePlace) {
				c.sites = append(c.sites, s)
			}
		}
	}
	if home != c.home {
		c.home, c.lease = home, nil
	}
	if c.lease == nil && home != nil && home.Provider != nil {
		c.lease = l.newLease(home)
	}
}

func (l *loop) newLease(s *site) *lease.Lease { return lease.New(s.Provider, l.holder) }

// proposeCluster plans a cluster from its sites' observations, after an inspection of its guests if it needs one.
func (l *loop) proposeCluster(c *cluster) {
	view, seen := l.view(c)
	if l.awaitsRecent(c, view) {
		c.outdated = true
		return
	}
	began := c.home.observation.began
	finish := func(state planner.GuestState) {
		view.Guest, c.guest = state, state
		c.proposal, c.observed, c.claimsTurn, l.unguarded = planner.Propose(view), seen, false, true
		c.passBegan, c.listed = began, began
	}
	inspector, archive := l.options.Inspector, l.revision.Archive
	inspects := inspector != nil && c.spec != nil && l.watches(c.name) && inspector.Concerns(c.spec) && !view.Sleeps()
	looksBack := archive != nil && c.invalid == "" && unseen(view) && l.selected(c.name)
	if !inspects && !looksBack {
		finish(planner.GuestState{})
		return
	}
	c.inspecting = true
	planned, started := c.specChanged, time.Now()
	consoles, release := c.openConsoles()
	l.start(func() func() {
		defer release()
		var state planner.GuestState
		if inspects {
			state = c.joins.addFailures(l.abort, consoles, view, inspector.Inspect(l.abort, view))
		}
		if looksBack {
			earlier, err := archive.Moves(l.abort)
			view.Formerly, view.Source.Unread.Moves = cmp.Or(view.Formerly, formerly(view, earlier)), cause(err)
		}
		return func() {
			c.inspecting = false
			c.restsUntil = time.Now().Add(min(time.Since(started), longestPoll))
			if c.specChanged == planned {
				finish(withSince(state, view))
			}
		}
	})
}

// view returns what is known of a cluster, and when the oldest observation in it began.
func (l *loop) view(c *cluster) (view planner.View, seen seq) {
	view = planner.View{Fleet: l.fleetOf(c), Name: c.name, Cluster: c.spec, Now: c.home.observation.now(), Guest: c.guest, AgeKey: l.revision.AgeKey}
	seen = c.home.tried
	for _, s := range c.sites {
		part := planner.SiteView{Name: s.name, Down: s.err != nil, Former: s.former && (c.invalid == "" || !l.inUse(s))}
		if s.observation != nil {
			part.Place, part.Record, part.Namesake = s.observation.Place, s.record(c.name), s.observation.Namesakes[c.name]
		}
		if !part.Down {
			part.Objects, part.Expander = s.observation.objects[c.name], s.observation.Expander
		}
		if s == c.home {
			part.Record = l.assume(c.lease.Current(part.Record))
			view.Source, view.Formerly = l.source(c, part.Record), s.observation.Elsewhere[c.name]
		}
		view.Sites, seen = append(view.Sites, part), min(seen, s.tried)
	}
	return view, seen
}

// withSince dates each readiness check's answer, by the view of the inspection before.
func withSince(state planner.GuestState, view planner.View) planner.GuestState {
	for id, health := range state.Health {
		health.Since = view.Now
		if before, found := view.Guest.Health[id]; found && before.Ready == health.Ready {
			health.Since = before.Since
		}
		state.Health[id] = health
	}
	if etcd, before := state.Etcd, view.Guest.Etcd; etcd != nil {
		etcd.Since = view.Now
		if before != nil && view.State().Formed && before.Sound() == etcd.Sound() {
			etcd.Since = before.Since
		}
	}
	return state
}
