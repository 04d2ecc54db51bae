package lease

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

// An edit stores what is asked of a cluster outside Git, while anyone may hold the lease. It leaves that lease
// in place. So a holder that finds its own in a newer copy knows that only edits have come between.

const (
	// CheckEvery is how old a holder's knowledge of the record may be when a write starts.
	CheckEvery = time.Second
	editTries  = 20
	keptIDs    = 16
)

// An Edit changes a cluster's state. old is nil if it has no record. It may be called several times, and takes effect once.
type Edit func(old *providers.StoredRecord, next *providers.State) error

// Edit stores an edit, and returns the record as it then is. One that changes nothing writes nothing.
func (l *Lease) Edit(ctx context.Context, fleet, cluster string, edit Edit) (*providers.StoredRecord, error) {
	id := rand.Uint32() //nolint:gosec // It only has to differ from the last few.
	for try := 1; ; try++ {
		stored, err := l.tryEdit(ctx, fleet, cluster, id, edit)
		if !errors.Is(err, providers.ErrConflict) || try == editTries {
			return stored, err
		}
		select {
		case <-time.After(rand.N(time.Duration(try) * 25 * time.Millisecond)): //nolint:gosec // Jitter needs no secrecy.
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Lease) tryEdit(ctx context.Context, fleet, cluster string, id uint32, edit Edit) (*providers.StoredRecord, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old, err := l.provider.ReadRecord(ctx, fleet, cluster)
	switch {
	case err != nil:
		return nil, err
	case old != nil && old.Unreadable != nil:
		return nil, old.Unreadable
	case l.own != nil && !l.deleted && (old == nil || old.Generation < l.own.Generation):
		old = l.own // The listing is late.
	}
	was := providers.Record{Fleet: fleet, Cluster: cluster}
	if old != nil {
		was = old.Record
	}
	if slices.Contains(was.EditIDs, id) {
		return old, nil
	}
	next := was
	next.EditIDs = slices.Concat(was.EditIDs[max(len(was.EditIDs)+1-keptIDs, 0):], []uint32{id})
	next.Counts = maps.Clone(next.Counts)
	if err := edit(old, &next.State); err != nil || reflect.DeepEqual(was.State, next.State) {
		return old, err
	}
	if next.Edits++; next.Lease != nil {
		next.Lease = new(*next.Lease)
		next.Lease.Renewed = old.Renewed()
	}
	stored, err := l.provider.SwapRecord(ctx, old, next)
	if err != nil {
		return nil, err
	}
	if !l.adopt(&stored) {
		l.own, l.held, l.deleted, l.written = &stored, false, false, time.Now()
		l.shown.Store(&stored)
	}
	return &stored, nil
}

// adopt makes a newer copy this process's own if it still has that's lease.
func (l *Lease) adopt(newer *providers.StoredRecord) bool {
	if !l.held || newer == nil || newer.Edits <= l.own.Edits || newer.Lease == nil || newer.Lease.ID != l.holder.ID {
		return false
	}
	l.own = newer
	l.shown.Store(newer)
	return true
}

// check reads the record, of which this process holds the lease.
func (l *Lease) check(ctx context.Context) error {
	began := time.Now()
	now, err := l.provider.ReadRecord(ctx, l.own.Fleet, l.own.Cluster)
	if err != nil {
		return err
	}
	if l.checked = began; now != nil && now.Generation > l.own.Generation && !l.adopt(now) {
		l.own, l.held = nil, false
		l.shown.Store(nil)
	}
	return nil
}

// unedited fails for a record that has had an edit since the next writes were planned.
func (l *Lease) unedited(record *providers.Record) error {
	if record.Edits != l.basis {
		return providers.ErrConflict
	}
	return nil
}
