package planner

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Rules is what the guard knows beyond the drafts.
type Rules struct {
	Fleet *schema.Fleet
	// Approve holds the digests that were given on the command line, separated by commas.
	Approve string
	// Only names the clusters that will be acted on. Empty means all.
	Only []string
	// Free is what is left of each place's quotas.
	Free map[string][]providers.Amount
	// Rolling names the clusters without a draft whose record shows a rollout.
	Rolling []string
	// Claims names the clusters for which another writer is about to take a turn to roll.
	Claims   []string
	Unjudged Unjudged
	// Partial is true while some clusters have yet to be drafted. Then what is counted
	// over the whole fleet waits.
	Partial bool
}

// A review is one draft on its way through the guard.
type review struct {
	*Draft
	// actions and facts are the draft's, with the guard's changes.
	actions []Action
	facts   providers.Facts
	// stopped is true when the cluster can neither create nor roll.
	stopped bool
	digest  string
	// liftsBudget is true when an approval that is not yet stored releases deletes over a budget.
	liftsBudget bool
	fleetwide   bool
	// overrules is true when such an approval makes a plan the cluster's that was held as stale.
	overrules bool
	// notes and unchecked come on top of the draft's.
	notes, unchecked []string
	// byNode holds the indexes of each node's actions, for holdNode.
	byNode map[string][]int
}

// Guard is the last stage. It returns a plan for each draft, in the same order: the same
// actions, some of them held.
func Guard(drafts []*Draft, rules Rules) []Plan {
	fleet := survey(drafts, rules)
	reviews := make([]*review, len(drafts))
	plans := make([]Plan, len(drafts))
	unapproved := make([]*review, len(drafts))
	for i, draft := range drafts {
		r := fleet.review(draft)
		unapproved[i] = r
		if names(rules.Approve, r.digest) || names(draft.cluster.Approve, r.digest) {
			overBudget, stale := r.holds(HoldBudget), r.holds(HoldStale)
			r = fleet.review(draft.accept(heldSteps(r.actions)))
			r.liftsBudget, r.overrules = overBudget, stale
		}
		reviews[i] = r
	}
	fleet.keepBudgetWhole(reviews)
	fleet.grantTurns(reviews)
	preflight(reviews, rules.Free)

	for i, r := range reviews {
		spreadHolds(r.actions)
		plans[i] = r.result()
		// An approval has to be stored before it changes how the plan is judged.
		plans[i].Origin, plans[i].OriginDue = unapproved[i].nextOrigin()
	}
	return plans
}

func (r *review) result() Plan {
	plan := r.plan
	plan.Actions, plan.Digest, plan.Fleetwide, plan.FoundNothing = r.actions, r.digest, r.fleetwide, r.foundNothing()
	plan.Notes, plan.Unchecked = slices.Concat(plan.Notes, r.notes), slices.Concat(plan.Unchecked, r.unchecked)
	if r.overrules && r.actions[0].Facts != nil {
		r.actions[0].Origin = &r.origin
	}
	return plan
}

func (r *review) holds(code HoldCode) bool {
	return slices.ContainsFunc(r.actions, func(a Action) bool { return a.Hold != nil && a.Hold.Code == code })
}

// A fleetView is what one cluster's guard needs to know of the others.
type fleetView struct {
	Rules
	// orphan and newcomer each name one such cluster, if there is any.
	orphan, newcomer string
	deletes          fleetDeletes
}

func survey(drafts []*Draft, rules Rules) *fleetView {
	fleet := &fleetView{Rules: rules, deletes: countDeletes(drafts)}
	for _, d := range slices.Backward(drafts) {
		if d.plan.Orphan && !d.facts.TearingDown {
			fleet.orphan = d.view.Name
		} else if d.isNew() {
			fleet.newcomer = d.view.Name
		}
	}
	return fleet
}

func (f *fleetView) review(d *Draft) *review {
	r := &review{Draft: d, actions: slices.Clone(d.plan.Actions), facts: d.facts, stopped: d.hold != nil}
	if r.stopped {
		return r
	}
	f.checkBudget(r)
	r.checkConsent()
	r.checkUnproven()
	if d.cluster.Absent {
		f.checkTeardown(r)
	}
	// What is not checked may be what an approval is for.
	if len(d.plan.Unchecked) == 0 && !slices.ContainsFunc(r.actions, func(a Action) bool { return approved(r.facts, a.step) }) {
		r.facts.Approval = nil
	}
	r.actions = append(d.withRecord(r.actions, r.facts), d.strayTombstones()...)
	if d.foundNothing() {
		f.doubtAbsence(r)
	}
	if d.age == behind && d.record.Plan != "" && len(r.actions) == 0 && !r.onlyBuries() {
		// It would else pass for converged until the day that it needs a repair.
		r.actions = []Action{d.recordAction(Update, "it names another plan as the last one synced")}
	}
	if why := f.clusterHold(r); why != nil {
		r.stopped = true
		for i := range r.actions {
			// A step that needs an approval of its own keeps its place in the digest.
			if a := &r.actions[i]; a.Verb != Report && (!a.Hold.Approvable() || !why.Approvable()) {
				a.Hold = why
			}
		}
		if why.Approvable() && !slices.ContainsFunc(r.actions, func(a Action) bool { return a.Hold == why }) {
			// Without a place in the digest, it could never be approved.
			r.actions = append(r.actions, reportOn(r.cluster, "none of its actions may run", why))
		}
	} else if r.faulty {
		r.holdForFault()
	}
	r.digest = d.digest(heldSteps(r.actions))
	return r
}

func waitsForSites() *Hold { return hold(HoldTurn, "waits until every site has answered") }

// grantTurns lets clusters start to roll, by name, while few enough others do. A rollout
// that has failed keeps its turn, and so stops those after it.
func (f *fleetView) grantTurns(reviews []*review) {
	rolling := slices.Clone(f.Rolling)
	for _, r := range reviews {
		if r.facts.Rolling && !r.cluster.Absent {
			rolling = append(rolling, r.view.Name)
		}
	}
	for i, r := range reviews {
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
		case len(f.Only) == 0 || slices.Contains(f.Only, r.view.Name):
			facts := r.start
			facts.Rolling = true
			reviews[i] = f.review(redraft(r.view, r.cluster, facts))
			reviews[i].overrules = r.overrules
			rolling = append(rolling, r.view.Name)
		}
	}
}
