package reconcile

import (
	"time"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Revision is one version of the plans.
type Revision struct {
	Fleet *schema.Fleet
	// Number tells it from the others that Serve gets. A Report repeats it.
	Number int
	// Commit is the Git commit that the plans came from, if any, and Committed its time.
	Commit    string
	Committed time.Time
	// Author is that commit's.
	Author string
	// History is that commit's ancestry. It is nil for plans outside Git.
	History History
	// Unreadable says why there is no Commit, if the plans are in a checkout that has one.
	Unreadable error
	// Checkout identifies the folder that the plans were read from. It is empty for a repository that is read directly.
	Checkout string
	// Edited, if set, returns the clusters whose plan in that folder is not the commit's. Its first call is slow.
	Edited func() (map[string]bool, error)
	// Archive, if set, tells of the plans of earlier commits.
	Archive Archive
	// AgeKey is the one that the plans were read with, if any. It also opens the clusters' keys.
	AgeKey *secrets.Key

	lastValid lastValid
}

// A History places a revision's commit among others. An error means that the answer is unknown.
type History interface {
	// Contains reports whether a commit is the revision's own or one of its ancestors.
	Contains(commit string) (bool, error)
	// Precedes reports whether a commit is known to descend from the revision's.
	Precedes(commit string) (bool, error)
}

// Source tells the planner where a cluster's plan comes from, as against its record, which may be nil.
func (r Revision) Source(cluster string, record *providers.StoredRecord) planner.Source {
	source := planner.Source{Commit: r.Commit, Committed: r.Committed, Checkout: r.Checkout}
	if r.Edited != nil {
		edited, err := r.Edited()
		source.Edited, source.Unread.Edits = err != nil || edited[cluster], cause(err)
	}
	err := r.Unreadable
	if r.History != nil && record != nil && record.Commit != "" {
		if source.Follows, err = r.History.Contains(record.Commit); err == nil && !source.Follows {
			source.Precedes, err = r.History.Precedes(record.Commit)
		}
	}
	source.Unread.Ancestry = cause(err)
	return source
}

// cause words an error, or none, for the planner.
func cause(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// source also asks, once, for a fetch of a commit that a record names and the revision lacks.
func (l *loop) source(c *cluster, record *providers.StoredRecord) planner.Source {
	source := l.revision.Source(c.name, record)
	source.Pushed, source.Invalid = c.pushed, c.invalid
	l.addRecent(&source, c, record)
	lacks := source.Commit != "" && record != nil && record.Commit != "" && !source.Follows
	if lacks && l.options.Refetch != nil && !l.fetchRequested[record.Commit] {
		l.fetchRequested[record.Commit] = true
		l.options.Refetch()
	}
	return source
}

// planApprover words who answers for an approve line of the plans.
func (r Revision) planApprover() string {
	if r.Author == "" {
		return "a line in the plans"
	}
	return r.Author + ", by a line in the plans"
}
