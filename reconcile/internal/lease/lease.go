// Package lease keeps a cluster to one writer. The lease is part of the cluster's record,
// and every swap of the record renews it. A swap that succeeds proves that nobody else
// has written since the last, however long ago that was. edit.go has the one kind of swap that needs no lease.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/internal/ledger"
)

const (
	// fullTerm is how long a lease lasts. It covers a write that starts just before a renewal
	// is due, and the time that the write may take to show.
	fullTerm = renewAfter + ledger.Settle + margin

	renewAfter = 10 * time.Second
	margin     = 5 * time.Second
)

// ErrLost means that this process no longer holds the lease, or cannot tell.
var ErrLost = errors.New("the lease is lost")

// A Holder is one process.
type Holder struct {
	// Name is for people, and ID is unique.
	Name, ID string
}

// A Lease is one process's dealings with one cluster's record. It is safe for concurrent use.
type Lease struct {
	provider providers.Provider
	holder   Holder
	// shown is own, for those who cannot wait for a swap.
	shown atomic.Pointer[providers.StoredRecord]

	// turn guards the rest. It is held during swaps, and a virtual clock cannot pass a mutex.
	turn chan struct{}
	held bool
	// own is the copy that this process wrote last, at the time written.
	own     *providers.StoredRecord
	written time.Time
	deleted bool
	// checked is when own was last known to be the newest copy. basis is the Edits of the one that the next writes were planned from.
	checked time.Time
	basis   int
	// log is the record's history, with the writes since the last swap. Each swap stores it. unannounced
	// is true while the record does not tell of the change that is about to be made.
	log         *history.Log
	unannounced bool
	// other is another's last renewal, and otherSince when it was first seen.
	other      renewal
	otherSince time.Time
}

// A renewal tells one swap of a holder from its next.
type renewal struct {
	holder string
	swaps  int
}

// New returns a lease that is not held.
func New(provider providers.Provider, holder Holder) *Lease {
	return &Lease{provider: provider, holder: holder, turn: make(chan struct{}, 1)}
}

func (l *Lease) lock() (unlock func()) {
	l.turn <- struct{}{}
	return func() { <-l.turn }
}

// Held reports whether this process wrote the record last, as far as it knows, with a lease.
func (l *Lease) Held() bool {
	defer l.lock()()
	return l.held
}

// Current returns the newer of a listed record and this process's own.
func (l *Lease) Current(listed *providers.StoredRecord) *providers.StoredRecord {
	defer l.lock()()
	if l.own == nil {
		return listed
	}
	l.adopt(listed)
	overtaken := listed != nil && (listed.Unreadable != nil || listed.Generation > l.own.Generation)
	if overtaken || !l.held && time.Since(l.written) > ledger.Settle {
		l.own, l.held = nil, false
		l.shown.Store(nil)
		return listed
	}
	if l.deleted {
		return nil
	}
	return l.own
}

// Shown is Current for display. It does not wait for a swap that is under way.
func (l *Lease) Shown(listed *providers.StoredRecord) *providers.StoredRecord {
	if own := l.shown.Load(); own != nil && (listed == nil || own.Generation > listed.Generation) {
		return own
	}
	return listed
}

// Rival says who else holds a record's lease, and for how much longer. now is the site's time.
func (l *Lease) Rival(record *providers.StoredRecord, now time.Time) (who string, left time.Duration) {
	if record == nil || record.Lease == nil || record.Lease.ID == l.holder.ID {
		return "", 0
	}
	defer l.lock()()
	if last := (renewal{record.Lease.ID, record.Generation - record.Edits}); l.other != last {
		l.other, l.otherSince = last, time.Now()
	}
	term := time.Duration(record.Lease.Seconds) * time.Second
	left = term - time.Since(l.otherSince)
	if renewed := record.Renewed(); !renewed.IsZero() {
		// Both times are in whole seconds.
		left = min(left, renewed.Add(term+time.Second).Sub(now))
	}
	if left <= 0 {
		return "", 0
	}
	return cmp.Or(record.Lease.Holder, "another planctl"), left
}

// Take swaps the old record, which may be nil, for next with the lease. claim tells other writers
// that the holder is about to take a turn to roll.
func (l *Lease) Take(ctx context.Context, old *providers.StoredRecord, next providers.Record, claim bool, outlook history.Outlook) error {
	defer l.lock()()
	// If nobody has written since this process, its log is the fuller one, even after a swap that has failed.
	resumes := l.log != nil && next.Lease != nil && next.Lease.ID == l.holder.ID
	if !resumes {
		l.log = history.Open(next, outlook.Now)
	}
	l.log.Begin(outlook)
	l.basis = next.Edits
	next.Lease = &providers.Lease{Holder: l.holder.Name, ID: l.holder.ID, Seconds: int(fullTerm / time.Second), Claim: claim}
	err := l.swap(ctx, old, next)
	if err != nil && !resumes && !l.held {
		l.log = nil // It may be that of an outdated copy.
	}
	return err
}

// Begin says to which change the next writes belong. They were planned from a record that was the newest at the time seen.
func (l *Lease) Begin(outlook history.Outlook, record *providers.StoredRecord, seen time.Time) {
	defer l.lock()()
	if l.basis = record.Edits; seen.After(l.checked) {
		l.checked = seen
	}
	l.unannounced = l.log.Begin(outlook) || l.unannounced
}

