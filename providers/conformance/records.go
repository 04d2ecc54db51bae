package conformance

import (
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planctl/planctl/providers"
)

func testRecord(t *testing.T, site Site) {
	d := NewDriver(t, site, anyMachine(site), 0)
	record := providers.Record{Version: providers.FormatVersion, Fleet: d.Fleet, Cluster: d.Cluster.Name}
	conflicts := func(what string, old *providers.StoredRecord) {
		t.Helper()
		if _, err := d.Provider.SwapRecord(t.Context(), old, record); !errors.Is(err, providers.ErrConflict) {
			t.Fatalf("a swap of %s gave %v, want a conflict", what, err)
		}
	}
	d.Look()
	for range 3 { // a cluster's name can be used again
		first, err := d.Provider.SwapRecord(t.Context(), nil, record)
		d.Must(err)
		conflicts("no record", nil)

		next := record
		next.BootstrapEnded = true
		next.Lease = &providers.Lease{Holder: `planctl on "ops" <1> & café`, ID: "a", Seconds: 60}
		second, err := d.Provider.SwapRecord(t.Context(), &first, next)
		d.Must(err)
		conflicts("an old copy", &first)

		d.Restart()
		view := d.Look()
		if len(view.Records) != 1 || len(view.Objects) != 0 {
			t.Fatalf("after a swap there are %+v and %+v", view.Records, view.Objects)
		}
		if diff := cmp.Diff(next, view.Records[0].Record, cmpopts.EquateComparable(providers.API{})); diff != "" || view.Records[0].Generation != first.Generation+1 {
			t.Errorf("generation %d follows %d (-written +read):\n%s", view.Records[0].Generation, first.Generation, diff)
		}
		if written := view.Records[0].Written; !view.Now.IsZero() && view.Now.Sub(written).Abs() > 3*time.Minute {
			t.Errorf("the record was written at %v, and it is now %v", written, view.Now)
		}

		read := func(fleet string) *providers.StoredRecord {
			stored, err := d.Provider.ReadRecord(t.Context(), fleet, record.Cluster)
			d.Must(err)
			return stored
		}
		if one := read(d.Fleet); one == nil || one.Token != second.Token || !one.BootstrapEnded || read(d.Fleet+"x") != nil {
			t.Errorf("the record is read as %+v, and for another fleet as %+v", one, read(d.Fleet+"x"))
		}

		d.Must(d.Provider.DeleteRecord(t.Context(), second))
		conflicts("a deleted record", &second)
		if one := read(d.Fleet); one != nil {
			t.Errorf("a deleted record is read as %+v", one)
		}
		if records := d.Look().Records; len(records) > 0 {
			t.Fatalf("a deleted record is still there: %+v", records)
		}
		d.purge()
	}
}

// testFullRecord stores the record of a very large cluster, with as long a history as fits and text that Git allows.
func testFullRecord(t *testing.T, site Site) {
	const author = "\"ops\" <ops@example.com> & café \x1b[2J \U0001F680"
	d := NewDriver(t, site, anyMachine(site), 0)
	record := providers.Record{Version: providers.FormatVersion, Fleet: d.Fleet, Cluster: d.Cluster.Name}
	record.Approver = author
	for range 1400 {
		record.Named = append(record.Named, rand.Text()+"-worker-1000")
	}
	entries := make([]providers.HistoryEntry, providers.HistoryLength)
	for i := range entries {
		entries[i].Author = author
		for range 20 {
			entries[i].Done = append(entries[i].Done, providers.Tally{Verb: "created", Kind: providers.KindNode, Count: 1, Reasons: []string{rand.Text()}})
		}
	}
	record.SetHistory(entries)

	d.Look()
	stored, err := d.Provider.SwapRecord(t.Context(), nil, record)
	d.Must(err)
	d.Restart()
	read := d.Look().Records[0].Record
	if diff := cmp.Diff(record, read, cmpopts.EquateComparable(providers.API{})); diff != "" {
		t.Errorf("the record (-written +read):\n%s", diff)
	}
	if entries, err = read.History.Entries(); err != nil || len(entries) != providers.HistoryLength || entries[0].Author != author {
		t.Errorf("the history is %+v, %v", entries, err)
	}
	d.Must(d.Provider.DeleteRecord(t.Context(), stored))
	d.purge()
}

// testRecordRace has several processes swap the same copy, from the first on.
func testRecordRace(t *testing.T, site Site) {
	const writers, lives, swaps = 4, 2, 4
	d := NewDriver(t, site, anyMachine(site), 0)
	var rivals []providers.Provider
	for range writers {
		rival, err := site.Connect()
		d.Must(err)
		defer rival.Close()
		_, err = rival.Observe(t.Context(), providers.Scope{Fleet: d.Fleet})
		d.Must(err)
		rivals = append(rivals, rival)
	}
	for range lives {
		var old *providers.StoredRecord
		for range swaps {
			var group sync.WaitGroup
			won := make(chan providers.StoredRecord, writers)
			for i, rival := range rivals {
				group.Go(func() {
					stored, err := rival.SwapRecord(t.Context(), old, providers.Record{Fleet: d.Fleet, Cluster: d.Cluster.Name, Origin: providers.Origin{Commit: strconv.Itoa(i)}})
					if err == nil {
						won <- stored
					} else if !errors.Is(err, providers.ErrConflict) {
						t.Error(err)
					}
				})
			}
			group.Wait()
			if len(won) != 1 {
				t.Fatalf("%d writers won one swap", len(won))
			}
			winner, records := <-won, d.Look().Records
			if len(records) != 1 || records[0].Commit != winner.Commit {
				t.Fatalf("writer %s won, and the site has %+v", winner.Commit, records)
			}
			old = &records[0]
		}
		d.Must(d.Provider.DeleteRecord(t.Context(), *old))
		d.purge()
	}
}
