package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/schema"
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

// A site is the loop's connection to one site, and what it last saw there.
type site struct {
	executor.Site
	name string
	plan *schema.Site
	// fleet is whose objects it lists.
	fleet string
	// former is true once the plans no longer have it. It is then only watched.
	former bool
	// users counts the jobs that use the provider.
	users sync.WaitGroup

	// sight is the last whole observation. It is current only while err is nil.
	sight *sight
	err   error
	// project is the one that the site has to stay in, once it is known.
	project string
	// failures counts those in a row, and retry is when to try again.
	failures int
	retry    time.Time
	// tried is when the last observation that has ended began.
	tried     moment
	observing bool
	// quotas are from the last observation that asked for them, which began at quotasRead.
	quotas     []providers.Quota
	quotasRead time.Time
}

// A sight is a snapshot, by cluster.
type sight struct {
	*providers.Snapshot
	began, ended time.Time
	// skew is how far the site's clock is ahead.
	skew    time.Duration
	objects map[string][]providers.Object
	records map[string]*providers.StoredRecord
}

func newSite(plan *schema.Site, fleet string) *site {
	return &site{name: plan.Name, plan: plan, fleet: fleet, Site: executor.Site{Ledger: new(ledger.Ledger), Slots: make(chan struct{}, max(plan.Concurrency, 1))}}
}

// succeed binds an edited site to the project in which it had clusters, unless its plan
// names one. In another project they would all be built a second time.
func (s *site) succeed(old *site) {
	unpinned := s.plan.OpenStack != nil && s.plan.OpenStack.ProjectID == ""
	if old != nil && unpinned && (old.sight == nil || len(old.sight.records) > 0) {
		s.project = old.project
	}
}

func (s *site) samePlace(other *site) bool {
	return s.sight != nil && other.sight != nil && other.sight.Place == s.sight.Place
}

func newSight(snapshot *providers.Snapshot, began time.Time) *sight {
	s := &sight{
		Snapshot: snapshot, began: began, ended: time.Now(),
		objects: providers.ByCluster(snapshot.Objects), records: map[string]*providers.StoredRecord{},
	}
	if !snapshot.Now.IsZero() {
		s.skew = time.Until(snapshot.Now)
	}
	for i := range snapshot.Records {
		s.records[snapshot.Records[i].Cluster] = &snapshot.Records[i]
	}
	return s
}

func (s *sight) shows(cluster string) bool {
	return s != nil && (s.objects[cluster] != nil || s.records[cluster] != nil)
}

func (s *sight) vms(cluster string) []providers.Object {
	return slices.DeleteFunc(slices.Clone(s.objects[cluster]), func(o providers.Object) bool { return o.Kind != providers.KindNode })
}

// now is the time by the site's clock.
func (s *sight) now() time.Time { return time.Now().Add(s.skew) }

func (s *site) close(log *slog.Logger) {
	s.users.Wait()
	if s.Provider == nil {
		return
	}
	if err := s.Provider.Close(); err != nil {
		log.Warn("cannot close the site", "error", err)
	}
}

// givenUp reports whether a failing site is not tried again.
func (l *loop) givenUp(s *site) bool {
	return s.err != nil && l.mode != serving && (s.sight == nil || l.mode == diffing || s.failures >= siteTries)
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
			want(s, s.sight.ended.Add(l.options.Interval))
		}
	}
	for _, c := range l.clusters {
		for _, s := range c.sites {
			if t, wanted := l.nextLook(c, s); wanted {
				want(s, t)
			}
		}
	}
	for s, t := range due {
		if !s.observing && !l.givenUp(s) && !l.before(t) && !l.before(s.retry) {
			l.look(s)
		}
	}
}

// nextLook returns when a cluster needs a site observed, if it does.
func (l *loop) nextLook(c *cluster, s *site) (t time.Time, wanted bool) {
	switch {
	case c.busy:
		return t, false
	case l.stopping():
		return t, s.tried < c.wrote && s.err == nil
	case s.tried < max(c.planned, c.wrote):
		return t, true
	case s.sight == nil || c.inspecting || !c.leased() && (!l.writes(c) || !c.agenda.Open):
		return t, false
	}
	took := s.sight.ended.Sub(s.sight.began)
	rest := took * time.Duration(min(c.waits()/waitsPerRest, mostRests))
	pause := min(max(s.sight.ended.Sub(c.changed)/pollShare, rest, shortestPoll), longestPoll)
	return s.sight.ended.Add(max(pause, took)), true
}

func (l *loop) look(s *site) {
	began, at := l.now(), time.Now()
	if s.Provider == nil {
		provider, err := l.options.Open(s.plan)
		if err != nil {
			l.sighted(s, began, nil, err)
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
		var seen *sight
		if err == nil {
			seen = newSight(snapshot, at)
		} else if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return func() {
			if l.sighted(s, began, seen, err); scope.Quotas && s.err == nil {
				s.quotas, s.quotasRead = seen.Quotas, at
			}
		}
	})
}

func (l *loop) scope(s *site) providers.Scope {
	scope := providers.Scope{Fleet: s.fleet}
	for _, plan := range l.revision.Fleet.Clusters {
		if !s.former && slices.Contains(plan.Sites(), s.name) {
			scope.Clusters = append(scope.Clusters, plan)
		}
	}
	return scope
}

// sighted takes in the end of an observation.
func (l *loop) sighted(s *site, began moment, seen *sight, err error) {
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
		if l.mode == syncing && s.sight != nil {
			// A sync reports at its end, when the creates that a warning was about are over.
			seen.Warnings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.sight.Warnings, seen.Warnings))))
		}
		s.sight, s.project, s.failures = seen, seen.Project, 0
		l.enterClusters(seen)
	} else {
		s.failures++
		s.retry = time.Now().Add(min(executor.Backoff(s.failures), l.options.Interval))
	}
	for _, c := range l.clusters {
		if slices.Contains(c.sites, s) || s.sight.shows(c.name) {
			c.outdated = true
		}
	}
	l.dropFormerSites()
}

// enterClusters takes note of the clusters that a site shows, with or without a plan.
func (l *loop) enterClusters(seen *sight) {
	for name := range seen.objects {
		l.cluster(name)
	}
	for name := range seen.records {
		l.cluster(name)
	}
}
