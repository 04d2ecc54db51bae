// Package reconcile observes sites, has the planner decide, and carries out its actions.
// Diff, Sync and Serve are one loop that stops at different points.
package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/schema"
)

// Options configures an Engine. Only Open is required.
type Options struct {
	// Open returns a site's provider without using the network. It is called again when
	// the site's settings change, or when the last call failed.
	Open func(site *schema.Site) (providers.Provider, error)
	// Inspector sees and acts within the VMs. Without one, only "running" can be checked.
	Inspector guest.Inspector
	// Backups, if set, has Serve take each cluster's backups on time.
	Backups guest.Backups
	// DryRun makes Serve report and never write.
	DryRun bool
	// Preview has Diff also work out what a Sync would note in the records, which takes longer.
	Preview bool
	// Assume, if set, has Diff plan each cluster as if its record had this edit.
	Assume Edit
	// Led, if set, sends the sites that this replica leads. Serve writes for their clusters only.
	Led <-chan []string
	// Only, if set, narrows the work and the report to the clusters that it names of a fleet. That may be none.
	Only func(*schema.Fleet) []string
	// Holder tells other writers who this is: "planctl sync on ops-1 (pid 812)".
	Holder string
	// Interval is how often Serve looks for drift.
	Interval time.Duration
	// QuotaInterval is how often Serve reads the quotas of a site at rest. Zero is never.
	QuotaInterval time.Duration
	// Approve holds digests of held actions to release, separated by commas.
	Approve string
	// Approver says who gave them.
	Approver string
	// Refetch is called when a record names a commit that the revision lacks.
	Refetch func()
	// Log gets each write and each error, once.
	Log *slog.Logger
	// OnWrite and OnPass are called as work ends, from any goroutine, and must not block.
	OnWrite func(Write)
	OnPass  func(Pass)
}

// An Engine reconciles one fleet. One of Diff, Sync and Serve runs at a time.
type Engine struct {
	options Options
	holder  lease.Holder
	report  atomic.Pointer[Report]
	edits   chan editCall
}

// New returns an engine.
func New(options Options) *Engine {
	options.Interval = cmp.Or(options.Interval, 30*time.Second)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	e := &Engine{options: options, holder: lease.Holder{Name: options.Holder, ID: rand.Text()}, edits: make(chan editCall)}
	e.report.Store(&Report{})
	return e
}

// Diff observes each site once and plans. It writes nothing and takes no lease.
func (e *Engine) Diff(ctx context.Context, revision Revision) Report {
	if !e.options.Preview {
		revision.Edited = nil // Only what is written depends on it.
	}
	return e.once(ctx, diffing, revision)
}

// Sync works until each cluster has converged, has only held actions left or has failed,
// or until ctx ends. Then it lets the writes under way finish and releases its leases.
func (e *Engine) Sync(ctx context.Context, revision Revision) Report {
	return e.once(ctx, syncing, revision)
}

// Note has each record name the revision's plan as the last one synced, and writes nothing else.
func (e *Engine) Note(ctx context.Context, revision Revision) Report {
	return e.once(ctx, noting, revision)
}

// Serve does what Sync does for the newest revision, and looks for drift, until ctx ends.
func (e *Engine) Serve(ctx context.Context, revisions <-chan Revision) {
	newLoop(ctx, e, serving).run(revisions)
}

// Report returns how things stand. It may be called at any time, from any goroutine.
func (e *Engine) Report() Report { return *e.report.Load() }

func (e *Engine) once(ctx context.Context, mode mode, revision Revision) Report {
	l := newLoop(ctx, e, mode)
	l.setRevision(revision)
	l.run(nil)
	return e.Report()
}
