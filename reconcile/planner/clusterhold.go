package planner

import (
	"fmt"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Unknowns is what the guard cannot see of the fleet: the clusters on a site that does not
// answer, and those whose plan is invalid or outside the folder that was read.
type Unknowns struct {
	// Causes words each such site or folder, as in "site west does not answer".
	Causes []string
	// Deletes is the most nodes that the change may delete there. Teardown is true if it may tear a cluster down.
	Deletes  int
	Teardown bool
	// Sites names those that have never answered, and so may hold any cluster.
	Sites []string
	// Orphan names a cluster that may have lost its plan.
	Orphan string
}

// clusterHold returns why none of a cluster's actions may run.
func (f *fleetSummary) clusterHold(g *guarded) *Hold {
	switch {
	case len(g.actions) == 0:
		return nil
	case g.view.Source.Invalid != "":
		return hold(HoldInvalid, "%s", g.view.Source.Invalid)
	case g.plan.Pause != nil:
		return hold(HoldPaused, "%s", g.pauseText())
	case g.plan.Paused:
		return hold(HoldPaused, "%s says paused: true", g.view.Fleet.PausedBy(g.cluster))
	case g.forbidsTeardown():
		return hold(HoldProtected, "the cluster is protected: sync a plan for it that says protect: false")
	case g.keysHold != nil:
		return g.keysHold
	case g.isNew() && f.Partial && len(f.Unknowns.Sites) > 0:
		return sitesHold()
	}
	var holds []*Hold
	lacks := ""
	if g.age == behind && !g.onlyDeletesTombstone() {
		holds, lacks = append(holds, staleHold(g.view)), g.record.Commit
	}
	affected := g.view.VMs()
	if g.record == nil && len(affected) > 0 {
		holds = append(holds, hold(HoldNoRecord, "the cluster has nodes but no record: check that the plan and the "+
			"site are the right ones, then approve a new record"))
	} else if g.record == nil {
		affected = g.view.looseDisks()
		if len(affected) > 0 {
			holds = append(holds, hold(HoldNoRecord, "the cluster has disks, such as %s, but no VM and no record, and going on "+
				"may delete them: save what they hold, then approve a new record", affected[0].Name))
		}
	}
	if g.isNew() {
		holds = append(holds, f.renameHolds(g)...)
	}
	if why := g.endpointHold(); why != nil {
		holds = append(holds, why)
	}
	if len(holds) == 0 {
		return g.restoreHold
	}
	why := holds[0]
	for _, other := range holds[1:] {
		why.Message += "; also, " + other.Message
	}
	// The approval's own record write ends each of these holds, so it is looked for in
	// what the proposal began with.
	id := approvalOfPlan(g.cluster, func(plan string) approvalID { return approvalOfAll(string(why.Code)+plan+lacks, affected) })
	if !g.acceptedNow(id) {
		return why.until(id)
	}
	return g.restoreHold
}

func (p *Proposal) pauseText() string {
	return fmt.Sprintf("%s; planctl resume %s lifts that", p.plan.Pause, p.view.Name)
}

// onlyDeletesTombstone reports whether all that is left to do is to delete a tombstone, which any plans may.
func (g *guarded) onlyDeletesTombstone() bool {
	return g.cluster.Absent && g.record.Tombstone() && len(g.plan.Actions) == 0
}

// renameHolds returns the signs that a new cluster runs already, under another name or elsewhere.
func (f *fleetSummary) renameHolds(g *guarded) (holds []*Hold) {
	if f.orphan != "" {
		outcome := "a second cluster"
		if f.Fleet.Prune {
			outcome = "an empty cluster and let the old one be pruned"
		}
		holds = append(holds, hold(HoldRename, "this looks like a rename of %s, whose plan is gone, and would build %s: "+
			"put the old name back, or approve", f.orphan, outcome))
	}
	if other := g.view.Home().Namesake; other != "" && g.record == nil {
		holds = append(holds, hold(HoldRename, "fleet %s has a cluster of this name on the site, so this looks like a rename "+
			"of the fleet, and would build a second cluster: put the old name back, or approve", other))
	}
	if g.view.Formerly != "" {
		holds = append(holds, hold(HoldRename, "%s, and it may still run there: undo that change, or approve to build it here", g.view.Formerly))
	}
	if unread := g.view.Source.Unread.Moves; unread != "" {
		holds = append(holds, hold(HoldUnknown, "the cluster may exist already where an earlier commit had it, and that commit cannot be read: %s; or approve", unread))
	}
	if f.Unknowns.Orphan != "" {
		holds = append(holds, hold(HoldUnknown, "this may be a rename of %s, whose plan was not found among those that could be read: "+
			"sync the whole repository without an error, or approve", f.Unknowns.Orphan))
	}
	if len(f.Unknowns.Sites) > 0 {
		holds = append(holds, hold(HoldUnknown, "the cluster may exist already on site %s, which does not answer: "+
			"wait for it, or approve", strings.Join(f.Unknowns.Sites, " or ")))
	}
	if f.Fleet.HidesSites {
		holds = append(holds, hold(HoldUnknown, "the cluster may exist already on a site of a folder that has an error: fix that, or approve"))
	}
	return holds
}

// acceptedNow reports whether an approval that is not yet stored covers a step.
func (p *Proposal) acceptedNow(id approvalID) bool {
	return approved(p.start, id) && (p.record == nil || p.record.Approvals != p.start.Approvals)
}

// reportOn returns an action that tells of the whole cluster.
func reportOn(cluster *schema.Cluster, reason string, why *Hold) Action {
	return Action{Verb: Report, Key: providers.Key{Kind: kindCluster, Name: cluster.Name}, Site: cluster.Site, Reason: reason, Hold: why}
}
