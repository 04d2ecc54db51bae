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
}

// Guard is the last stage. It returns a plan for each draft, in the same order: the same
// actions, some of them held.
func Guard(drafts []*Draft, rules Rules) []Plan {
	fleet := survey(drafts, rules)
	reviews := make([]*review, len(drafts))
	for i, draft := range drafts {
		r := fleet.review(draft)
		if names(rules.Approve, r.digest) || names(draft.cluster.Approve, r.digest) {
			overBudget := r.overBudget()
			r = fleet.review(draft.accept(heldSteps(r.actions)))
			r.liftsBudget = overBudget
		}
		reviews[i] = r
	}
	fleet.keepBudgetWhole(reviews)
	fleet.grantTurns(reviews)
	preflight(reviews, rules.Free)

	plans := make([]Plan, len(reviews))
	for i, r := range reviews {
		spreadHolds(r.actions)
		plans[i] = r.plan
		plans[i].Actions, plans[i].Digest, plans[i].Fleetwide = r.actions, r.digest, r.fleetwide
	}
	return plans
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
		if d.view.Cluster == nil && !d.facts.TearingDown {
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
	if d.cluster.Absent {
		f.checkTeardown(r)
	}
	if !slices.ContainsFunc(r.actions, func(a Action) bool { return approved(r.facts, a.step) }) {
		r.facts.Approval = nil
	}
	r.actions = d.withRecord(r.actions, r.facts)
	if why := f.clusterHold(r); why != nil {
		r.stopped = true
		for i := range r.actions {
			// A step that needs an approval of its own keeps its place in the digest.
			if a := &r.actions[i]; a.Verb != Report && (!a.Hold.Approvable() || !why.Approvable()) {
				a.Hold = why
			}
		}
	} else if r.faulty {
		r.holdForFault()
	}
	r.digest = d.digest(heldSteps(r.actions))
	return r
}

// clusterHold returns why none of a cluster's actions may run.
func (f *fleetView) clusterHold(r *review) *Hold {
	if len(r.actions) == 0 {
		return nil
	}
	switch {
	case r.plan.Paused:
		return hold(HoldPaused, "the plan says paused: true")
	case r.cluster.Absent && (r.cluster.Protect || r.facts.Protected && !r.cluster.ProtectStated):
		return hold(HoldProtected, "the cluster is protected: sync a plan for it that says protect: false")
	}
	var doubts []*Hold
	if r.view.Behind != "" {
		doubts = append(doubts, hold(HoldStale, "the cluster was last changed from commit %.12s, which these plans do not "+
			"include: fetch it, or approve to go on without it", r.view.Behind))
	}
	atStake := r.view.VMs()
	if r.record == nil && len(atStake) > 0 {
		doubts = append(doubts, hold(HoldNoRecord, "the cluster has nodes but no record: check that the plan and the "+
			"site are the right ones, then approve a new record"))
	} else if r.record == nil {
		if atStake = r.view.disks(); len(atStake) > 0 {
			doubts = append(doubts, hold(HoldNoRecord, "the cluster has disks, such as %s, but no VM and no record, and going on "+
				"may delete them: save what they hold, then approve a new record", atStake[0].Name))
		}
	}
	if r.isNew() && f.orphan != "" {
		outcome := "a second cluster"
		if f.Fleet.Prune {
			outcome = "an empty cluster and let the old one be pruned"
		}
		doubts = append(doubts, hold(HoldRename, "this looks like a rename of %s, whose plan is gone, and would build %s: "+
			"put the old name back, or approve", f.orphan, outcome))
	}
	if why := r.frontDoubt(); why != nil {
		doubts = append(doubts, why)
	}
	if len(doubts) == 0 {
		return nil
	}
	why := doubts[0]
	for _, other := range doubts[1:] {
		why.Message += "; also, " + other.Message
	}
	// The approval's own record write ends each of these doubts, so it is looked for in
	// what the draft began with.
	step := stepOfPlan(r.cluster, func(plan string) stepID { return stepOfAll(string(why.Code)+plan+r.view.Behind, atStake) })
	if !r.acceptedNow(step) {
		return why.until(step)
	}
	return nil
}

// acceptedNow reports whether an approval that is not yet stored covers a step.
func (d *Draft) acceptedNow(step stepID) bool {
	return approved(d.start, step) && (d.record == nil || d.record.Approvals != d.start.Approvals)
}

// checkTeardown holds a teardown that has not begun for what should come first.
func (f *fleetView) checkTeardown(r *review) {
	if r.facts.TearingDown {
		r.noteObstacles()
		return
	}
	why := closedWindow(r.cluster, r.view)
	if len(r.obstacles) > 0 {
		if step := stepNamed(append([]string{"obstacles"}, r.obstacles...)...); !approved(r.facts, step) {
			why = hold(HoldBlocked, "resources that planctl does not own would block the teardown: %s; remove them, "+
				"or approve to delete what can be", strings.Join(r.obstacles, "; ")).until(step)
		}
	}
	if r.view.Cluster == nil && f.newcomer != "" {
		why = hold(HoldRename, "it is not pruned while the new cluster %s may be a rename of it", f.newcomer)
	}
	if r.view.Cluster == nil && f.Partial {
		why = graver(why, waitsForSites())
	}
	for _, a := range r.actions {
		if a.budgeted {
			why = graver(why, a.Hold)
		}
	}
	for i := range r.actions {
		if a := &r.actions[i]; a.Writes() && !a.Hold.Approvable() {
			a.Hold = graver(why, a.Hold)
		}
	}
	r.facts.TearingDown = why == nil
}

func (r *review) noteObstacles() {
	if len(r.obstacles) == 0 {
		return
	}
	draft := *r.Draft
	draft.plan.Notes = append(slices.Clone(draft.plan.Notes), "in the way of the teardown: "+strings.Join(r.obstacles, "; "))
	r.Draft = &draft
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
		switch {
		case !r.wantsTurn || r.stopped || f.Partial:
		case len(rolling) >= max(f.Fleet.ConcurrentRollouts, 1):
			why := hold(HoldRollout, "waits until the rollout of %s has ended well", strings.Join(rolling, ", "))
			for j := range r.actions {
				if a := &r.actions[j]; a.Hold != nil && a.Hold.Code == HoldRollout {
					a.Hold = why
				}
			}
		case len(f.Only) == 0 || slices.Contains(f.Only, r.view.Name):
			facts := r.start
			facts.Rolling = true
			reviews[i] = f.review(redraft(r.view, r.cluster, facts))
			rolling = append(rolling, r.view.Name)
		}
	}
}
