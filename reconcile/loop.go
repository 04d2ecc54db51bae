package reconcile

import (
	"context"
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

// A seq is a sequence number. It orders the loop's events exactly, as a clock cannot.
type seq int64

type loop struct {
	*Engine
	mode mode
	// stop ends when no further work is to start, and abort when all work is to end.
	stop, abort context.Context
	abortNow    context.CancelFunc

	revision Revision
	// only names the clusters that are worked on, and watched those that are looked at closely. Nil means all.
	only, watched []string
	// revisionArrived is when the revision arrived.
	revisionArrived time.Time
	// fetchRequested holds the commits for which a fetch was asked since.
	fetchRequested map[string]bool
	recent         *recent
	// sites also holds the former ones, which the plans no longer have and which still hold clusters.
	sites    map[string]*site
	clusters map[string]*cluster
	// unguarded is true when the proposals have changed since the guard saw them, and
	// partial what it was told then.
	unguarded, partial bool

	// led holds the sites of Options.Led, and recheck is when an observation of all sites was last asked for.
	led     []string
	recheck seq

	backupJobs backupJobs

	lastSeq seq
	results chan func()
	jobs    sync.WaitGroup
	// wakeUp is when the loop next has something to do unprompted.
	wakeUp time.Time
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
		l.wakeUp = time.Time{}
		if l.revision.Fleet != nil {
			l.propose()
			l.guard()
			l.dispatch()
			l.observe()
			l.backUp()
			l.publish()
		}
		if l.finished() {
			return
		}
		var wakeUp <-chan time.Time
		if !l.wakeUp.IsZero() {
			wakeUp = time.After(time.Until(l.wakeUp))
		}
		select {
		case apply := <-l.results:
			apply()
			for range len(l.results) {
				(<-l.results)()
			}
		case revision := <-revisions:
			l.setRevision(revision)
			l.lookAhead()
		case call := <-l.edits:
			l.startEdit(call)
		case sites := <-l.options.Led:
			l.lead(sites)
		case <-wakeUp:
		case <-stopped:
			stopped, revisions = nil, nil
			defer time.AfterFunc(stopGrace, l.abortNow).Stop()
		case <-l.abort.Done():
			return
		}
	}
}

// start runs a job.
func (l *loop) start(job func() (apply func())) {
	l.jobs.Go(func() {
		apply := job()
		select {
		case l.results <- apply:
		case <-l.abort.Done():
		}
	})
}

func (l *loop) nextSeq() seq {
	l.lastSeq++
	return l.lastSeq
}

func (l *loop) wakeAt(t time.Time) {
	if l.wakeUp.IsZero() || t.Before(l.wakeUp) {
		l.wakeUp = t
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

// finished reports whether the loop has nothing left to do in its mode.
func (l *loop) finished() bool {
	if !l.stopping() && (l.mode == serving || l.awaitsSites(createWait) || l.recent.asking) {
		return false
	}
	for _, c := range l.clusters {
		if l.watches(c.name) && l.unfinished(c) {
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
		// One more observation tells how things were left, and whether the lease can go.
		return c.wrote > 0 && c.home != nil && c.home.err == nil && c.observed < c.wrote
	case c.home == nil || l.givenUp(c.home):
		return false
	case !c.current() || c.inspecting:
		// During an inspection the proposal is an older one, which may lack a site that answered late.
		return true
	}
	return l.mode != diffing && l.selected(c.name) && (c.agenda.Open || c.leased()) || l.partial && c.waitsForTurn()
}

// close ends the jobs that are left, which write nothing on a site, and then the connections.
func (l *loop) close() {
	l.abortNow()
	l.jobs.Wait()
	for _, s := range l.sites {
		if s.observation == nil && s.err == nil {
			s.err = errNoAnswer
		}
		s.close(l.options.Log.With("site", s.name))
	}
	if l.revision.Fleet != nil {
		l.publish()
	}
}
