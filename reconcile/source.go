package reconcile

import (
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
	// Archive, if set, tells of the plans of earlier commits.
	Archive Archive
}

// A History places a revision's commit among others.
type History interface {
	// Contains reports whether a commit is the revision's own or one of its ancestors.
	Contains(commit string) bool
	// Precedes reports whether a commit is known to descend from the revision's.
	Precedes(commit string) bool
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
	l.addRecent(&source, c, record)
	lacks := source.Commit != "" && record != nil && record.Commit != "" && !source.Follows
	if lacks && l.options.Refetch != nil && !l.fetchRequested[record.Commit] {
		l.fetchRequested[record.Commit] = true
		l.options.Refetch()
	}
	return source
}
