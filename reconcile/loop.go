package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"
)

// One goroutine owns the loop's state and makes every decision. Whatever waits for the
// network is a job, whose last act is to hand the loop a function that takes in its result.

// A mode says where the loop stops.
type mode int

const (
	diffing mode = iota
	noting
	syncing
	serving
)

// stopGrace is how long the writes under way and the release of leases get after a stop.
const stopGrace = 20 * time.Second

// A moment orders the loop's events exactly, as a clock cannot.
type moment int64

type loop struct {
	*Engine
	mode mode
	// stop ends when no further work is to start, and abort when all work is to end.
	stop, abort context.Context
	abortNow    context.CancelFunc

	revision Revision
	// adopted is when the revision arrived.
	adopted time.Time
	// sought holds the commits for which a fetch was asked since.
	sought map[string]bool
	recent *recent
	// sites also holds the former ones, which the plans no longer have and which still hold clusters.
	sites    map[string]*site
	clusters map[string]*cluster
	// unguarded is true when the drafts have changed since the guard saw them, and
	// partial what it was told then.
	unguarded, partial bool

	// led holds the sites of Options.Led, and recheck is when a look at all sites was last asked for.
	led     []string
	recheck moment

	clock   moment
	results chan func()
	jobs    sync.WaitGroup
	// alarm is when the loop next has something to do unprompted.
	alarm time.Time
}

func newLoop(ctx context.Context, engine *Engine, mode mode) *loop {
	l := &loop{
		Engine: engine, mode: mode, stop: ctx, results: make(chan func(), 64),
		sites: map[string]*site{}, clusters: map[string]*cluster{},
	}
	l.abort, l.abortNow = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

func (l *loop) run(revisions <-chan Revision) {
	defer l.close()
	stopped := l.stop.Done()
	for {
		l.alarm = time.Time{}
		if l.revision.Fleet != nil {
			l.draft()
			l.guard()
			l.dispatch()
			l.observe()
			l.publish()
		}
		if l.finished() {
			return
		}
		var alarm <-chan time.Time
		if !l.alarm.IsZero() {
			alarm = time.After(time.Until(l.alarm))
		}
		select {
		case takeIn := <-l.results:
			takeIn()
			for range len(l.results) {
				(<-l.results)()
			}
		case revision := <-revisions:
			l.adopt(revision)
			l.lookAhead()
		case sites := <-l.options.Led:
			l.lead(sites)
		case <-alarm:
		case <-stopped:
			stopped, revisions = nil, nil
			defer time.AfterFunc(stopGrace, l.abortNow).Stop()
		case <-l.abort.Done():
			return
		}
	}
}

// start runs a job.
func (l *loop) start(job func() (takeIn func())) {
	l.jobs.Go(func() {
		takeIn := job()
		select {
		case l.results <- takeIn:
		case <-l.abort.Done():
		}
	})
}

func (l *loop) now() moment {
	l.clock++
	return l.clock
}

func (l *loop) wakeAt(t time.Time) {
	if l.alarm.IsZero() || t.Before(l.alarm) {
		l.alarm = t
	}
}

// before reports whether a time is yet to come, and has the loop wake when it does.
func (l *loop) before(t time.Time) bool {
	if !time.Now().Before(t) {
		return false
	}
	l.wakeAt(t)
	return true
}

func (l *loop) stopping() bool { return l.stop.Err() != nil }

func (l *loop) selected(name string) bool {
	return len(l.options.Only) == 0 || slices.Contains(l.options.Only, name)
}

// finished reports whether the loop has nothing left to do in its mode.
func (l *loop) finished() bool {
	if !l.stopping() && (l.mode == serving || l.awaitsSites(shortPatience) || l.recent.asked && !l.recent.known) {
		return false
	}
	for _, c := range l.clusters {
		if l.selected(c.name) && l.unfinished(c) {
			return false
		}
	}
	return true
}

func (l *loop) unfinished(c *cluster) bool {
	switch {
	case c.busy:
		return true
	case l.stopping():
		// One more look tells how things were left, and whether the lease can go.
		return c.wrote > 0 && c.home != nil && c.home.err == nil && c.drafted < c.wrote
	case c.home == nil || l.givenUp(c.home):
		return false
	case !c.current() || c.inspecting:
		// During an inspection the draft is an older one, which may lack a site that answered late.
		return true
	}
	return l.mode != diffing && (c.agenda.Open || c.leased()) || l.partial && c.waitsForTurn()
}

// close ends the jobs that are left, which only read, and then the connections.
func (l *loop) close() {
	l.abortNow()
	l.jobs.Wait()
	for _, s := range l.sites {
		if s.sight == nil && s.err == nil {
			s.err = errNoAnswer
		}
		s.close(l.options.Log.With("site", s.name))
	}
	if l.revision.Fleet != nil {
		l.publish()
	}
}
