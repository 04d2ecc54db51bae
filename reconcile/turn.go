package reconcile

import (
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// Several writers share the fleet's turns to roll, and each record is swapped by itself. So a writer
// claims a turn in its lease, observes all sites again, and only then takes it. Of two that see each
// other's claim, the later name yields. The earlier waits for that, as it may not have been seen.

// takesTurn reports whether a plan's first write takes a turn to roll.
func takesTurn(plan *planner.Plan, record *providers.StoredRecord) bool {
	if record == nil || len(plan.Actions) == 0 {
		return false
	}
	first := plan.Actions[0]
	return first.State != nil && first.State.Rolling && first.Hold == nil && (!record.Rolling || !slices.Equal(record.Admitted, first.State.Admitted))
}

// claims names the clusters for which another writer claims a turn.
func (l *loop) claims() (names []string) {
	for _, c := range l.clusters {
		for _, s := range c.sites {
			record := s.record(c.name)
			if record != nil && record.Lease != nil && record.Lease.Claim && s.err == nil && l.heldByOther(c, s, record) {
				names = append(names, c.name)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (l *loop) heldByOther(c *cluster, s *site, record *providers.StoredRecord) bool {
	if c.lease == nil {
		c.lease = l.newLease(s)
	}
	who, _ := c.lease.Rival(record, s.observation.now())
	return who != ""
}

// awaitsClaims reports whether a cluster of a later name has a claim that it has not yet given up.
func (l *loop) awaitsClaims(c *cluster) bool {
	return slices.ContainsFunc(l.claims(), func(name string) bool { return name > c.name })
}

// awaitsOthers reports whether a cluster that has claimed a turn cannot yet tell that it is free.
func (l *loop) awaitsOthers(c *cluster) bool {
	if !takesTurn(&c.plan, c.proposal.View().Home().Record) {
		return false
	}
	waits := l.awaitsClaims(c)
	for s := range maps.Values(l.sites) {
		if s.err == nil && s.observation != nil && (s.tried < c.wrote || waits && s != c.home && s.tried < c.home.tried) {
			l.recheck, waits = max(l.recheck, c.home.tried), true
		}
	}
	for _, other := range l.clusters {
		// The word on an earlier stage's health has to be younger than the claim.
		answers := other.proposal != nil && !slices.ContainsFunc(other.sites, func(s *site) bool { return s.err != nil })
		waits = waits || answers && other.observed < c.wrote && l.inEarlierStage(other, c)
		// The guard has not yet heard of a turn that has been taken since the other's proposal.
		if other.proposal != nil && !other.claimsTurn && slices.ContainsFunc(other.sites, other.rollsOn) && (other.outdated || other.inspecting) {
			record := other.proposal.View().Home().Record
			waits = waits || record == nil || !record.Rolling
		}
	}
	return waits
}

func (l *loop) inEarlierStage(c, than *cluster) bool {
	fleet := l.revision.Fleet
	return c.spec != nil && than.spec != nil && !c.spec.Absent && fleet.StageIndex(c.spec.Stage) < fleet.StageIndex(than.spec.Stage)
}
