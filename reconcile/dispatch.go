package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	// idleLease is how long a cluster that only waits keeps its lease after a write.
	idleLease = 20 * time.Second
	// writersPerSlot bounds the clusters that queue for each of a site's writes at once. Each has a
	// lease to renew meanwhile, and a whole fleet's renewals would crowd out the work.
	writersPerSlot = 4
)

// dispatch starts the next job of each cluster whose plan is current. A write takes two
// passes: one to take the lease, and one that observes again and acts.
func (l *loop) dispatch() {
	awaitsSites, writers := l.awaitsSites(createWait), l.writers()
	for _, c := range l.clusters {
		if c.busy {
			continue
		}
		if c.inspecting || !c.current() || c.outdated {
			l.releaseUnplanned(c)
			continue
		}
		view := c.proposal.View()
		record := view.Home().Record
		c.retries.Keep(&c.plan)
		actions := c.plan.Actions
		if l.mode == noting {
			actions = nil
		}
		c.agenda = c.retries.Agenda(actions, executor.RecordAction(view), l.writes(c) && c.originDue(record))
		locked := l.checkLock(c, record)
		if record != nil {
			c.recordMissed = time.Time{}
		}
		switch {
		case !l.writes(c) || l.stopping() || !c.agenda.Writes && (!c.agenda.Notes || c.leased()):
			idle := !l.writes(c) || !c.agenda.Open || c.agenda.Notes || l.stopping() || time.Since(c.lastWrite) > idleLease
			if idle && c.leased() && c.settled() {
				l.releaseLease(c, new(c.plan.Origin), new(l.foresee(view, &c.plan)))
			}
		case c.leased() && l.needsRetake(c, record):
			l.takeLease(c, view, &c.plan)
		case c.leased() && l.awaitsOthers(c):
		case c.leased():
			l.execute(c, view)
			continue
		case record == nil && (awaitsSites || l.checkRecord(c, view)):
		case !locked && writers[c.home] < writersPerSlot*cap(c.home.Slots):
			writers[c.home]++
			l.takeLease(c, view, &c.plan)
		}
		if !c.passBegan.IsZero() {
			l.endPass(c, len(c.plan.Errors) > 0 || len(c.retries.Failures()) > 0)
		}
	}
}

// originDue reports whether the record has to learn of the plan, though nothing else be written.
// Two writers on branches with the same plan would else take turns at it for ever.
func (c *cluster) originDue(record *providers.StoredRecord) bool {
	return c.plan.OriginDue && (record.Plan != c.plan.Origin.Plan || record.Commit == c.plan.Origin.Commit || c.rewrote != c.plan.Origin.Commit)
}

// needsRetake reports whether a lease that is held lacks what has to be stored before the next write.
func (l *loop) needsRetake(c *cluster, record *providers.StoredRecord) bool {
	claims := record.Lease != nil && record.Lease.Claim
	lapsing := claims && time.Since(c.lastWrite) > idleLease && l.awaitsClaims(c)
	return c.originDue(record) || claims != takesTurn(&c.plan, record) || lapsing
}

// writers counts, by site, the clusters that write or are about to.
func (l *loop) writers() map[*site]int {
	count := map[*site]int{}
	for _, c := range l.clusters {
		if c.busy || c.leased() && (!c.current() || c.agenda.Writes) && time.Since(c.lastWrite) < idleLease {
			count[c.home]++
		}
	}
	return count
}

// checkLock reports whether another writer holds the lease of a cluster that has work left.
func (l *loop) checkLock(c *cluster, record *providers.StoredRecord) bool {
	who, left := c.lease.Rival(record, c.home.observation.now())
	if who == "" || !c.agenda.Open {
		c.lockedBy = ""
		return false
	}
	if c.lockedBy == "" {
		l.options.Log.Info("another writer holds the cluster", "cluster", c.name, "holder", who)
	}
	c.lockedBy = fmt.Sprintf("%s until %s", who, time.Now().Add(left).Round(time.Second).Format("15:04:05 MST"))
	l.wakeAt(time.Now().Add(left))
	return true
}

// checkRecord reports whether a first record has to wait. A cluster's objects come after its
// record and go before it, and a second record would let in a second writer.
func (l *loop) checkRecord(c *cluster, view planner.View) bool {
	if c.recordMissed.IsZero() && slices.ContainsFunc(view.Sites, func(s planner.SiteView) bool { return len(s.Objects) > 0 }) {
		c.recordMissed = c.home.observation.began
		l.options.Log.Info("the cluster has resources but no record; waiting for it to show", "cluster", c.name, "for", ledger.Settle)
	}
	return c.awaitsRecord()
}

