package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
)

// TombstoneLife is how long the record of a cluster outlives a teardown from Git.
const TombstoneLife = 30 * 24 * time.Hour

// checkTeardown holds a teardown that has not begun for what should come first.
func (f *fleetSummary) checkTeardown(r *guarded) {
	if r.state.TearingDown {
		if len(r.obstacles) > 0 {
			r.notes = append(r.notes, "in the way of the teardown: "+strings.Join(r.obstacles, "; "))
		}
		return
	}
	why := closedWindow(r.cluster, r.view)
	if len(r.obstacles) > 0 {
		if step := approvalNamed(append([]string{"obstacles"}, r.obstacles...)...); !approved(r.state, step) {
			why = hold(HoldBlocked, "resources that planctl does not own would block the teardown: %s; remove them, "+
				"or approve to delete what can be", strings.Join(r.obstacles, "; ")).until(step)
		}
	}
	if r.view.Cluster == nil && f.newcomer != "" {
		why = hold(HoldRename, "it is not pruned while the new cluster %s may be a rename of it", f.newcomer)
	}
	if r.view.Cluster == nil && f.Partial {
		why = stricter(why, waitsForSites())
	}
	for _, a := range r.actions {
		if a.budgeted {
			why = stricter(why, a.Hold)
		}
	}
	for i := range r.actions {
		if a := &r.actions[i]; a.Writes() && !a.Hold.Approvable() {
			a.Hold = stricter(why, a.Hold)
		}
	}
	r.state.TearingDown = why == nil
}

// forbidsTeardown reports whether the cluster is to go and is protected.
func (d *Proposal) forbidsTeardown() bool {
	return d.cluster.Absent && (d.cluster.Protect || d.state.Protected && !d.cluster.ProtectStated)
}

// foundNothing reports whether a teardown finds neither anything to delete nor a tombstone.
func (d *Proposal) foundNothing() bool {
	return d.cluster.Absent && d.hold == nil && d.record == nil && len(d.plan.Actions)+len(d.plan.Retained) == 0 &&
		!slices.ContainsFunc(d.view.Sites, func(s SiteView) bool { return s.Record.Tombstone() })
}

// doubtAbsence keeps a teardown that may have looked in the wrong place from passing for done.
func (f *fleetSummary) doubtAbsence(r *guarded) {
	if r.view.Formerly != "" {
		r.actions = append(r.actions, reportOn(r.cluster, "nothing of it is on site "+r.cluster.Site, hold(HoldRename,
			"%s, and it may still run there: undo that change and tear it down, or remove its plan", r.view.Formerly)))
	}
	for _, site := range f.Unknowns.Sites {
		r.unchecked = append(r.unchecked, fmt.Sprintf("it may run on site %s, which does not answer", site))
	}
	if other := r.view.Home().Namesake; other != "" {
		r.notes = append(r.notes, fmt.Sprintf("fleet %s has a cluster of this name there, which is left alone", other))
	}
}

// lastRecordAction returns what becomes of the record when a teardown's other actions are done, if anything.
// It stays as a tombstone for Git's sake, and for that of retained disks, which it has providers list.
func (d *Proposal) lastRecordAction(others []Action, state providers.State) (action Action, found bool) {
	action = d.recordAction(Delete, "teardown")
	action.Hold = d.lastRecordHold(others)
	fromGit, retains := d.view.Source.Commit != "", len(d.plan.Retained) > 0
	switch {
	case d.record.Tombstone():
		action.Reason = "the tombstone has served its time"
		return action, !retains && d.view.expired(d.record)
	case fromGit:
		action.Reason = "a tombstone stays for 30 days, so that an older commit does not build the cluster again"
	case retains:
		action.Reason = "a tombstone stays for as long as disks are retained"
	default:
		return action, d.record != nil || len(others) > 0
	}
	action.Verb, action.State = Update, &providers.State{TearingDown: true, TornDown: d.view.Now.UTC().Truncate(time.Second), Approvals: state.Approvals}
	for _, disk := range d.view.disks() {
		if disk.Disk != nil {
			action.State.Kinds = withKinds(action.State.Kinds, []providers.Resource{{Key: disk.Key}})
		}
	}
	return action, d.record != nil || len(others) > 0
}

// lastRecordHold keeps the record as it is until a whole listing shows nothing else to do.
func (d *Proposal) lastRecordHold(others []Action) *Hold {
	for _, site := range d.view.Sites {
		if site.Down {
			return hold(HoldUnhealthy, "site %s does not answer, and may hold more of the cluster", site.Name)
		}
	}
	if len(others) > 0 {
		return hold(HoldTurn, "it goes last")
	}
	return nil
}

func (v View) expired(tombstone *providers.StoredRecord) bool {
	return tombstone.Commit == "" || v.Now.Sub(tombstone.TornDown) >= TombstoneLife
}

// strayTombstones deletes the expired tombstones on the sites where the cluster lived before.
func (d *Proposal) strayTombstones() (actions []Action) {
	for _, site := range d.view.Sites {
		if site.Name != d.cluster.Site && !site.Down && !site.Former && len(site.Objects) == 0 && site.Record.Tombstone() && d.view.expired(site.Record) {
			action := d.recordAction(Delete, "its tombstone on site "+site.Name+" has served its time")
			action.Site = site.Name
			actions = append(actions, action)
		}
	}
	return actions
}
