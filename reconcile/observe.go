package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	observeLimit = 3 * time.Minute
	// siteTries is how often in a row a sync tries a site that has answered before.
	siteTries = 6

	// A cluster that waits is looked at after a share of the time since it last changed.
	pollShare    = 5
	shortestPoll = 100 * time.Millisecond
	longestPoll  = 10 * time.Second
	// Polls slow a busy site down, and many waits seldom end at once. So for each waitsPerRest
	// of them a site rests as long as it took to answer, up to mostRests times.
	waitsPerRest = 8
	mostRests    = 5
)

var errNoAnswer = errors.New("it did not answer in time")

// givenUp reports whether a failing site is not tried again.
func (l *loop) givenUp(s *site) bool {
	return s.err != nil && l.mode != serving && (s.observation == nil || l.mode == diffing || s.failures >= siteTries)
}

// observe starts an observation of each site that is due for one. All of a site's clusters share it.
func (l *loop) observe() {
	due := map[*site]time.Time{}
	want := func(s *site, t time.Time) {
		if earlier, found := due[s]; !found || t.Before(earlier) {
			due[s] = t
		}
	}
	for _, s := range l.sites {
		switch {
		case l.stopping():
		case s.tried == 0 || s.err != nil || s.tried < l.recheck:
			want(s, time.Time{})
		case l.mode == serving:
			want(s, s.observation.ended.Add(l.options.Interval))
		}
	}
	for _, c := range l.clusters {
		for _, s := range c.sites {
			if t, wanted := l.nextObservation(c, s); wanted {
				want(s, t)
			}
		}
	}
	for s, t := range due {
		if !s.observing && !l.givenUp(s) && !l.before(t) && !l.before(s.retry) {
			l.startObservation(s)
		}
	}
}

// nextObservation returns when a cluster needs a site observed, if it does.
func (l *loop) nextObservation(c *cluster, s *site) (t time.Time, wanted bool) {
	switch {
	case c.busy:
		return t, false
	case l.stopping():
		return t, s.tried < c.wrote && s.err == nil
	case s.tried < max(c.specChanged, c.wrote):
		return t, true
	case s.observation == nil || c.inspecting || !c.leased() && (!l.writes(c) || !c.agenda.Open):
		return t, false
	}
	took := s.observation.ended.Sub(s.observation.began)
	rest := took * time.Duration(min(c.waits()/waitsPerRest, mostRests))
	pause := min(max(s.observation.ended.Sub(c.changed)/pollShare, rest, shortestPoll), l.longestPoll(c))
	t = s.observation.ended.Add(max(pause, took))
	if t.Before(c.restsUntil) {
		return c.restsUntil, true
	}
	return t, true
}

// longestPoll is that of a site at rest while a cluster only waits for its own upgrade, which takes hours.
func (l *loop) longestPoll(c *cluster) time.Duration {
	other := func(a planner.Action) bool {
		return a.Hold == nil && (a.Verb != planner.Wait || a.Kind != planner.KindUpgrade)
	}
	if c.leased() || c.waits() == 0 || slices.ContainsFunc(c.plan.Actions, other) {
		return longestPoll
	}
	return max(longestPoll, l.options.Interval)
}

func (l *loop) startObservation(s *site) {
	began, at := l.nextSeq(), time.Now()
	if s.Provider == nil {
		provider, err := l.options.Open(s.spec)
		if err != nil {
			l.endObservation(s, began, nil, err)
			l.wakeAt(at)
			return
		}
		s.Provider = provider
	}
	scope := l.scope(s)
	scope.Quotas = l.options.QuotaInterval > 0 && at.Sub(s.quotasRead) >= l.options.QuotaInterval
	ctx, cancel := context.WithTimeoutCause(l.abort, observeLimit, errNoAnswer)
	s.observing = true
	s.users.Add(1)
	l.start(func() func() {
		defer s.users.Done()
		defer cancel()
		snapshot, err := s.Ledger.Observe(ctx, s.Provider, scope)
		var seen *observation
		if err == nil {
			seen = newObservation(snapshot, at)
		} else if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return func() {
			l.endObservation(s, began, seen, err)
			if scope.Quotas && s.err == nil {
				s.quotas, s.quotasRead = seen.Quotas, at
			}
		}
	})
}

func (l *loop) scope(s *site) providers.Scope {
	scope := providers.Scope{Fleet: s.fleet, Only: l.watched}
	for _, plan := range l.revision.Observed().Clusters {
		if l.inUse(s) && slices.Contains(plan.Sites(), s.name) {
			scope.Clusters = append(scope.Clusters, plan)
		}
	}
	return scope
}

// endObservation takes in the end of an observation.
func (l *loop) endObservation(s *site, began seq, seen *observation, err error) {
	if err == nil && s.project != "" && seen.Project != s.project {
		err = fmt.Errorf("the credentials now lead to project %s, and led to %s before: put them back, "+
			"or restart planctl if that is meant", seen.Project, s.project)
	}
	log := l.options.Log.With("site", s.name)
	switch {
	case err == nil && s.err != nil:
		log.Info("the site answers again")
	case err == nil || s.err != nil && s.err.Error() == err.Error():
	case len(l.scope(s).Clusters) == 0:
		log.Warn("cannot look for orphans on a site that no plan uses", "error", err)
	default:
		log.Error("cannot observe the site", "error", err)
	}
	s.tried, s.err, s.observing, l.unguarded = began, err, false, true
	if err == nil {
		if l.mode == syncing && s.observation != nil {
			// A sync reports at its end, when the creates that a warning was about are over.
			seen.Warnings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.observation.Warnings, seen.Warnings))))
		}
		s.observation, s.project, s.failures = seen, seen.Project, 0
		l.addClusters(seen)
	} else {
		s.failures++
		s.retry = time.Now().Add(min(executor.Backoff(s.failures), l.options.Interval))
	}
	for _, c := range l.clusters {
		if slices.Contains(c.sites, s) || s.observation.shows(c.name) {
			c.outdated = true
		}
	}
	l.dropFormerSites()
}

// addClusters takes note of the clusters that a site shows, with or without a plan.
func (l *loop) addClusters(seen *observation) {
	for name := range seen.objects {
		l.cluster(name)
	}
	for name := range seen.records {
		l.cluster(name)
	}
}