// work runs a job that writes. What was observed before it ends is not acted on.
func (l *loop) work(c *cluster, job func(stop context.Context) []executor.Outcome) {
	stop, interrupt := context.WithCancel(l.stop)
	c.busy, c.interrupt = true, interrupt
	sites := c.sites
	for _, s := range sites {
		s.users.Add(1)
	}
	l.start(func() func() {
		defer interrupt()
		outcomes := job(stop)
		for _, s := range sites {
			s.users.Done()
		}
		return func() {
			c.busy, c.interrupt, c.wrote = false, nil, l.nextSeq()
			c.changed, c.lastWrite = time.Now(), time.Now()
			for _, outcome := range outcomes {
				c.retries.Note(outcome)
				c.noteBackup(outcome)
			}
			if !c.passBegan.IsZero() {
				l.endPass(c, slices.ContainsFunc(outcomes, func(o executor.Outcome) bool { return o.Err != nil }))
			}
		}
	})
}

// takeLease swaps the record for one with this process's lease and a plan's origin. A first record has the planned state.
func (l *loop) takeLease(c *cluster, view planner.View, plan *planner.Plan) {
	old, action := view.Home().Record, executor.RecordAction(view)
	next := providers.Record{Fleet: view.Fleet.Name, Cluster: c.name}
	if old != nil {
		next = old.Record
	} else {
		action = plan.Actions[0]
		next.State = *action.State
	}
	next.Origin = plan.Origin
	held, logWrite, claim, outlook := c.lease, l.logWrite(c), takesTurn(plan, old), l.foresee(view, plan)
	l.work(c, func(context.Context) []executor.Outcome {
		err := held.Take(l.abort, old, next, claim, outlook)
		if errors.Is(err, providers.ErrConflict) {
			return nil
		}
		if err == nil {
			c.rewrote = next.Commit // The loop reads it only after this job.
		}
		if err != nil || old == nil {
			logWrite(action, err)
		}
		return []executor.Outcome{{Action: action, Err: err}}
	})
}

func (l *loop) execute(c *cluster, view planner.View) {
	run := &executor.Run{
		View: view, Observed: c.listed, Actions: c.plan.Actions, Due: c.agenda.Due, Sites: map[string]executor.Site{},
		Lease: c.lease, Outlook: l.foresee(view, &c.plan), OnWrite: l.logWrite(c),
		Guest: func(ctx context.Context, action planner.Action) error {
			return l.options.Inspector.Act(ctx, view, action)
		},
	}
	for _, s := range c.sites {
		run.Sites[s.name] = s.Site
	}
	c.claimsTurn = takesTurn(&c.plan, view.Home().Record)
	l.work(c, func(stop context.Context) []executor.Outcome { return run.Do(stop, l.abort) })
}

// releaseLease gives the lease up, and stores what it is given of the plan. No action rests on that, so the proposal stays current.
func (l *loop) releaseLease(c *cluster, origin *providers.Origin, outlook *history.Outlook) {
	held, home := c.lease, c.home
	inventory := ledger.Inventory(home.observation.objects[c.name])
	c.busy = true
	home.users.Add(1)
	l.start(func() func() {
		defer home.users.Done()
		if err := held.Release(l.abort, inventory, origin, outlook); err != nil && !errors.Is(err, providers.ErrConflict) {
			l.options.Log.Warn("cannot release the lease; it will lapse", "cluster", c.name, "error", err)
		}
		return func() { c.busy, c.outdated = false, c.outdated || c.agenda.Open && !l.stopping() }
	})
}

// releaseUnplanned releases, at a stop, the lease of a cluster that no proposal will come for. Its inspection is not waited for.
func (l *loop) releaseUnplanned(c *cluster) {
	if l.stopping() && c.observed > c.wrote && c.leased() && c.settled() {
		l.releaseLease(c, nil, nil)
	}
}

func (l *loop) clusterLog(c *cluster) *slog.Logger {
	log := l.options.Log.With("cluster", c.name)
	if l.revision.Commit != "" {
		log = log.With("commit", l.revision.Commit)
	}
	return log
}

func withAction(log *slog.Logger, action planner.Action) *slog.Logger {
	return log.With("verb", action.Verb, "kind", action.Kind, "name", action.Name, "reason", action.Reason)
}

// logWrite returns the function that logs and announces a cluster's writes.
func (l *loop) logWrite(c *cluster) func(planner.Action, error) {
	log := l.clusterLog(c)
	return func(action planner.Action, err error) {
		log := withAction(log, action)
		if err != nil {
			log.Error("write failed", "error", err)
		} else {
			log.Info("wrote")
		}
		if l.options.OnWrite != nil {
			l.options.OnWrite(Write{Cluster: c.name, Action: action, Err: err})
		}
	}
}
