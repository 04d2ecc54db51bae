// Package reconcile observes sites, has the planner decide, and carries out its actions.
// Diff, Sync and Serve are one loop that stops at different points.
package reconcile

import (
	"context"
	"log/slog"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Options configures an Engine. Only Open is required.
type Options struct {
	// Open returns a site's provider without using the network. It is called again when
	// the site's settings change, or when the last call failed.
	Open func(site *schema.Site) (providers.Provider, error)
	// Only narrows the work and the report to these clusters.
	Only []string
	// Holder tells other writers who this is: "planctl sync on ops-1 (pid 812)".
	Holder string
	// Interval is how often Serve looks for drift.
	Interval time.Duration
	// Approve holds digests of held actions to release, separated by commas.
	Approve string
	// Refetch is called when a record names a commit that the revision lacks.
	Refetch func()
	// Log gets each write and each error, once.
	Log *slog.Logger
	// OnWrite and OnPass are called as work ends, from any goroutine, and must not block.
	OnWrite func(Write)
	OnPass  func(Pass)
}

// A Revision is one version of the plans.
type Revision struct {
	Fleet *schema.Fleet
	// Commit is the Git commit that the plans came from, if any.
	Commit string
	// History is that commit's ancestry. It is nil for plans outside Git.
	History History
}

// A History tells whether a commit is a revision's own or one of its ancestors.
type History interface {
	Contains(commit string) bool
}

// An Engine reconciles one fleet. One of Diff, Sync and Serve runs at a time.
type Engine struct {
	options Options
}

// New returns an engine. Close it to end its connections.
func New(options Options) *Engine { return &Engine{options: options} }

// Diff observes each site once and plans. It writes nothing and takes no lease.
func (e *Engine) Diff(ctx context.Context, revision Revision) Report { panic("not built") }

// Sync works until each cluster has converged, has only held actions left or has failed,
// or until ctx ends. Then it lets the writes under way finish and releases its leases.
func (e *Engine) Sync(ctx context.Context, revision Revision) Report { panic("not built") }

// Serve does what Sync does for the newest revision, and looks for drift, until ctx ends.
func (e *Engine) Serve(ctx context.Context, revisions <-chan Revision) { panic("not built") }

// Report returns how things stand. It may be called at any time, from any goroutine.
func (e *Engine) Report() Report { panic("not built") }

// Close ends the connections to the sites.
func (e *Engine) Close() error { panic("not built") }