// Announce has the record tell of that change, so that a kill leaves a trace. Nearly always, taking the lease has done so.
func (l *Lease) Announce(ctx context.Context) error {
	defer l.lock()()
	switch {
	case !l.held:
		return ErrLost
	case l.unannounced:
		return l.rewrite(ctx, l.unedited)
	}
	return nil
}

// Note adds a write that has ended to the history. now is the site's time.
func (l *Lease) Note(deed history.Deed, err error, now time.Time) {
	defer l.lock()()
	if err == nil {
		l.log.Add(deed, now)
	} else if !errors.Is(err, providers.ErrRefused) {
		l.log.Doubt(now)
	}
}

// Ensure returns nil if a write may start now. After an edit it returns providers.ErrConflict, as the plan may be another.
func (l *Lease) Ensure(ctx context.Context) error {
	asked := time.Now() // The writes that wait here share one look.
	if err := l.renew(ctx); err != nil {
		return err
	}
	defer l.lock()()
	if l.held && asked.Sub(l.checked) >= CheckEvery {
		if err := l.check(ctx); err != nil {
			return fmt.Errorf("looking for a pause: %w", err)
		}
	}
	if !l.held || time.Since(l.written) >= 2*renewAfter {
		return ErrLost
	}
	return l.unedited(&l.own.Record)
}

func (l *Lease) renew(ctx context.Context) error {
	defer l.lock()()
	for l.held && time.Since(l.written) >= renewAfter {
		started := time.Now()
		if err := l.rewrite(ctx, func(*providers.Record) error { return nil }); err != nil {
			return fmt.Errorf("%w: %w", ErrLost, err)
		}
		if time.Since(started) >= renewAfter {
			return fmt.Errorf("%w: renewing it takes over %s", ErrLost, renewAfter)
		}
	}
	if !l.held {
		return ErrLost
	}
	return nil
}

// Keep renews the lease until the context that it returns is cancelled. If the lease is
// lost, that context ends before the term does.
func (l *Lease) Keep(ctx context.Context) (kept context.Context, stop func()) {
	kept, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		expiry := time.AfterFunc(l.left(), cancel)
		defer expiry.Stop()
		for {
			select {
			case <-kept.Done():
				return
			case <-time.After(margin):
			}
			// A renewal that was cut short would leave the record in doubt.
			if l.renew(ctx) == nil {
				expiry.Reset(l.left())
			}
		}
	}()
	return kept, func() { cancel(); <-done }
}

func (l *Lease) left() time.Duration {
	defer l.lock()()
	return fullTerm - margin - time.Since(l.written)
}

// Store writes the state, and an origin if there is one. That ends any claim.
func (l *Lease) Store(ctx context.Context, state providers.State, origin *providers.Origin) error {
	defer l.lock()()
	return l.rewrite(ctx, func(next *providers.Record) error {
		next.State, next.Lease.Claim, next.Origin = state, false, *cmp.Or(origin, &next.Origin)
		return l.unedited(next)
	})
}

// Amend changes the stored state by what a write has shown.
func (l *Lease) Amend(ctx context.Context, edit func(*providers.State)) error {
	defer l.lock()()
	return l.rewrite(ctx, func(next *providers.Record) error {
		edit(&next.State)
		return nil
	})
}

// Release lets another writer in, and tells it what to expect. The origin and the outlook may be nil.
func (l *Lease) Release(ctx context.Context, inventory providers.Inventory, origin *providers.Origin, outlook *history.Outlook) error {
	defer l.lock()()
	return l.rewrite(ctx, func(next *providers.Record) error {
		l.log.End(outlook)
		next.Lease, next.Inventory, next.Origin = nil, inventory, *cmp.Or(origin, &next.Origin)
		return nil
	})
}

// DeleteOther removes a record that the cluster has left on another site.
func (l *Lease) DeleteOther(ctx context.Context, provider providers.Provider, record *providers.StoredRecord) error {
	other := New(provider, l.holder)
	if err := other.Take(ctx, record, record.Record, false, history.Outlook{}); err != nil {
		return err
	}
	return other.Delete(ctx)
}

// Delete removes the record, and the lease with it.
func (l *Lease) Delete(ctx context.Context) error {
	defer l.lock()()
	if !l.held {
		return ErrLost
	}
	l.held = false
	l.shown.Store(nil)
	if err := l.provider.DeleteRecord(ctx, *l.own); err != nil {
		l.own = nil
		return err
	}
	l.deleted, l.written = true, time.Now()
	return nil
}

// rewrite swaps this process's own copy. It starts over if an edit has come between.
func (l *Lease) rewrite(ctx context.Context, change func(next *providers.Record) error) error {
	for l.held {
		next, lease := l.own.Record, *l.own.Lease
		next.Lease, lease.Renewed = &lease, time.Time{}
		if err := change(&next); err != nil {
			return err
		}
		if err := l.swap(ctx, l.own, next); err == nil || !l.held {
			return err
		}
	}
	return ErrLost
}

func (l *Lease) swap(ctx context.Context, old *providers.StoredRecord, next providers.Record) error {
	started := time.Now()
	l.log.Store(old, &next)
	stored, err := l.provider.SwapRecord(ctx, old, next)
	if errors.Is(err, providers.ErrConflict) && l.held && l.check(ctx) == nil && l.held && l.own.Edits > next.Edits {
		return err
	}
	if err != nil {
		l.own, l.held = nil, false
		l.shown.Store(nil)
		return err
	}
	l.own, l.written, l.deleted, l.held = &stored, started, false, next.Lease != nil
	l.unannounced, l.checked = false, started
	l.shown.Store(&stored)
	return nil
}
