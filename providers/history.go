package providers

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// HistoryLength is how many changes a record keeps.
	HistoryLength = 20
	// HistoryRoom is the most bytes that they take of it.
	HistoryRoom = 8 << 10
	// RecordRoom is what Glance allows a record. Kubernetes allows 256 KiB, and libvirt 4 MiB.
	RecordRoom = 65535

	// longestHistory bounds what a damaged history unpacks to.
	longestHistory = 1 << 20
)

// A History is a cluster's last changes: the JSON of its entries, deflated and in base64. Every
// observation lists every record, and so it is small and is not parsed then.
type History string

// A HistoryEntry is one change of a cluster. Its JSON is a stored format.
type HistoryEntry struct {
	// Began and Last are the times of its first write and its last, by the site's clock.
	Began time.Time `json:"began,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Provenance
	Approvers []string `json:"approvers,omitempty"`
	Done      []Tally  `json:"done,omitempty"`
	// Incomplete is true when more may have been done, as a writer was cut off or a write got no answer.
	Incomplete bool     `json:"incomplete,omitempty"`
	Progress   Progress `json:"progress,omitempty"`

	// The rest is kept only while the change may go on.

	// Plan is the public hash of the plan that it carries out.
	Plan string `json:"plan,omitempty"`
	// Held is true for the change to which the plan's held writes belong.
	Held bool `json:"held,omitempty"`
	// Counted holds short hashes of the last writes, so that one that is repeated counts once.
	Counted []string `json:"counted,omitempty"`
}

// A Provenance says which plans a change came from.
type Provenance struct {
	// Commit is empty outside Git. Author is that commit's, in Git's unchecked words.
	Commit string `json:"commit,omitempty"`
	Author string `json:"author,omitempty"`
	// Edited is true when the plan was not the commit's, or the checkout's commit could not be read.
	Edited bool `json:"edited,omitempty"`
}

// A Tally counts the objects of one kind to which one thing was done.
type Tally struct {
	// Verb is in the past tense: "created".
	Verb  string `json:"verb"`
	Kind  Kind   `json:"kind"`
	Count int    `json:"count"`
	// Names and Reasons hold the first few. They are left out for what only comes and goes with something else.
	Names   []string `json:"names,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

// Progress is how a change stood when the record was last written. The zero value is that it has ended.
type Progress string

// The stages of progress.
const (
	// Writing has a writer at work, whose latest writes may not be in the entry yet.
	Writing Progress = "writing"
	// Unfinished has writes left.
	Unfinished Progress = "unfinished"
	// Settling had only waits left. No write tells when those end.
	Settling Progress = "settling"
	// Superseded had writes left when another plan came.
	Superseded Progress = "superseded"
)

// Happened reports whether anything was done, or may have been. Until then an entry only remembers its commit and approvers.
func (e HistoryEntry) Happened() bool { return len(e.Done) > 0 || e.Incomplete }

// Entries returns the stored entries, the newest first.
func (h History) Entries() (entries []HistoryEntry, err error) {
	if h == "" {
		return nil, nil
	}
	text := flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(string(h))))
	if err := json.NewDecoder(io.LimitReader(text, longestHistory)).Decode(&entries); err != nil {
		return nil, fmt.Errorf("the history in the record is damaged, and starts anew with the next change: %w", err)
	}
	return entries, nil
}

// SetHistory stores entries, the newest first. Where the room runs out, the oldest lose their
// names and reasons first, and then go. So the history never makes a record too long.
func (r *Record) SetHistory(entries []HistoryEntry) {
	r.History = ""
	rest, _ := r.Encode() // The swap reports a record that cannot be encoded.
	room := min(HistoryRoom, RecordRoom-len(rest)-len(`,"history":""`))
	entries = slices.Clone(entries)
	for detailed := len(entries); len(entries) > 0; {
		if packed := pack(entries); len(packed) <= room {
			r.History = packed
			return
		}
		if detailed == 0 {
			entries = entries[:len(entries)-1]
			continue
		}
		detailed--
		done := slices.Clone(entries[detailed].Done)
		for i := range done {
			done[i].Names, done[i].Reasons = nil, nil
		}
		entries[detailed].Done = done
	}
}

// deflaters are reused, as each takes a megabyte.
var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // Only a wrong level fails.
	return w
}}

func pack(entries []HistoryEntry) History {
	var packed bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(&packed)
	_ = json.NewEncoder(w).Encode(entries) // Plain data goes into memory.
	_ = w.Close()
	return History(base64.StdEncoding.EncodeToString(packed.Bytes()))
}
