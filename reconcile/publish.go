package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

// setPlan makes a guarded plan the cluster's, and logs what is new in it.
func (l *loop) setPlan(c *cluster, plan planner.Plan) {
	if len(plan.Actions) != len(c.plan.Actions) {
		c.changed = time.Now()
	}
	c.plan = plan
	if !l.selected(c.name) {
		return
	}
	standing := map[string]bool{}
	isNew := func(message string) bool {
		if standing[message] {
			return false
		}
		standing[message] = true
		return !c.logged[message]
	}
	for _, message := range plan.Errors {
		if isNew(message) {
			l.options.Log.Error("the plan cannot be met", "cluster", c.name, "error", message)
		}
	}
	for _, message := range slices.Concat(plan.Warnings, plan.Unchecked) {
		if isNew(message) {
			l.options.Log.Warn(message, "cluster", c.name)
		}
	}
	for _, a := range plan.Actions {
		if a.NeedsPerson() && len(plan.Errors) == 0 && isNew(a.Hold.Message) {
			l.options.Log.Warn("held", "cluster", c.name, "code", a.Hold.Code, "why", a.Hold.Message, "digest", plan.Digest)
		}
	}
	for _, a := range plan.Actions {
		if l.options.DryRun && a.Writes() && a.Hold == nil && isNew(fmt.Sprint(a.Verb, a.Key, a.Reason)) {
			withAction(l.clusterLog(c), a).Info("would write")
		}
	}
	c.logged = standing
}

func (l *loop) endPass(c *cluster, failed bool) {
	pass := Pass{Cluster: c.name, Failed: failed}
	if !c.passBegan.IsZero() {
		pass.Duration = time.Since(c.passBegan)
	}
	c.passBegan = time.Time{}
	if !failed {
		c.lastSuccess = time.Now()
	}
	if !failed && c.invalid == "" && l.upToDate(c) && len(c.plan.Actions)+len(c.plan.Unchecked) == 0 {
		c.commit = l.revision.Commit
	}
	if l.options.OnPass != nil && l.selected(c.name) {
		l.options.OnPass(pass)
	}
}

// publish replaces the engine's report.
func (l *loop) publish() {
	report := &Report{Revision: l.revision.Number, Partial: l.partial}
	for _, name := range slices.Sorted(maps.Keys(l.clusters)) {
		c := l.clusters[name]
		// One that was never planned may have a plan outside what was read.
		if !l.selected(name) || c.plan.Cluster == "" {
			continue
		}
		// A tombstone alone is no cluster.
		if c.plan.TornDown && c.plan.Unplanned && len(c.plan.Actions)+len(c.plan.Retained) == 0 {
			continue
		}
		report.Clusters = append(report.Clusters, ClusterReport{
			Plan: c.plan, Spec: c.spec, Observed: c.proposal != nil, UpToDate: l.upToDate(c), Invalid: c.invalid,
			Failures: c.retries.Failures(), NodeFailures: c.retries.FailuresByNode(), KeepsFailing: c.retries.MostFailures() >= syncTries,
			LockedBy: c.lockedBy, AwaitsRecord: c.awaitsRecord(), Wrote: c.wrote > 0, Commit: c.commit, LastSuccess: c.lastSuccess,
			Backup: c.backupReport(), Sighting: c.sighting(),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(l.sites)) {
		s := l.sites[name]
		part := SiteReport{Name: name, Err: s.err, Quotas: s.quotas, Shared: l.options.Led != nil, Led: slices.Contains(l.led, name)}
		part.KeepsFailing = s.failures >= siteTries
		if s.observation != nil {
			part.Warnings, part.Free, part.Observed = s.observation.Warnings, s.observation.Free, s.observation.began
		}
		report.Sites = append(report.Sites, part)
	}
	l.report.Store(report)
}
