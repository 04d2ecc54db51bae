package daemon

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

// follow sends each new revision.
func (d *Daemon) follow(ctx context.Context, revisions chan<- reconcile.Revision) {
	changes, err := d.options.Source.changes(ctx)
	if err != nil {
		d.options.Log.Warn("cannot watch the plans; reading them on the timer only", "error", err)
	}
	var waking sync.WaitGroup
	defer waking.Wait()
	waking.Go(func() { d.wakeOn(ctx, changes) })
	for {
		if revision, changed := d.read(ctx); changed {
			d.share(revision.Observed())
			select {
			case revisions <- revision:
			case <-ctx.Done():
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-d.wakeups:
		}
	}
}

// wakeOn wakes the daemon at each change and on the timer, which also covers changes whose event was lost.
func (d *Daemon) wakeOn(ctx context.Context, changes <-chan struct{}) {
	timer := time.NewTicker(d.options.Interval)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case _, open := <-changes:
			if !open {
				changes = nil
			}
		}
		d.wake()
	}
}

// evaluateNewest evaluates the source, and starts again whenever newer plans come first. No
// evaluation is cancelled before it has run as long as the cancelled ones took together. That
// time doubles, so one finishes however often the plans change.
func (d *Daemon) evaluateNewest(ctx context.Context, last reconcile.Revision) (reconcile.Revision, error) {
	var wasted time.Duration
	for ctx.Err() == nil {
		commit, err := d.options.Source.fetch(ctx, d.metrics)
		if err != nil {
			return last, err
		}
		started := time.Now()
		if wasted == 0 {
			d.setEvaluating(started)
		}
		evaluation, cancel := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			d.awaitNewer(evaluation, commit, wasted)
			cancel()
		})
		revision, err := d.options.Source.load(evaluation, commit, last)
		finished := evaluation.Err() == nil
		cancel()
		watching.Wait()
		if finished {
			return revision, err
		}
		wasted += time.Since(started)
		if ctx.Err() == nil {
			d.options.Log.Info("newer plans have arrived; cancelling the evaluation", "after", time.Since(started).Round(time.Millisecond))
		}
	}
	return last, ctx.Err()
}

// awaitNewer returns when ctx ends or, after the grace period, when the source has newer plans than those being evaluated.
func (d *Daemon) awaitNewer(ctx context.Context, commit gitsource.Commit, grace time.Duration) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(grace):
	}
	woken := false
	for {
		select {
		case <-ctx.Done():
			if woken {
				d.wake() // The check may have been cancelled, or the change may be to a secret.
			}
			return
		case <-d.wakeups:
			woken = true
		}
		if d.options.Source.hasNewer(ctx, commit, d.metrics) && ctx.Err() == nil {
			return
		}
	}
}

func (d *Daemon) setEvaluating(since time.Time) {
	d.mu.Lock()
	d.state.evaluating = since
	d.mu.Unlock()
	d.metrics.Evaluating(since)
}

// read reads the source once, and logs only what differs from the last time.
func (d *Daemon) read(ctx context.Context) (revision reconcile.Revision, changed bool) {
	last, log, began := d.current(), d.options.Log, time.Now()
	revision, err := d.evaluateNewest(ctx, last.revision)
	if ctx.Err() != nil {
		return revision, false
	}
	next := state{revision: revision, began: began, read: time.Now()}
	if err != nil {
		next = state{revision: last.revision, began: last.began, read: last.read, failure: err.Error()}
	}
	differs := next.revision.Commit != last.revision.Commit || !reflect.DeepEqual(next.revision.Fleet, last.revision.Fleet) ||
		!reflect.DeepEqual(next.revision.AgeKey, last.revision.AgeKey)
	changed = differs || knowsEdits(next.revision) != knowsEdits(last.revision)
	next.revision.Number = last.revision.Number
	if changed {
		next.revision.Number++
	}
	next.ready = last.ready || err == nil && revision.Observed().Name != ""
	d.mu.Lock()
	d.state = next
	d.mu.Unlock()
	d.metrics.Read(revision, err)

	switch {
	case next.failure == last.failure:
	case err == nil:
		log.Info("the plans can be read again")
	case last.revision.Fleet == nil:
		log.Error("cannot read the plans; waiting for them", "error", err)
	default:
		log.Error("cannot read the plans; keeping the last good ones", "commit", last.revision.Commit, "error", err)
	}
	if differs {
		d.logRevision(revision, last.revision.Fleet)
	}
	return next.revision, changed
}

// knowsEdits is false while a checkout's commit lacks files, which a fetch may bring without any change to the plans.
func knowsEdits(revision reconcile.Revision) bool {
	if revision.Edited == nil {
		return true
	}
	_, err := revision.Edited()
	return err == nil
}

func (d *Daemon) logRevision(revision reconcile.Revision, before *schema.Fleet) {
	log, fleet := d.options.Log, revision.Fleet
	if revision.Commit != "" {
		log = log.With("commit", revision.Commit)
	}
	log.Info("read the plans", "fleet", fleet.Name, "clusters", len(fleet.Clusters), "errors", len(fleet.Errors()))
	if isPartial(fleet) && !isPartial(before) {
		log.Warn("the repository may have plans that were not read, as outside this folder; no orphan is reported or pruned")
	}
	for _, problem := range fleet.Problems {
		switch {
		case before != nil && slices.Contains(before.Problems, problem):
		case problem.Warning:
			log.Warn("plan has a warning", "problem", problem.String())
		default:
			log.Error("invalid plan", "problem", problem.String())
		}
	}
	if n := len(revision.Observed().Clusters) - len(fleet.Clusters); n > 0 {
		log.Warn("observing by the last valid plans; nothing is written for those clusters, and their backups go on", "clusters", n)
	}
	for _, name := range d.options.Only {
		if fleet.Cluster(name) == nil {
			log.Error("no valid plan has the cluster that --cluster names", "cluster", name)
		}
	}
}

// isPartial reports whether valid plans are not known to be all of the fleet's.
func isPartial(fleet *schema.Fleet) bool {
	return fleet != nil && !fleet.Whole && len(fleet.Errors()) == 0
}
