package report

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
)

func TestHistoryText(t *testing.T) {
	const commit = "3f9c1e7a5b2d4f6081a3c5e7092b4d6f8a1c3e50"
	at := time.Date(2026, 1, 2, 23, 4, 5, 0, time.UTC)
	var record providers.StoredRecord
	record.SetHistory([]providers.HistoryEntry{
		{Began: at, Last: at, Provenance: providers.Provenance{Edited: true}, Progress: providers.Writing},
		{
			Began: at, Last: at.Add(time.Hour), Provenance: providers.Provenance{Commit: commit, Author: "ops\x1b[2J\n\u202e <ops@example.com>"},
			Approvers: []string{"ops\r\n  approved by root"}, Progress: providers.Superseded, Incomplete: true,
			Done: []providers.Tally{
				{Verb: "deleted", Kind: "port", Count: 100},
				{Verb: "deleted", Kind: "node", Count: 100, Names: []string{"a", "b", "c"}, Reasons: []string{"image x -> y", "retired"}},
				{Verb: "deleted", Kind: "address", Count: 2},
				{Verb: "created", Kind: "keys", Count: 2},
			},
		},
		{
			Began: at, Last: at.Add(time.Minute), Provenance: providers.Provenance{Commit: commit, Author: "ops", Edited: true},
			Held: true, Done: []providers.Tally{{Verb: "lifted", Kind: "protection", Count: 1}},
		},
	})
	history, err := DocumentHistory("edge", reconcile.Sighting{Record: &record, Now: at})
	if err != nil {
		t.Fatal(err)
	}
	const want = `cluster edge: 3 changes, the newest first

2026-01-02 23:04 UTC  a checkout whose commit could not be read
  its writer is at work or was cut off, so the latest writes may be missing

2026-01-02 23:04 to 2026-01-03 00:04 UTC  commit 3f9c1e7a5b2d by ops�[2J � <ops@example.com>
  deleted 100 nodes (a, b, c and 97 more): image x -> y; retired
  created 2 keys
  deleted 2 addresses, 100 ports
  approved by ops    approved by root
  another plan came before it had ended
  more may have been done: a writer was cut off, or a write failed and may yet have happened

2026-01-02 23:04 to 23:05 UTC  uncommitted edits on top of commit 3f9c1e7a5b2d
  lifted protection
  the rest of it is held
`
	if diff := cmp.Diff(want, history.Text(false)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
