package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Revision is one version of the plans.
type Revision struct {
	Fleet *schema.Fleet
	// Commit is the Git commit that the plans came from, if any, and Committed its time.
	Commit    string
	Committed time.Time
	// History is that commit's ancestry. It is nil for plans outside Git.
	History History
	// Checkout identifies the folder that the plans were read from. It is empty for a repository that is read directly.
	Checkout string
	// Edited, if set, returns the clusters whose plan in that folder is not the commit's. Its first call is slow.
	Edited func() map[string]bool
	// Earlier, if set, returns the versions of the plans that may have placed clusters elsewhere, the newest first.
	// It is slow, and is called only for a cluster that no site shows.
	Earlier func(ctx context.Context) []Placement
}

// A History places a revision's commit among others.
type History interface {
	// Contains reports whether a commit is the revision's own or one of its ancestors.
	Contains(commit string) bool
	// Precedes reports whether a commit is known to descend from the revision's.
	Precedes(commit string) bool
}

// A Placement is where one commit's plans had their clusters.
type Placement struct {
	Commit, Fleet string
	// Sites holds each cluster's Site.Address. That of an absent cluster is empty.
	Sites map[string]string
}

// PlacementOf returns the placement of a commit's plans.
func PlacementOf(commit string, fleet *schema.Fleet) Placement {
	p := Placement{Commit: commit, Fleet: fleet.Name, Sites: map[string]string{}}
	for _, cluster := range fleet.Clusters {
		if p.Sites[cluster.Name] = ""; !cluster.Absent {
			p.Sites[cluster.Name] = fleet.Sites[cluster.Site].Address()
		}
	}
	return p
}

// Source tells the planner where a cluster's plan comes from, as against its record, which may be nil.
func (r Revision) Source(cluster string, record *providers.StoredRecord) planner.Source {
	source := planner.Source{Commit: r.Commit, Committed: r.Committed, Checkout: r.Checkout}
	source.Edited = r.Edited != nil && r.Edited()[cluster]
	if r.History != nil && record != nil && record.Commit != "" {
		source.Follows = r.History.Contains(record.Commit)
		source.Precedes = !source.Follows && r.History.Precedes(record.Commit)
	}
	return source
}

// source also asks, once, for a fetch of a commit that a record names and the revision lacks.
func (l *loop) source(c *cluster, record *providers.StoredRecord) planner.Source {
	source := l.revision.Source(c.name, record)
	source.Pushed = c.pushed
	lacks := source.Commit != "" && record != nil && record.Commit != "" && !source.Follows
	if lacks && l.options.Refetch != nil && !l.sought[record.Commit] {
		l.sought[record.Commit] = true
		l.options.Refetch()
	}
	return source
}

// unseen reports whether a cluster has a plan, and no trace on any site.
func unseen(view planner.View) bool {
	return view.Cluster != nil && !slices.ContainsFunc(view.Sites, func(s planner.SiteView) bool { return s.Record != nil || len(s.Objects) > 0 })
}

// formerly says how earlier plans placed a cluster, if they last had it elsewhere.
func formerly(view planner.View, earlier []Placement) string {
	here := view.Fleet.Sites[view.Cluster.Site].Address()
	searched := func(address string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(view.Fleet.Sites)), func(s *schema.Site) bool { return s.Address() == address })
	}
	for _, p := range earlier {
		there, planned := p.Sites[view.Name]
		switch {
		case !planned || p.Fleet == view.Fleet.Name && searched(there):
		case there == "":
			// A teardown says nothing of a place where it has not looked.
		case p.Fleet != view.Fleet.Name:
			return fmt.Sprintf("commit %.12s had this cluster in the fleet %s", p.Commit, p.Fleet)
		default:
			return fmt.Sprintf("commit %.12s had this cluster on %s, and its site now leads to %s", p.Commit, there, here)
		}
	}
	return ""
}
