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
func (f *fleetSummary) checkTeardown(g *guarded) {
	if g.state.TearingDown {
		if len(g.obstacles) > 0 {
			g.notes = append(g.notes, "in the way of the teardown: "+strings.Join(g.obstacles, "; "))
		}
		return
	}
	why := windowHold(g.cluster, g.view)
	if len(g.obstacles) > 0 {
		if id := approvalNamed(append([]string{"obstacles"}, g.obstacles...)...); !approved(g.state, id) {
			why = hold(HoldBlocked, "resources that planctl does not own would block the teardown: %s; remove them, "+
				"or approve to delete what can be", strings.Join(g.obstacles, "; ")).until(id)
		}
	}
	if g.view.Cluster == nil && f.newCluster != "" {
		why = hold(HoldRename, "it is not pruned while the new cluster %s may be a rename of it", f.newCluster)
	}
	if g.view.Cluster == nil && f.Partial {
		why = stricter(why, sitesHold())
	}
	for _, a := range g.actions {
		if a.budgeted {
			why = stricter(why, a.Hold)
		}
	}
	for i := range g.actions {
		if a := &g.actions[i]; a.Writes() && !a.Hold.approvable() {
			a.Hold = stricter(why, a.Hold)
		}
	}
	g.state.TearingDown = why == nil
}

// forbidsTeardown reports whether the cluster is to go and is protected.
func (p *Proposal) forbidsTeardown() bool {
	return p.cluster.Absent && (p.cluster.Protect || p.state.Protected && !p.cluster.ProtectStated)
}

// foundNothing reports whether a teardown finds neither anything to delete nor a tombstone.
func (p *Proposal) foundNothing() bool {
	return p.cluster.Absent && p.hold == nil && p.record == nil && len(p.plan.Actions)+len(p.plan.Retained) == 0 &&
		!slices.ContainsFunc(p.view.Sites, func(s SiteView) bool { return s.Record.Tombstone() })
}

// checkAbsence keeps a teardown that may have looked in the wrong place from passing for done.
func (f *fleetSummary) checkAbsence(g *guarded) {
	if g.view.Formerly != "" {
		g.actions = append(g.actions, reportOn(g.cluster, "nothing of it is on site "+g.cluster.Site, hold(HoldRename,
			"%s, and it may still run there: undo that change and tear it down, or remove its plan", g.view.Formerly)))
	}
	if unread := g.view.Source.Unread.Moves; unread != "" {
		g.unchecked = append(g.unchecked, "it may run where an earlier commit had it, and that commit cannot be read: "+unread)
	}
	for _, site := range f.Unknowns.Sites {
		g.unchecked = append(g.unchecked, fmt.Sprintf("it may run on site %s, which does not answer", site))
	}
	if other := g.view.Home().Namesake; other != "" {
		g.notes = append(g.notes, fmt.Sprintf("fleet %s has a cluster of this name there, which is left alone", other))
	}
}

// lastRecordAction returns what becomes of the record when a teardown's other actions are done, if anything.
// It stays as a tombstone for Git's sake, and for that of retained disks, which it has providers list.
func (p *Proposal) lastRecordAction(others []Action, state providers.State) (action Action, found bool) {
	action = p.recordAction(Delete, "teardown")
	action.Hold = p.lastRecordHold(others)
	fromGit, retains := p.view.Source.Commit != "", len(p.plan.Retained) > 0
	switch {
	case p.record.Tombstone():
		action.Reason = "the tombstone has served its time"
		return action, !retains && p.view.expired(p.record)
	case fromGit:
		action.Reason = "a tombstone stays for 30 days, so that an older commit does not build the cluster again"
	case retains:
		action.Reason = "a tombstone stays for as long as disks are retained"
	default:
		return action, p.record != nil || len(others) > 0
	}
	action.Verb, action.State = Update, &providers.State{TearingDown: true, TornDown: p.view.Now.UTC().Truncate(time.Second), Approvals: state.Approvals, Skips: state.Skips}
	for _, disk := range p.view.disks() {
		if disk.Disk != nil {
			action.State.Kinds = withKinds(action.State.Kinds, []providers.Resource{{Key: disk.Key}})
		}
	}
	return action, p.record != nil || len(others) > 0
}

// lastRecordHold keeps the record as it is until a whole listing shows nothing else to do.
func (p *Proposal) lastRecordHold(others []Action) *Hold {
	for _, site := range p.view.Sites {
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
func (p *Proposal) strayTombstones() (actions []Action) {
	for _, site := range p.view.Sites {
		if site.Name != p.cluster.Site && !site.Down && !site.Former && len(site.Objects) == 0 && site.Record.Tombstone() && p.view.expired(site.Record) {
			action := p.recordAction(Delete, "its tombstone on site "+site.Name+" has served its time")
			action.Site = site.Name
			actions = append(actions, action)
		}
	}
	return actions
}
