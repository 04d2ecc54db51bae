package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A FleetView is what the guard knows beyond the proposals.
type FleetView struct {
	Fleet *schema.Fleet
	// Approve holds the digests that were given on the command line, separated by commas.
	Approve string
	// Only names the clusters that will be acted on. Nil means all.
	Only []string
	// Approver says who gave Approve, and PlanApprover who answers for the plans' own digests.
	Approver, PlanApprover string
	// Earlier holds the digests that a forecast's base has. They count as used.
	Earlier []string
	// Free is what is left of each place's quotas.
	Free map[string][]providers.Amount
	// Rolling names the clusters without a proposal whose record shows a rollout.
	Rolling []string
	// Claims names the clusters for which another writer is about to take a turn to roll.
	Claims   []string
	Unknowns Unknowns
	// Partial is true while some clusters have yet to be planned. Then what is counted
	// over the whole fleet waits.
	Partial bool
}

func (f FleetView) actsOn(cluster string) bool {
	return f.Only == nil || slices.Contains(f.Only, cluster)
}

// guarded is one proposal on its way through the guard.
type guarded struct {
	*Proposal
	// actions and state are the proposal's, with the guard's changes.
	actions []Action
	state   providers.State
	// stopped is true when the cluster can neither create nor roll.
	stopped bool
	digest  string
	// liftsBudget is true when an approval that is not yet stored releases deletes over a budget.
	liftsBudget bool
	fleetwide   bool
	// overridesStale is true when such an approval makes a plan the cluster's that was held as stale.
	overridesStale bool
	// gate is what its disruptive changes wait for among the other clusters.
	gate *Hold
	// notes and unchecked come on top of the proposal's.
	notes, unchecked []string
	// byNode holds the indexes of each node's actions, for holdNode.
	byNode map[string][]int
}

// Guard is the last step. It returns a plan for each proposal, in the same order: the same
// actions, some of them held.
func Guard(proposals []*Proposal, view FleetView) []Plan {
	fleet := summarize(proposals, view)
	clusters := make([]*guarded, len(proposals))
	plans := make([]Plan, len(proposals))
	unapproved := make([]*guarded, len(proposals))
	for i, proposal := range proposals {
		unapproved[i] = fleet.check(proposal)
		clusters[i] = fleet.approve(unapproved[i])
	}
	fleet.keepBudgetWhole(clusters)
	fleet.grantTurns(clusters)
	preflight(clusters, view.Free)

	for i, r := range clusters {
		spreadHolds(r.actions)
		r.keepOldVoters()
		plans[i] = r.result()
		plans[i].foreseen = r.foreseen(view.Earlier)
		// An approval has to be stored before it changes how the plan is judged.
		plans[i].Origin, plans[i].OriginDue = unapproved[i].nextOrigin()
	}
	return plans
}

func (g *guarded) result() Plan {
	plan := g.plan
	plan.Actions, plan.Digest, plan.Fleetwide, plan.FoundNothing = g.actions, g.digest, g.fleetwide, g.foundNothing()
	plan.Shareable = g.digest != "" && g.shareable()
	plan.Disrupts, plan.Gate = len(g.rollouts.due) > 0, g.gate
	if g.gate != nil && g.gate.Code == HoldSoak {
		plan.SoakDigest = g.soakDigest()
	}
	plan.Notes, plan.Unchecked = slices.Concat(plan.Notes, g.notes), slices.Concat(plan.Unchecked, g.unchecked)
	if plan.Pause != nil && !g.holds(HoldPaused) {
		plan.Notes = append(plan.Notes, g.pauseText())
	}
	if unread := g.view.Source.Unread.Edits; unread != "" {
		plan.Warnings = append(slices.Clip(plan.Warnings), "its plan counts as not committed, as the commit's cannot be read: "+unread)
	}
	if g.overridesStale && g.actions[0].State != nil {
		g.actions[0].Origin = &g.origin
	}
	return plan
}

func (g *guarded) holds(code HoldCode) bool {
	return slices.ContainsFunc(g.actions, func(a Action) bool { return a.Hold != nil && a.Hold.Code == code })
}

// A fleetSummary is what one cluster's guard needs to know of the others.
type fleetSummary struct {
	FleetView
	// orphan and newCluster each name one such cluster, if there is any.
	orphan, newCluster string
	deletes            fleetDeletes
	// given and planned are the digests of the command line and of the fleet's plan.
	given, planned digests
}

func summarize(proposals []*Proposal, view FleetView) *fleetSummary {
	planned := slices.DeleteFunc(slices.Clone(view.Fleet.Approve), func(digest string) bool { return slices.Contains(view.Earlier, digest) })
	fleet := &fleetSummary{FleetView: view, deletes: countDeletes(proposals), given: readDigests(view.Approve), planned: readDigests(planned...)}
	for _, d := range slices.Backward(proposals) {
		if d.plan.Orphan && !d.state.TearingDown {
			fleet.orphan = d.view.Name
		} else if d.isNew() {
			fleet.newCluster = d.view.Name
		}
	}
	return fleet
}

func (f *fleetSummary) check(p *Proposal) *guarded {
	r := &guarded{Proposal: p, actions: slices.Clone(p.plan.Actions), state: p.state, stopped: p.hold != nil}
	if r.stopped {
		return r
	}
	f.checkBudget(r)
	r.checkConsent()
	r.checkUnproven()
	r.callOffRemoval()
	if p.cluster.Absent {
		f.checkTeardown(r)
	}
	// What is not checked may be what an approval is for.
	if len(p.plan.Unchecked) == 0 && !p.asleep && !r.usesApproval() {
		r.state.Approval = nil
	}
	r.state.Used = f.stillUsed(r)
	r.actions = append(p.withRecord(r.actions, r.state), p.strayTombstones()...)
	if p.foundNothing() {
		f.checkAbsence(r)
	}
	if p.age == behind && p.record.Plan != "" && len(r.actions) == 0 && !r.onlyDeletesTombstone() {
		// It would else pass for converged until the day that it needs a repair.
		r.actions = []Action{p.recordAction(Update, "it names another plan as the last one synced")}
	}
	if p.keysHold != nil && !slices.ContainsFunc(r.actions, Action.Writes) {
		r.actions = append(r.actions, reportOn(r.cluster, "its keys cannot be used", p.keysHold))
	}
	if why := f.clusterHold(r); why != nil {
		r.stopped = true
		for i := range r.actions {
			// An action that needs an approval of its own keeps its place in the digest.
			if a := &r.actions[i]; a.Verb != Report && (!a.Hold.approvable() || !why.approvable()) {
				a.Hold = why
			}
		}
		if p.pausesSoak && why.Code == HoldPaused {
			r.actions[0].Hold = nil
		}
		if why.approvable() && !slices.ContainsFunc(r.actions, func(a Action) bool { return a.Hold == why }) {
			// Without a place in the digest, it could never be approved.
			r.actions = append(r.actions, reportOn(r.cluster, "none of its actions may run", why))
		}
	} else if r.faulty {
		r.holdForFault()
	}
	r.offerAlone()
	r.digest = p.digest(heldApprovals(r.actions))
	return r
}

func sitesHold() *Hold { return hold(HoldTurn, "waits until every site has answered") }

// usesApproval reports whether any of the work that the stored approval is for is left.
func (g *guarded) usesApproval() bool {
	return g.skipsSoak() && len(g.rollouts.due) > 0 || slices.ContainsFunc(g.actions, func(a Action) bool { return approved(g.state, a.approvalID) })
}
