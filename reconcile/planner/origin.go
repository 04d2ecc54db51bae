package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A record's origin tells of the plan that was last synced. This file compares the plan at hand
// with that one, by content first and then by history, and works out the next origin.

// A Source is where a view's plan comes from.
type Source struct {
	// Commit is empty outside Git. Committed is its time.
	Commit    string
	Committed time.Time
	// Checkout identifies the folder that the plans were read from, if any.
	Checkout string
	// Edited is true when the cluster's plan is not the one that Commit has.
	Edited bool
	// Follows is true when Commit is the record's or descends from it, and Precedes when it is an ancestor.
	Follows, Precedes bool
	// Carries is true when a recent ancestor, younger than the record's commit, has the record's plan.
	// ChangedBetween is true when one since that commit has another.
	Carries, ChangedBetween bool
	// Pushed is true when this process has seen the cluster's plan change.
	Pushed bool
	Unread Unread
	// Invalid says why the newest plans have none for the cluster, if this is its last valid one. Nothing is then written.
	Invalid string
}

// Unread has the cause and the remedy for each thing that Git holds and that could not be read.
type Unread struct {
	// Ancestry leaves Follows and Precedes unknown, and Recent leaves Carries so.
	Ancestry, Recent string
	// Edits is why the commit's own plans are unknown. The cluster then counts as Edited.
	Edits string
	// Moves is why it is unknown whether earlier commits had the cluster elsewhere.
	Moves string
}

// An age is how a plan stands to the one that was last synced.
type age int

const (
	// current is the same plan or a newer one.
	current age = iota
	// unproven cannot show that it is newer. It may add, and needs approval to delete.
	unproven
	// behind lacks the commit of that plan, or may, and needs approval for anything.
	behind
)

// severalCheckouts stands in an origin once an unproven plan has added to the cluster.
const severalCheckouts = "several"

// Content hashes what a change has to touch to count as one of this cluster.
func Content(fleet *schema.Fleet, cluster *schema.Cluster) string {
	const digits = 16
	unpaused := *cluster
	unpaused.Paused = false
	parts := []string{cluster.PublicHash, fmt.Sprint(cluster.Paused, fleet.PausedBy(&unpaused) != "", cluster.Windows)}
	for _, stage := range fleet.Stages[:fleet.StageIndex(cluster.Stage)+1] {
		parts = append(parts, fmt.Sprint(stage.Name, stage.Soak, stage.Approval))
	}
	for _, freeze := range fleet.Freezes {
		parts = append(parts, fmt.Sprint(freeze.From.Unix(), freeze.Until.Unix()))
	}
	return shortHash(digits, parts...)
}

func ageOf(view View, cluster *schema.Cluster) age {
	record, source := view.Home().Record, view.Source
	switch {
	case record == nil || record.Commit == "" || record.Plan == Content(view.Fleet, cluster):
		return current
	case source.Carries, source.Follows && record.Checkout == "":
		return current
	case source.Unread.Ancestry != "", source.Commit != "" && !source.Follows && !rewritesFormat1(view):
		return behind
	case source.Checkout != "" && record.Checkout == source.Checkout:
		return current
	case record.Paused || record.Tombstone() && !cluster.Absent || record.Sleep.Asleep() && record.Sleep.Woken.IsZero() && !cluster.Asleep(view.Now):
		return behind // To add to it is to undo that.
	}
	return unproven
}

// rewritesFormat1 reports whether a commit may be a squash of the one in a record that does not tell its plan.
// It was then made after the cluster was last written to.
func rewritesFormat1(view View) bool {
	record := view.Home().Record
	written := record.Written
	for _, vm := range view.VMs() {
		if vm.Created.After(written) {
			written = vm.Created
		}
	}
	return record.Version < 2 && !view.Source.Precedes && !written.IsZero() && !view.Source.Committed.Before(written.Truncate(time.Second))
}

// staleHold says why a plan may be older than the cluster.
func staleHold(view View) (why *Hold) {
	switch record, source := view.Home().Record, view.Source; {
	case source.Unread.Ancestry != "":
		return hold(HoldUnknown, "the cluster was last changed from commit %.12s, and the history that tells whether these plans "+
			"are newer cannot be read: %s; or approve", record.Commit, source.Unread.Ancestry)
	case source.Commit == "":
		return hold(HoldStale, "the cluster was last changed from commit %.12s, and these plans are not in Git, so they may be older: "+
			"sync from a checkout, or approve", record.Commit)
	case !source.Follows:
		why = lacksCommit(record)
	default:
		why = hold(HoldStale, "the cluster was last changed from plans that were not committed, so these may be older: "+
			"commit those and fetch them, or approve")
	}
	if unread := view.Source.Unread.Recent; unread != "" {
		why.Message += "; also, the last commits, which may show that these plans are newer, cannot be read: " + unread
	}
	return why
}

func lacksCommit(record *providers.StoredRecord) *Hold {
	verb := "last changed"
	if record.Tombstone() {
		verb = "torn down"
	}
	return hold(HoldStale, "the cluster was %s from commit %.12s, which these plans do not include: "+
		"fetch it, with --unshallow in a shallow clone, or approve to go on without it", verb, record.Commit)
}

// unprovenHold holds what an unproven plan may not do without approval.
func (p *nodePlan) unprovenHold(id approvalID) *Hold {
	if p.age != unproven || approved(p.state, id) {
		return nil
	}
	return staleHold(p.view).until(id)
}

