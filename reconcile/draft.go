package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/reconcile/planner"
)

// How long a site that has neither answered nor failed holds back the others' clusters.
const (
	// shortPatience is for a first creation, as that site may already have the cluster.
	shortPatience = 10 * time.Second
	// longPatience is for what is counted over the fleet: deletes and rollouts.
	longPatience = time.Minute
)

// draft runs the planner's first stages for each cluster that has news.
func (l *loop) draft() {
	sites := l.sortedSites()
	for _, c := range l.clusters {
		if !c.outdated || c.busy || c.inspecting {
			continue
		}
		c.outdated = false
		l.locate(c, sites)
		switch {
		case c.home == nil:
			l.dropDraft(c)
			if len(c.sites) == 0 && c.plan == nil && (l.revision.Fleet.Whole || c.shown.Nodes == nil || l.allAnswer()) {
				delete(l.clusters, c.name)
			}
		case c.home.err != nil:
			l.dropDraft(c)
			l.endPass(c, true)
		case !slices.ContainsFunc(c.sites, func(s *site) bool { return s.tried <= max(c.planned, c.wrote) }):
			l.redraft(c)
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
		if s.sight == nil {
			return false
		}
	}
	return len(l.sites) > 0
}

func (l *loop) dropDraft(c *cluster) {
	l.unguarded = l.unguarded || c.draft != nil
	c.draft, c.agenda.Open = nil, false
}

// locate finds a cluster's sites. Of two that lead to the same place it takes one.
func (l *loop) locate(c *cluster, all []*site) {
	c.sites = nil
	if c.plan != nil {
		for _, name := range c.plan.Sites() {
			if s := l.sites[name]; s != nil {
				c.sites = append(c.sites, s)
			}
		}
	}
	for _, s := range all {
		if s.sight.shows(c.name) && !slices.ContainsFunc(c.sites, s.samePlace) {
			c.sites = append(c.sites, s)
		}
	}

	var home *site
	switch {
	case c.plan != nil:
		home = l.sites[c.plan.Site]
	case len(c.sites) > 0 && l.revision.Fleet.Whole:
		// Only a whole, valid repository proves that a plan is gone.
		home = slices.MaxFunc(c.sites, func(a, b *site) int {
			return planner.Precedence(a.sight.records[c.name]) - planner.Precedence(b.sight.records[c.name])
		})
	}
	if home != nil && home.sight != nil && home.sight.records[c.name] != nil {
		// The record tells of the sites that the plan has ceased to name.
		for _, s := range all {
			_, noted := home.sight.records[c.name].Sites[s.name]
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

// redraft plans a cluster from its sites' sights, after a look inside if it needs one.
func (l *loop) redraft(c *cluster) {
	view, seen := l.view(c)
	if l.awaitsRecent(c, view) {
		c.outdated = true
		return
	}
	began := c.home.sight.began
	finish := func(inside planner.GuestState) {
		view.Guest, c.inside = inside, inside
		c.draft, c.drafted, c.claimsTurn, l.unguarded = planner.Propose(view), seen, false, true
		c.passBegan = began
	}
	interior, archive := l.options.Inspector, l.revision.Archive
	inspects := interior != nil && c.plan != nil && l.selected(c.name) && interior.Concerns(c.plan)
	looksBack := archive != nil && unseen(view) && l.selected(c.name)
	if !inspects && !looksBack {
		finish(planner.GuestState{})
		return
	}
	c.inspecting = true
	planned := c.planned
	l.start(func() func() {
		var inside planner.GuestState
		if inspects {
			inside = interior.Inspect(l.abort, view)
		}
		if looksBack {
			view.Formerly = cmp.Or(view.Formerly, formerly(view, archive.Moves(l.abort)))
		}
		return func() {
			if c.inspecting = false; c.planned == planned {
				finish(withSince(inside, view))
			}
		}
	})
}

// view returns what is known of a cluster, and when the oldest observation in it began.
func (l *loop) view(c *cluster) (view planner.View, seen moment) {
	view = planner.View{Fleet: l.revision.Fleet, Name: c.name, Cluster: c.plan, Now: c.home.sight.now(), Guest: c.inside}
	seen = c.home.tried
	for _, s := range c.sites {
		part := planner.SiteView{Name: s.name, Down: s.err != nil, Former: s.former}
		if s.sight != nil {
			part.Place, part.Record, part.Namesake = s.sight.Place, s.sight.records[c.name], s.sight.Namesakes[c.name]
		}
		if !part.Down {
			part.Objects, part.Expander = s.sight.objects[c.name], s.sight.Expander
		}
		if s == c.home {
			part.Record = c.lease.Current(part.Record)
			view.Source, view.Formerly = l.source(c, part.Record), s.sight.Elsewhere[c.name]
		}
		view.Sites, seen = append(view.Sites, part), min(seen, s.tried)
	}
	return view, seen
}

// withSince dates each readiness check's answer, by the view of the inspection before.
func withSince(inside planner.GuestState, view planner.View) planner.GuestState {
	for id, health := range inside.Health {
		health.Since = view.Now
		if before, found := view.Guest.Health[id]; found && before.Ready == health.Ready {
			health.Since = before.Since
		}
		inside.Health[id] = health
	}
	return inside
}

// awaitsSites reports whether a site or a cluster's first draft is yet to come, and not overdue.
func (l *loop) awaitsSites(patience time.Duration) bool {
	for _, s := range l.sites {
		if s.tried == 0 {
			return l.before(l.adopted.Add(patience))
		}
	}
	for _, c := range l.clusters {
		if c.draft == nil && c.home != nil && c.home.err == nil {
			return l.before(l.adopted.Add(patience))
		}
	}
	return false
}

// guard runs the planner's last stage over the whole fleet, if anything has changed.
func (l *loop) guard() {
	partial := l.awaitsSites(longPatience)
	if !l.unguarded && partial == l.partial {
		return
	}
	l.unguarded, l.partial = false, partial
	rules := planner.Rules{
		Fleet: l.revision.Fleet, Approve: l.options.Approve, Only: l.options.Only,
		Free: map[string][]providers.Amount{}, Partial: partial, Claims: l.claims(), Unknowns: l.unjudged(),
	}
	for _, s := range l.sites {
		// A site that no plan uses reads no quotas.
		if s.sight != nil && s.err == nil && len(s.sight.Free) > len(rules.Free[s.sight.Place]) {
			rules.Free[s.sight.Place] = s.sight.Free
		}
	}
	var drafted []*cluster
	var drafts []*planner.Proposal
	for _, name := range slices.Sorted(maps.Keys(l.clusters)) {
		c := l.clusters[name]
		if c.draft != nil {
			drafted, drafts = append(drafted, c), append(drafts, c.draft)
		}
		if c.claimsTurn || c.draft == nil && slices.ContainsFunc(c.sites, c.rollsOn) {
			rules.Rolling = append(rules.Rolling, name)
		}
	}
	for i, plan := range planner.Guard(drafts, rules) {
		l.show(drafted[i], plan)
	}
}

func (c *cluster) rollsOn(s *site) bool {
	return s.sight != nil && s.sight.records[c.name] != nil && s.sight.records[c.name].Rolling
}
