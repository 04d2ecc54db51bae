package providers

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func storedHistory(t testing.TB) History {
	t.Helper()
	stored, err := os.ReadFile("testdata/record2.json")
	if err != nil {
		t.Fatal(err)
	}
	record, err := DecodeRecord(stored)
	if err != nil {
		t.Fatal(err)
	}
	return record.History
}

// TestHistoryFormat reads an entry with every field.
func TestHistoryFormat(t *testing.T) {
	began := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := []HistoryEntry{{
		Began: began, Last: began.Add(10 * time.Minute),
		Provenance: Provenance{Commit: "3f9c1e7a5b2d4f6081a3c5e7092b4d6f8a1c3e50", Author: "ops <ops@example.com>", Edited: true},
		Approvers:  []string{"ops on ops-1"},
		Done:       []Tally{{Verb: "deleted", Kind: KindNode, Count: 4, Names: []string{"edge-worker-0"}, Reasons: []string{"image a -> b"}}},
		Incomplete: true, Progress: Unfinished, Plan: "9a41c07e", Held: true, Counted: []string{"0a1b2c3d"},
	}}
	got, err := storedHistory(t).Entries()
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

// rollouts returns a full history of image rollouts.
func rollouts() (entries []HistoryEntry) {
	for i := range HistoryLength {
		began := time.Unix(1e9+int64(i)*612_345, 0).UTC()
		names := []string{fmt.Sprint("shop-worker-", i), fmt.Sprint("shop-worker-", i+1), "shop-ctlplane-0"}
		entries = append(entries, HistoryEntry{
			Began: began, Last: began.Add(1234 * time.Second), Approvers: []string{"ops on ops-1"},
			Provenance: Provenance{Commit: fmt.Sprintf("%.20x", rand.Text()), Author: "ops <ops@example.com>"},
			Done: []Tally{
				{"created", "port", 100, nil, nil},
				{"created", KindNode, 100, names, []string{fmt.Sprintf("takes over from an outdated node (m1.large, rhcos-%d)", i+1)}},
				{"deleted", KindNode, 100, names, []string{fmt.Sprintf("image rhcos-%d -> rhcos-%d", i, i+1)}},
				{"deleted", "port", 100, nil, nil},
			},
		})
	}
	return entries
}

func TestAHistoryKeepsToItsRoom(t *testing.T) {
	wordy := rollouts()
	for i := range wordy {
		for range 30 {
			wordy[i].Done[1].Reasons = append(wordy[i].Done[1].Reasons, rand.Text())
		}
	}
	for name, c := range map[string]struct {
		entries []HistoryEntry
		// rest is the size of all else in the record.
		rest, room int
		whole      bool
		detailed   bool
	}{
		"usual changes are small":            {rollouts(), 1000, 2500, true, true},
		"the oldest lose their detail first": {wordy, 40_000, HistoryRoom, true, false},
		"the rest of the record comes first": {rollouts(), RecordRoom - 800, 800, false, false},
	} {
		record := Record{State: State{Halted: strings.Repeat("x", c.rest)}}
		record.SetHistory(c.entries)
		encoded, _ := record.Encode()
		got, err := record.History.Entries()
		if err != nil || len(got) == 0 || len(record.History) > c.room || len(encoded) > RecordRoom {
			t.Fatalf("%s: %d entries take %d bytes of %d: %v", name, len(got), len(record.History), len(encoded), err)
		}
		oldest := got[len(got)-1].Done[1]
		if got[0].Commit != c.entries[0].Commit || (len(got) == HistoryLength) != c.whole || (oldest.Reasons != nil) != c.detailed || oldest.Count != 100 {
			t.Errorf("%s: %d entries are left, the oldest with %+v", name, len(got), oldest)
		}
		if c.whole && got[0].Done[1].Reasons == nil || c.entries[HistoryLength-1].Done[1].Reasons == nil {
			t.Errorf("%s: the newest entry or the caller's has lost its reasons", name)
		}
	}
}

func FuzzHistory(f *testing.F) {
	f.Add(string(storedHistory(f)))
	f.Add("not base64")
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := History(text).Entries()
		if err != nil {
			return
		}
		var record Record
		record.SetHistory(entries)
		if len(record.History) > HistoryRoom {
			t.Errorf("it takes %d bytes", len(record.History))
		}
	})
}

// BenchmarkDecode200Records measures what a history adds to an observation.
func BenchmarkDecode200Records(b *testing.B) {
	stored, _ := os.ReadFile("testdata/record2.json")
	for name, entries := range map[string][]HistoryEntry{"no history": nil, "20 changes": rollouts()} {
		record, _ := DecodeRecord(stored)
		record.SetHistory(entries)
		encoded, _ := record.Encode()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for range 200 {
					if _, err := DecodeRecord(encoded); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(len(encoded)), "bytes/record")
		})
	}
}