func (p *Proposal) lastOrigin() providers.Origin {
	if p.record == nil {
		return providers.Origin{}
	}
	return p.record.Origin
}

// ownOrigin returns the origin that makes the proposal's plan the cluster's. named is its Named.
func (p *Proposal) ownOrigin(named []string) providers.Origin {
	origin, source := p.lastOrigin(), p.view.Source
	origin.Folder, origin.CountsFrom = cmp.Or(p.cluster.Folder, origin.Folder), p.countsFrom()
	origin.Checkout, origin.Named, origin.Sites = "", named, p.otherSites()
	origin.Replicas = fixedSizes(p.cluster, origin.Replicas)
	if source.Commit != "" {
		origin.Commit, origin.Committed = source.Commit, source.Committed.UTC()
	}
	if origin.Commit == "" {
		return origin
	}
	origin.Plan, origin.Paused = Content(p.view.Fleet, p.cluster), p.pausedInPlans()
	if source.Commit == "" || source.Edited {
		origin.Checkout = cmp.Or(source.Checkout, severalCheckouts)
	}
	return origin
}

// otherSites returns the sites besides the record's that have VMs of the cluster, or had when they last answered.
func (p *Proposal) otherSites() map[string]string {
	sites := map[string]string{}
	for _, site := range p.view.Sites {
		place, noted := p.lastOrigin().Sites[site.Name]
		switch {
		case site.Name == p.cluster.Site || site.Former:
		case site.Down && noted:
			sites[site.Name] = place
		case slices.ContainsFunc(site.Objects, func(o providers.Object) bool { return o.Kind == providers.KindNode }):
			sites[site.Name] = site.Place
		}
	}
	return sites
}

// unreachedSite names a site on which the cluster has VMs, and to which the plans no longer lead.
func (p *Proposal) unreachedSite() string {
	sites := p.lastOrigin().Sites
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		plan := p.view.Fleet.Sites[name]
		reaches := func(s SiteView) bool { return s.Place == sites[name] || s.Name == name && s.Down }
		if !plan.Lost() && !slices.ContainsFunc(p.view.Sites, reaches) {
			return name
		}
	}
	return ""
}

// countsFrom goes on naming the old source of a set's count for as long as the new one would shrink it.
func (p *Proposal) countsFrom() map[string]string {
	last := p.lastOrigin().CountsFrom
	if p.view.HasSiteDown() {
		return last
	}
	size := map[string]int{}
	for _, n := range p.plan.Nodes {
		if n.ID != "" && n.State != NodeDeleting {
			size[n.Set]++
		}
	}
	from := map[string]string{}
	for _, set := range p.cluster.Sets {
		from[set.Name] = set.CountFrom
		if set.CountFrom != "" && size[set.Name] > set.Replicas {
			from[set.Name] = last[set.Name]
		}
	}
	maps.DeleteFunc(from, func(_, source string) bool { return source == "" })
	return from
}

// nextOrigin returns what the record should say with its next write, and whether that is worth a write of its own.
func (g *guarded) nextOrigin() (origin providers.Origin, due bool) {
	last, source := g.lastOrigin(), g.view.Source
	committed := source.Commit != "" && !source.Edited
	switch {
	case g.record == nil:
		return g.origin, false
	case g.hold != nil || g.plan.Pause != nil || source.Invalid != "" || g.age == behind || g.record.Tombstone() && g.view.Cluster == nil:
		return last, false
	case g.age == unproven && (source.Commit == "" || len(g.actions)+len(g.deferred) > 0):
		return g.sharedOrigin(), false
	case g.age == unproven:
		// The cluster matches it, so it undoes nothing.
		return g.origin, g.record.Version >= 2
	}
	origin = g.origin
	if g.record.Version < 2 {
		// It does not tell which plan it had, and an upgrade writes nothing.
		return origin, origin.Commit != "" && (g.pausedInPlans() || source.Pushed)
	}
	if last.Commit == "" || last.Plan != origin.Plan {
		return origin, !origin.Equal(last)
	}
	// The same plan under a commit that is no older has been squashed or rebased.
	rewritten := !source.Follows && !source.Precedes && source.Unread.Ancestry == "" && !source.Committed.Before(last.Committed)
	if !committed || !source.Follows && !rewritten {
		last.Named, last.Sites = origin.Named, origin.Sites
		if last.Checkout != "" && last.Checkout == source.Checkout {
			last.CountsFrom = origin.CountsFrom
		}
		return last, !last.Equal(g.lastOrigin())
	}
	// Without the later commit, one in between that had another plan would pass for newer.
	wavered := source.ChangedBetween && last.Commit != origin.Commit
	last.Commit = origin.Commit
	return origin, rewritten || wavered || !origin.Equal(last)
}

// sharedOrigin keeps the plan that was last synced from deleting what an unproven one adds.
func (g *guarded) sharedOrigin() providers.Origin {
	origin := g.lastOrigin()
	adds := func(a Action) bool {
		return a.Hold == nil && (a.Verb == Create && !a.InGuest || a.Sets != nil)
	}
	// The next write ends what has let a commit pass for a squash, so the record has to name that commit.
	source := g.view.Source
	squashed := source.Commit != "" && !source.Follows
	if squashed {
		origin.Commit, origin.Committed = source.Commit, source.Committed.UTC()
	}
	if squashed || slices.ContainsFunc(g.actions, adds) {
		origin.Plan, origin.Checkout = "", severalCheckouts
	}
	return origin
}
