package adoption

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/internal/lease"
)

// cleanupTimeout is how long the last write of the record may take after the job's own time has run out.
const cleanupTimeout = 20 * time.Second

// A heldLease is the cluster's lease while the job holds it.
type heldLease struct {
	*lease.Lease
	// original is the record as it was found, or nil.
	original *providers.StoredRecord
	// inventory is what the record will list in the end.
	inventory providers.Inventory
	// outlook is the job's once it has no write left, and skew how far the site's clock is ahead.
	outlook history.Outlook
	skew    time.Duration
}

// lock takes the lease, once any other writer has released it, and halts the cluster with the same write.
func (j *Job) lock(ctx context.Context, sites []string, halt string) (heldLease, error) {
	var l heldLease
	for notified := false; ; {
		view, err := j.observe(ctx, sites)
		if err != nil {
			return l, err
		}
		home := view.Home()
		l.original = home.Record
		if pause := view.State().Pause; pause != nil {
			return l, fmt.Errorf("the cluster was %s; planctl resume %s lifts that", pause, j.Cluster)
		}
		if l.Lease == nil {
			l.Lease = lease.New(j.sites[home.Name], lease.Holder{Name: j.Holder, ID: rand.Text()})
		}
		rival, left := l.Rival(l.original, view.Now)
		if rival == "" {
			next := providers.Record{Fleet: j.Fleet.Name, Cluster: j.Cluster}
			if l.original != nil {
				next = l.original.Record
			}
			next.Halted, l.inventory = halt, next.Inventory
			l.outlook = history.Outlook{Plan: halt, Provenance: history.ProvenanceOf(view.Source, j.Author), Now: view.Now}
			l.skew = time.Until(view.Now)
			writing := l.outlook
			writing.Writes = true
			if err := l.Take(ctx, l.original, next, false, writing); !errors.Is(err, providers.ErrConflict) {
				return l, err
			}
		} else if !notified {
			j.Waiting(rival)
			notified = true
		}
		select {
		case <-ctx.Done():
			return l, fmt.Errorf("another writer holds the cluster: %w", context.Cause(ctx))
		case <-time.After(min(left, 2*time.Second)):
		}
	}
}

// finish stores the state and gives up the lease. With no state it deletes the record.
func (l heldLease) finish(ctx context.Context, state *providers.State, origin *providers.Origin) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if state == nil {
		return l.Delete(ctx)
	}
	if err := l.Store(ctx, *state, origin); err != nil {
		return err
	}
	return l.Release(ctx, l.inventory, nil, &l.outlook)
}

// undo puts the record back as it was, for a job that has written no mark.
func (l heldLease) undo(ctx context.Context, cause error) error {
	if l.original == nil {
		return errors.Join(cause, l.finish(ctx, nil, nil))
	}
	return errors.Join(cause, l.finish(ctx, &l.original.State, nil))
}

// abandon gives up the lease and leaves the cluster halted.
func (l heldLease) abandon(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = l.Release(ctx, l.inventory, nil, nil) // It expires in any case.
	return fmt.Errorf("%w\nThe cluster is held until the command has been run to completion", cause)
}

// note adds a write to the cluster's history, and returns its error.
func (l heldLease) note(deed history.Deed, err error) error {
	l.Note(deed, err, time.Now().Add(l.skew))
	return err
}

// write makes the writes in order, for as long as the lease lasts.
func (l heldLease) write(ctx context.Context, n int, one func(ctx context.Context, i int) error) error {
	kept, stop := l.Keep(ctx)
	defer stop()
	for i := range n {
		if err := l.Ensure(kept); err != nil {
			return err
		}
		if err := one(kept, i); err != nil {
			return err
		}
	}
	return nil
}
