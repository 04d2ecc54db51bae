package guest

import (
	"context"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

// Backups is what the daemon needs to take backups on time. Its methods may run beside any other call.
type Backups interface {
	// Newest returns the cluster's last good backup, which is zero if there is none. It needs no site.
	Newest(ctx context.Context, view planner.View) (Backup, error)
	// TakeOnTime takes one, and prunes the older ones. It writes nothing on a site.
	TakeOnTime(ctx context.Context, view planner.View) (Backup, error)
}

// A Backup is one that was stored whole.
type Backup struct {
	Name  string
	Taken time.Time
	// PruneErr is why older ones were not removed after it.
	PruneErr error
}
