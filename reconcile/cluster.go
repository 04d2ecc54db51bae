package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// syncTries is how often a sync tries one write.
const syncTries = 4

// A cluster is the loop's state for one cluster that has a plan or that a site shows.
type cluster struct {
	name string
	// spec is the cluster's plan as the user wrote it. It is nil when the revision has none, not even a last valid one.
	spec *schema.Cluster
	// invalid is set while that is the last valid one, and says so.
	invalid string
	// pushed is true once this process has seen the plan change.
	pushed bool
	// sites are those that the plan uses or that show the cluster, and home holds its
	// record. home is nil when the cluster is not to be looked at.
	sites []*site
	home  *site
	lease *lease.Lease

	// specChanged is when the plan last changed, wrote when the last job that writes ended, and
	// observed when the oldest observation behind the proposal began.
	specChanged, wrote, observed seq
	// outdated is true when there is news since the proposal.
	outdated bool
	proposal *planner.Proposal
	// rests is true when the revision had nothing new for the proposal, which is an earlier one's.
	rests bool
	guest planner.GuestState
	// joins belongs to the job that inspects.
	joins joinReports
	// restsUntil leaves slow guests as long again as their last inspection took.
	restsUntil time.Time
	// plan is the proposal after the guard, or the last such.
	plan    planner.Plan
	agenda  executor.Agenda
	retries executor.Retries

	// busy is true while a job writes, and interrupt stops it before its next write.
	busy       bool
	interrupt  context.CancelFunc
	inspecting bool
	// claimsTurn is true from when a job stores a turn to roll until a proposal shows it.
	claimsTurn bool
	// rewrote is the commit that this process has last put in place of another with the same plan.
	rewrote string
	// changed is when something last happened, and lastWrite when that was a job.
	changed, lastWrite time.Time
	// recordMissed is when a listing first showed objects without the record that a write needs.
	recordMissed time.Time

	// schedule is set while Serve looks after the cluster's backups.
	schedule      *schedule
	failedBackups int

	// listed is when the observation began from which the proposal has the record.
	listed time.Time
	// passBegan is set from a pass's observation to its end.
	passBegan   time.Time
	lockedBy    string
	commit      string
	lastSuccess time.Time
	// logged holds the errors, holds and dry runs' writes that have been logged and still stand.
	logged map[string]bool
}

func (l *loop) cluster(name string) *cluster {
	c := l.clusters[name]
	if c == nil {
		c = &cluster{name: name, outdated: true, changed: time.Now(), retries: l.newRetries()}
		l.clusters[name] = c
	}
	return c
}

func (l *loop) newRetries() executor.Retries {
	if l.mode == serving {
		return executor.Retries{}
	}
	return executor.Retries{Limit: syncTries}
}

// writes reports whether the loop may write for a cluster.
func (l *loop) writes(c *cluster) bool {
	return l.looksAfter(c) && c.invalid == "" && (c.home == nil || !c.home.former)
}

// looksAfter reports whether a cluster is this process's to work on.
func (l *loop) looksAfter(c *cluster) bool {
	return l.mode != diffing && !l.options.DryRun && l.selected(c.name) && l.leads(c)
}

// current reports whether the proposal has seen the effect of all that this process did.
func (c *cluster) current() bool { return c.proposal != nil && !c.busy && c.observed > c.wrote }

// upToDate reports whether the cluster's proposal stands for the present revision.
func (l *loop) upToDate(c *cluster) bool {
	if c.proposal == nil {
		return false
	}
	view := c.proposal.View()
	return c.rests || view.Fleet == l.fleetOf(c) && view.Source.Commit == l.revision.Commit
}

func (c *cluster) leased() bool { return c.lease != nil && c.lease.Held() }

// awaitsRecord reports whether a record that the listings lack may yet show.
func (c *cluster) awaitsRecord() bool {
	return c.home != nil && c.home.observation != nil && c.home.observation.began.Before(c.recordMissed.Add(ledger.Settle))
}

// waits counts what the cluster is waiting for, such as the servers that are building.
func (c *cluster) waits() (n int) {
	for _, a := range c.plan.Actions {
		if a.Verb == planner.Wait && a.Hold == nil {
			n++
		}
	}
	return n
}

func (c *cluster) waitsForTurn() bool {
	return slices.ContainsFunc(c.plan.Actions, func(a planner.Action) bool {
		return a.Hold != nil && (a.Hold.Code == planner.HoldTurn || a.Hold.Code == planner.HoldRollout)
	})
}

// settled reports whether the listings show all that this process has made for the cluster.
func (c *cluster) settled() bool {
	return !slices.ContainsFunc(c.sites, func(s *site) bool { return !s.Ledger.Settled(c.name) })
}
