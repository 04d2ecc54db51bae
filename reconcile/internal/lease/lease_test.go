package lease

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
)

// A site holds one record.
type site struct {
	providers.Provider
	record providers.StoredRecord
	down   bool
}

func (s *site) SwapRecord(_ context.Context, old *providers.StoredRecord, next providers.Record) (providers.StoredRecord, error) {
	switch {
	case s.down:
		return providers.StoredRecord{}, errors.New("no answer")
	case old.Generation != s.record.Generation:
		return providers.StoredRecord{}, providers.ErrConflict
	}
	s.record = providers.StoredRecord{Record: next, Generation: old.Generation + 1}
	return s.record, nil
}

func (s *site) ReadRecord(context.Context, string, string) (*providers.StoredRecord, error) {
	if s.down {
		return nil, errors.New("no answer")
	}
	return new(s.record), nil
}

var (
	writing = history.Outlook{Plan: "a", Writes: true}
	created = history.Deed{Verb: "created", Key: providers.Key{Kind: providers.KindNode}, Once: true}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheHistoryCostsASwapOnlyIfTheLeaseWasTakenForNoWrite(t *testing.T) {
	for swaps, takenFor := range map[int]history.Outlook{1: writing, 2: {Plan: "a"}} {
		s := new(site)
		l := New(s, Holder{ID: "a"})
		must(t, l.Take(t.Context(), new(s.record), s.record.Record, false, takenFor))
		for range 3 {
			l.Begin(writing, &s.record, time.Now())
			must(t, l.Announce(t.Context()))
			l.Note(created, nil, time.Now())
		}
		if entries, _ := history.Read(&s.record, time.Now()); s.record.Generation != swaps || len(entries) != 1 {
			t.Errorf("after %d swaps, want %d, a kill would leave %+v", s.record.Generation, swaps, entries)
		}
	}
}

func TestAFailedSwapLosesNoWrite(t *testing.T) {
	s := new(site)
	l := New(s, Holder{ID: "a"})
	must(t, l.Take(t.Context(), new(s.record), s.record.Record, false, writing))
	l.Note(created, nil, time.Now())
	s.down = true
	if l.Store(t.Context(), providers.State{}, nil) == nil {
		t.Fatal("the swap has not failed")
	}
	s.down = false
	must(t, l.Take(t.Context(), new(s.record), s.record.Record, false, writing))
	must(t, l.Release(t.Context(), providers.Inventory{}, nil, &history.Outlook{Plan: "a"}))
	if entries, _ := s.record.History.Entries(); len(entries) != 1 || entries[0].Incomplete || entries[0].Done[0].Count != 1 {
		t.Errorf("the history is %+v", entries)
	}
}
