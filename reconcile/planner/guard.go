package planner

import (
	"slices"
	"strings"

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
		r := fleet.check(proposal)
		unapproved[i] = r
		if r.isApprovedBy(view.Approve) || r.isApprovedBy(proposal.cluster.Approve) {
			overBudget, stale := r.holds(HoldBudget), r.holds(HoldStale) || r.age == behind && r.holds(HoldUnknown)
			r = fleet.check(proposal.accept(heldApprovals(r.actions)))
			r.liftsBudget, r.overridesStale = overBudget, stale
		}
		clusters[i] = r
	}
	fleet.keepBudgetWhole(clusters)
	fleet.grantTurns(clusters)
	preflight(clusters, view.Free)

	for i, r := range clusters {
		spreadHolds(r.actions)
		r.keepOldVoters()
		plans[i] = r.result()
		// An approval has to be stored before it changes how the plan is judged.
		plans[i].Origin, plans[i].OriginDue = unapproved[i].nextOrigin()
	}
	return plans
}

func (g *guarded) result() Plan {
	plan := g.plan
	plan.Actions, plan.Digest, plan.Fleetwide, plan.FoundNothing = g.actions, g.digest, g.fleetwide, g.foundNothing()
	plan.Notes, plan.Unchecked = slices.Concat(plan.Notes, g.notes), slices.Concat(plan.Unchecked, g.unchecked)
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
}

func summarize(proposals []*Proposal, view FleetView) *fleetSummary {
	fleet := &fleetSummary{FleetView: view, deletes: countDeletes(proposals)}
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
	if len(p.plan.Unchecked) == 0 && !slices.ContainsFunc(r.actions, func(a Action) bool { return approved(r.state, a.approvalID) }) {
		r.state.Approval = nil
	}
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

// grantTurns lets clusters start to roll, by name, while few enough others do. A rollout
// that has failed keeps its turn, and so stops those after it.
func (f *fleetSummary) grantTurns(clusters []*guarded) {
	rolling := slices.Clone(f.Rolling)
	for _, r := range clusters {
		if r.state.Rolling && !r.cluster.Absent {
			rolling = append(rolling, r.view.Name)
		}
	}
	for i, r := range clusters {
		if !r.wantsTurn || r.stopped || f.Partial {
			continue
		}
		// Of two claims, that of the later name yields.
		ahead := distinct(rolling, slices.DeleteFunc(slices.Clone(f.Claims), func(name string) bool { return name >= r.view.Name }))
		switch {
		case len(ahead) >= max(f.Fleet.ConcurrentRollouts, 1):
			why := hold(HoldRollout, "waits until the rollout of %s has ended well", strings.Join(ahead, ", "))
			for j := range r.actions {
				if a := &r.actions[j]; a.Hold != nil && a.Hold.Code == HoldRollout {
					a.Hold = why
				}
			}
		case f.actsOn(r.view.Name):
			state := r.start
			state.Rolling = true
			clusters[i] = f.check(propose(r.view, r.cluster, state))
			clusters[i].overridesStale = r.overridesStale
			rolling = append(rolling, r.view.Name)
		}
	}
}
