package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema/load"
)

// lookBackLimit bounds how long a start on plans with an error keeps the valid ones waiting.
const lookBackLimit = 30 * time.Second

// lastValid returns what a daemon would know by now that had followed the last few commits, for one that starts
// on plans with an error. The commit itself is among them, as the error may be in an edit of a checkout.
func (a *ancestors) lastValid(ctx context.Context, secrets load.Secrets) (last reconcile.Revision) {
	ctx, cancel := context.WithTimeout(ctx, lookBackLimit)
	defer cancel()
	earlier, _ := a.commit.Before(ctx, []string{a.root}, time.Time{}, maxVersions) // Without them, the clusters are unknown.
	loader := &load.Loader{Secrets: secrets}
	var revisions []reconcile.Revision
	for _, commit := range append([]gitsource.Commit{a.commit}, earlier...) {
		fleet, _ := loadCommit(ctx, loader, commit, a.root, a.source)
		if fleet == nil {
			break
		}
		revisions = append(revisions, reconcile.Revision{Fleet: fleet, Commit: commit.Hash})
		if len(fleet.Errors()) == 0 {
			break
		}
	}
	for _, revision := range slices.Backward(revisions) {
		last = revision.After(last)
	}
	return last
}

// withLastValid adds the last valid plans to a revision. history is nil if earlier commits are not to be used.
func withLastValid(ctx context.Context, revision, last reconcile.Revision, history *ancestors, secrets load.Secrets) reconcile.Revision {
	if last.Fleet == nil && history != nil && len(revision.Fleet.Errors()) > 0 {
		last = history.lastValid(ctx, secrets)
	}
	return revision.After(last)
}
