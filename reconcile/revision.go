package reconcile

import (
	"reflect"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/reconcile/planner"
)

// setRevision makes a revision the one to work from.
func (l *loop) setRevision(revision Revision) {
	old, fleet, oldCommit := l.revision.Observed(), revision.Observed(), l.revision.Commit
	upToDate := map[*cluster]bool{}
	for _, c := range l.clusters {
		upToDate[c] = l.upToDate(c)
	}
	l.revision, l.revisionArrived, l.unguarded = revision, time.Now(), true
	l.fetchRequested, l.recent = map[string]bool{}, new(recent)
	renamed := old != nil && old.Name != fleet.Name
	left := l.setSites(old)
	watched := l.watched
	l.setSelection(fleet)
	sameRules := old != nil && reflect.DeepEqual(old.Stages, fleet.Stages) && slices.Equal(old.Freezes, fleet.Freezes) && slices.Equal(watched, l.watched)
	for _, plan := range fleet.Clusters {
		l.cluster(plan.Name)
	}
	for _, c := range l.clusters {
		was, is := c.spec, fleet.Cluster(c.name)
		// A plan that is valid again is acted on only after a new observation.
		mended := c.invalid != "" && revision.Invalid(c.name) == ""
		c.invalid = revision.Invalid(c.name)
		same := was != nil && is != nil && was.Hash == is.Hash
		c.pushed = c.pushed || was != nil && is != nil && (!same || old.PausedBy(was) != fleet.PausedBy(is))
		reopened := renamed || slices.ContainsFunc(c.sites, func(s *site) bool { return left[s] && (c.invalid == "" || l.sites[s.spec.Name] != s) })
		c.rests = same && !mended && c.invalid == "" && was == is && sameRules && !reopened && upToDate[c] && c.commit == oldCommit && l.staysAtRest(c)
		if c.rests {
			c.commit = revision.Commit
			view := c.proposal.View()
			view.Source = l.source(c, view.Home().Record)
			l.awaitsRecent(c, view)
			continue
		}
		c.spec, c.outdated = is, true
		if c.interrupt != nil && (!same || c.invalid != "" || fleet.PausedBy(is) != "" || !l.selected(c.name) || reopened) {
			c.interrupt()
		}
		if reopened && (c.busy || !c.settled()) {
			l.letSettle(c)
		}
		if !reopened && !mended && (same || was == nil && is == nil) {
			continue
		}
		c.specChanged, c.changed, c.proposal = l.nextSeq(), time.Now(), nil
		c.retries = l.newRetries()
		if is != nil && c.plan.Nodes == nil {
			c.plan = planner.Unobserved(is)
		}
	}
}

// staysAtRest reports whether a cluster has nothing to do, and the revision nothing new for its
// proposal. A push leaves most clusters so, and planning them again would keep the changed ones waiting.
func (l *loop) staysAtRest(c *cluster) bool {
	if !c.current() || c.inspecting || len(c.plan.Actions)+len(c.plan.Errors) > 0 {
		return false
	}
	view := c.proposal.View()
	record := view.Home().Record
	was, is := view.Source, l.source(c, record)
	sameOrigin := record != nil && record.Checkout == "" && was.Follows == is.Follows && was.Edited == is.Edited && (is.Follows || is.Commit == "")
	return view.Fleet.Paused == l.revision.Fleet.Paused && sameOrigin
}

// letSettle keeps a cluster's edited sites waiting, as their new ledgers do not know of its last creates.
func (l *loop) letSettle(c *cluster) {
	for _, old := range c.sites {
		if s := l.sites[old.spec.Name]; s != nil && s != old {
			s.retry = time.Now().Add(ledger.Settle)
		}
	}
}
