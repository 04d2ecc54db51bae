// Package daemon follows a source of plans, runs an engine on the newest revision, and serves
// the fleet's status over HTTP: an API, metrics and a page.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/autoscaler"
	"github.com/planctl/planctl/cmd/planctl/internal/forge"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/schema"
)

// An Opener returns a site's provider, which calls onRequest for each request it makes.
type Opener func(site *schema.Site, onRequest func(service string, status int, took time.Duration)) (providers.Provider, error)

// Options configures a Daemon. All but Only, Selector, AccessFlags and Exposure are required.
type Options struct {
	Source Source
	Open   Opener
	// Inspector sees and acts within the VMs.
	Inspector guest.Inspector
	// Backups, which is optional, takes the clusters' backups on time.
	Backups guest.Backups
	// Interval is how often the source is read, and DriftInterval how often the sites are.
	Interval      time.Duration
	DriftInterval time.Duration
	// Only limits the work to these clusters, and Selector to those that it matches in each revision.
	Only     []string
	Selector selection.Selector
	// AccessFlags are those that a sync needs to see the plans as the daemon does, for commands to paste.
	AccessFlags []string
	Holder      string
	Log         *slog.Logger
	// DryRun, which is optional, has the daemon report and never write.
	DryRun bool
	// Replica, which is optional, limits the writes to the sites that it leads.
	Replica Replica
	// Forge, which is optional, gets the status of each commit.
	Forge forge.Host
	// Autoscalers, which is optional, is where the clusters' autoscalers call.
	Autoscalers net.Listener

	Exposure Exposure
}

// A Daemon is what planctl serve runs.
type Daemon struct {
	options Options
	engine  *reconcile.Engine
	metrics *metrics.Collector
	journal report.Journal
	hosts   hosts
	wakeups chan struct{}
	// askedRead is when a Question last had the source read.
	askedRead atomic.Pointer[time.Time]

	mu    sync.Mutex
	state state
}

// state is what the daemon knows of its source.
type state struct {
	// revision is the last that was read. Its Fleet is nil before the first.
	revision reconcile.Revision
	// began and read are when the last read that succeeded began and ended.
	began, read time.Time
	// failure is why the last read failed, or empty.
	failure string
	// evaluating is when the daemon began to evaluate plans that it has not finished, or zero. A newer
	// commit that takes their place does not reset it.
	evaluating time.Time
	// ready is true once a revision has named a fleet, as a wrong --path never does.
	ready bool
}

// New returns a daemon that does nothing until it is Run.
func New(options Options) *Daemon {
	d := &Daemon{options: options, wakeups: make(chan struct{}, 1)}
	d.metrics = metrics.New(func() reconcile.Report { return d.engine.Report() })
	d.engine = reconcile.New(reconcile.Options{
		Open: func(site *schema.Site) (providers.Provider, error) {
			return options.Open(site, func(service string, status int, took time.Duration) {
				d.metrics.Request(site.Name, service, status, took)
			})
		},
		Inspector:     options.Inspector,
		Backups:       options.Backups,
		Only:          options.only(),
		Holder:        options.Holder,
		Interval:      options.DriftInterval,
		Log:           options.Log,
		OnWrite:       d.onWrite,
		OnPass:        d.metrics.Pass,
		Refetch:       d.wake,
		DryRun:        options.DryRun,
		Led:           options.led(),
		QuotaInterval: quotaInterval,
	})
	return d
}

func (o Options) only() func(*schema.Fleet) []string {
	if o.Selector.Empty() {
		return reconcile.Named(o.Only...)
	}
	return selection.Selection{Names: o.Only, Selector: o.Selector}.Follow(func(err error) {
		o.Log.Error("the plans do not fit the selector", "error", err)
	})
}

// Run works until ctx ends or the listener fails. It answers HTTP until the writes in
// progress have finished and the leases are released.
func (d *Daemon) Run(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	log := d.options.Log
	log.Info("serving", "address", listener.Addr().String(), "source", d.options.Source.String())
	if d.options.DryRun {
		log.Warn("dry run: nothing is written")
	}

	httpCtx, stopHTTP := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() {
		served <- d.expose(httpCtx, listener)
		stop()
	}()

	revisions := make(chan reconcile.Revision)
	var following sync.WaitGroup
	following.Go(func() { d.follow(ctx, revisions) })
	following.Go(func() { d.updateJournal(ctx) })
	following.Go(func() { d.postStatuses(ctx) })
	var autoscalerErr error
	following.Go(func() {
		if autoscalerErr = d.answerAutoscalers(ctx); autoscalerErr != nil {
			stop()
		}
	})
	stopReplica := d.startReplica(ctx)
	d.engine.Serve(ctx, revisions)
	stopReplica()
	following.Wait()
	stopHTTP()
	log.Info("stopped")
	return errors.Join(<-served, autoscalerErr)
}

func (d *Daemon) answerAutoscalers(ctx context.Context) error {
	listener := d.options.Autoscalers
	if listener == nil {
		return nil
	}
	d.options.Log.Info("answering autoscalers", "address", listener.Addr().String())
	server := autoscaler.Server{Engine: d.engine, Revision: func() reconcile.Revision { return d.current().revision }, Log: d.options.Log}
	return server.Serve(ctx, listener)
}

// wake has the source read at once. It does not block.
func (d *Daemon) wake() {
	select {
	case d.wakeups <- struct{}{}:
	default:
	}
}

// Result returns the status of the fleet.
func (d *Daemon) Result() report.Result { return d.result(d.current()) }

func (d *Daemon) result(s state) report.Result {
	result := report.Result{Fleet: s.revision.Observed(), Report: withoutStale(d.engine.Report())}
	result.Invocation = report.Invocation{Dir: d.options.Source.folder(), Flags: d.options.AccessFlags}
	if result.Fleet == nil {
		result.Fleet = &schema.Fleet{}
	}
	return result
}

func (d *Daemon) current() state {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state
}
