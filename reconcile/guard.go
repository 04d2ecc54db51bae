package reconcile

import (
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// How long a site that has neither answered nor failed holds back the others' clusters.
const (
	// createWait is for a first creation, as that site may already have the cluster.
	createWait = 10 * time.Second
	// fleetWait is for what is counted over the fleet: deletes and rollouts.
	fleetWait = time.Minute
)

// awaitsSites reports whether a site or a cluster's first proposal is yet to come, and not overdue.
func (l *loop) awaitsSites(limit time.Duration) bool {
	for _, s := range l.sites {
		if s.tried == 0 {
			return l.before(l.revisionArrived.Add(limit))
		}
	}
	for _, c := range l.clusters {
		if c.proposal == nil && c.home != nil && c.home.err == nil {
			return l.before(l.revisionArrived.Add(limit))
		}
	}
	return false
}

// guard runs the planner's last step over the whole fleet, if anything has changed.
func (l *loop) guard() {
	partial := l.awaitsSites(fleetWait)
	if !l.unguarded && partial == l.partial {
		return
	}
	l.unguarded, l.partial = false, partial
	fleet := planner.FleetView{
		Fleet: l.revision.Fleet, Only: l.only, Approve: l.options.Approve, Approver: l.options.Approver, PlanApprover: l.revision.planApprover(),
		Free: map[string][]providers.Amount{}, Partial: partial, Claims: l.claims(), Unknowns: l.unknowns(),
	}
	for _, s := range l.sites {
		// A site that no plan uses reads no quotas.
		if s.observation != nil && s.err == nil && len(s.observation.Free) > len(fleet.Free[s.observation.Place]) {
			fleet.Free[s.observation.Place] = s.observation.Free
		}
	}
	var proposed []*cluster
	var proposals []*planner.Proposal
	for _, name := range slices.Sorted(maps.Keys(l.clusters)) {
		c := l.clusters[name]
		if c.proposal != nil {
			proposed, proposals = append(proposed, c), append(proposals, c.proposal)
		}
		if c.claimsTurn || c.proposal == nil && slices.ContainsFunc(c.sites, c.rollsOn) {
			fleet.Rolling = append(fleet.Rolling, name)
		}
	}
	for i, plan := range planner.Guard(proposals, fleet) {
		l.setPlan(proposed[i], plan)
	}
}

func (c *cluster) rollsOn(s *site) bool {
	record := s.record(c.name)
	return record != nil && record.Rolling
}
