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

// An Archive evaluates some of a revision's ancestors, the newest first. That is slow, so the
// loop asks in a job, and only when a cluster's next step may depend on it. With an error, it
// returns those that it could read, and a later call tries the others again.
type Archive interface {
	// Recent returns the last few.
	Recent(ctx context.Context) ([]Version, error)
	// Moves returns those that may have had another fleet's name or other sites.
	Moves(ctx context.Context) ([]Version, error)
}

// A Version is what one commit's plans said of the fleet's clusters.
type Version struct {
	Commit    string
	Committed time.Time
	History   History
	Fleet     string
	// Whole is true when a cluster that it lacks had no plan.
	Whole    bool
	Clusters map[string]VersionedCluster
}

// A VersionedCluster is one cluster of a Version.
type VersionedCluster struct {
	Content string
	// Address is that of its site. It is empty for an absent cluster.
	Address string
}

// VersionOf returns the version of a revision's plans.
func VersionOf(r Revision) Version {
	v := Version{Commit: r.Commit, Committed: r.Committed, History: r.History, Fleet: r.Fleet.Name, Whole: r.Fleet.Whole}
	v.Clusters = make(map[string]VersionedCluster, len(r.Fleet.Clusters))
	for _, cluster := range r.Fleet.Clusters {
		versioned := VersionedCluster{Content: planner.Content(r.Fleet, cluster)}
		if !cluster.Absent {
			versioned.Address = r.Fleet.Sites[cluster.Site].Address()
		}
		v.Clusters[cluster.Name] = versioned
	}
	return v
}

// recent is the loop's knowledge of the revision's recent ancestors.
type recent struct {
	asking, known bool
	versions      []Version
	// err is why some are missing. They are then asked for again after retry.
	err   error
	retry time.Time
}

func (r *recent) due() bool {
	return !r.asking && (!r.known || r.err != nil && time.Now().After(r.retry))
}

// awaitsRecent asks for the recent ancestors if a cluster has use for them, and reports whether its proposal has to wait.
func (l *loop) awaitsRecent(c *cluster, view planner.View) bool {
	record, source, archive := view.Home().Record, view.Source, l.revision.Archive
	if archive == nil || l.recent.known && !l.recent.due() || c.spec == nil || c.invalid != "" || !l.watches(c.name) ||
		record == nil || record.Plan == "" || record.Commit == source.Commit {
		return false
	}
	same := record.Plan == planner.Content(view.Fleet, c.spec)
	doubted := !same && (!source.Follows || record.Checkout != "")
	if l.recent.due() && (doubted || same && source.Follows && (l.mode != diffing || l.options.Preview)) {
		asked := l.recent
		asked.asking = true
		l.start(func() func() {
			versions, err := archive.Recent(l.abort)
			return func() { l.takeRecent(asked, versions, err) }
		})
	}
	return doubted && !l.recent.known
}

func (l *loop) takeRecent(asked *recent, versions []Version, err error) {
	*asked = recent{known: true, versions: versions, err: err, retry: time.Now().Add(l.options.Interval)}
	for _, c := range l.clusters {
		switch {
		case asked != l.recent:
		case c.inspecting:
			c.outdated = true
		case c.proposal != nil:
			view := c.proposal.View()
			c.outdated = c.outdated || l.source(c, view.Home().Record).ChangedBetween != view.Source.ChangedBetween
		}
	}
}

// addRecent tells what the recent ancestors have made of the plan that a record names.
func (l *loop) addRecent(source *planner.Source, c *cluster, record *providers.StoredRecord) {
	if record == nil || record.Plan == "" || source.Precedes || source.Unread.Ancestry != "" {
		return
	}
	// A commit that cannot be read may have had any plan.
	source.Unread.Recent, source.ChangedBetween = cause(l.recent.err), l.recent.err != nil
	for _, v := range l.recent.versions {
		was, planned := v.Clusters[c.name]
		switch {
		case v.Commit == record.Commit:
		case was.Content == record.Plan:
			source.Carries = source.Carries || v.Committed.After(record.Committed)
		case !source.ChangedBetween && (planned || v.Whole):
			later, err := v.History.Contains(record.Commit)
			source.ChangedBetween = later || err != nil
		}
	}
}

// unseen reports whether a cluster has a plan, and no trace on any site.
func unseen(view planner.View) bool {
	return view.Cluster != nil && !slices.ContainsFunc(view.Sites, func(s planner.SiteView) bool { return s.Record != nil || len(s.Objects) > 0 })
}

// formerly says how earlier plans placed a cluster, if that was where planctl no longer looks.
func formerly(view planner.View, earlier []Version) string {
	searched := func(address string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(view.Fleet.Sites)), func(s *schema.Site) bool { return s.Address() == address })
	}
	for _, v := range earlier {
		switch there := v.Clusters[view.Name].Address; {
		case there == "":
		case v.Fleet != view.Fleet.Name:
			return fmt.Sprintf("commit %.12s had this cluster in the fleet %s", v.Commit, v.Fleet)
		case !searched(there):
			here := view.Fleet.Sites[view.Cluster.Site].Address()
			return fmt.Sprintf("commit %.12s had this cluster on %s, and its site now leads to %s", v.Commit, there, here)
		}
	}
	return ""
}
