package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// The bounds of one entry.
const (
	// few is how many names, reasons or approvers are kept. One more stands for the rest.
	few         = 3
	longestText = 160
	remembered  = 128
)

// more ends a text or a list that was cut short.
const more = "…"

// upkeep lists the kinds whose writes change nothing of a cluster, and would push out what does.
var upkeep = []providers.Kind{providers.KindStaleRecord, "csr", "join-token"}

// A Deed is one write, as the history tells it.
type Deed struct {
	Verb string
	providers.Key
	// Reason is set if the deed is worth naming, and not only counting.
	Reason string
	// ID is the object's. Once is true for a write that is never repeated.
	ID   string
	Once bool
}

// DeedOf returns what an action does, and whether that counts. record is the cluster's before it, or nil.
func DeedOf(a planner.Action, record *providers.StoredRecord) (deed Deed, counts bool) {
	deed = Deed{Verb: "updated", Key: a.Key}
	switch {
	case !a.Writes() || slices.Contains(upkeep, a.Kind):
		return deed, false
	case a.Kind == planner.KindRecord:
		return protection(a, record)
	case a.Power == planner.PowerOff || a.Power == planner.PowerDown:
		deed.Verb, deed.Kind = "stopped", providers.KindNode
	case a.Power == planner.PowerOn:
		deed.Verb, deed.Kind = "started", providers.KindNode
	case a.Kind == planner.KindBackup && a.Verb == planner.Update:
		deed.Verb = "checked"
	case a.Kind == planner.KindUpgrade && a.Verb == planner.Create:
		deed.Verb = "requested"
	case a.Verb == planner.Create:
		deed.Verb, deed.Once = "created", !a.InGuest
	case a.Destroys():
		deed.Verb = "deleted" // The successor of what is replaced counts when it is created.
	}
	if a.Object != nil {
		deed.ID = a.Object.ID
	}
	keptDisk := a.Object != nil && a.Object.Disk != nil && a.Object.Disk.Keep == providers.KeepYes
	if deed.Kind == providers.KindNode || len(a.Changes)+len(a.Sets) > 0 || keptDisk || a.InGuest && a.Node == "" {
		deed.Reason = a.Reason
	}
	return deed, true
}

// protection is all of the record that a plan sets. The rest is planctl's own memory.
func protection(a planner.Action, record *providers.StoredRecord) (deed Deed, counts bool) {
	if record == nil || a.State == nil || a.State.Protected == record.Protected {
		return deed, false
	}
	deed = Deed{Verb: "lifted", Key: providers.Key{Kind: "protection"}}
	if a.State.Protected {
		deed.Verb = "added"
	}
	return deed, true
}

// Add counts a write that has succeeded. Each object counts once for each verb.
func (l *Log) Add(deed Deed, now time.Time) {
	e := l.touch(now)
	i := slices.IndexFunc(e.Done, func(t providers.Tally) bool { return t.Verb == deed.Verb && t.Kind == deed.Kind })
	if i < 0 {
		i, e.Done = len(e.Done), append(e.Done, providers.Tally{Verb: deed.Verb, Kind: deed.Kind})
	}
	t := &e.Done[i]
	if deed.Reason != "" {
		t.Reasons = withFew(t.Reasons, deed.Reason)
	}
	if !deed.Once {
		sum := sha256.Sum256(fmt.Append(nil, deed.Verb, deed.Key, deed.ID))
		id := hex.EncodeToString(sum[:4])
		if slices.Contains(e.Counted, id) {
			return
		}
		e.Counted = append(e.Counted[max(len(e.Counted)+1-remembered, 0):], id)
	}
	t.Count++
	if deed.Reason != "" {
		// Writes end in any order, and the first names do not depend on that.
		t.Names = slices.Sorted(slices.Values(append(t.Names, clip(deed.Name))))
		t.Names = t.Names[:min(len(t.Names), few)]
	}
}

// Doubt notes a write that has failed, and may yet have happened.
func (l *Log) Doubt(now time.Time) { l.touch(now).Incomplete = true }

// touch returns the entry that Begin has readied, as of a write.
func (l *Log) touch(now time.Time) *providers.HistoryEntry {
	e := &l.entries[0]
	if e.Last = toSecond(now); !e.Happened() {
		e.Began = e.Last
	}
	return e
}

func withFew(list []string, text string) []string {
	switch text = clip(text); {
	case slices.Contains(list, text) || len(list) > few:
		return list
	case len(list) == few:
		text = more
	}
	return append(list, text)
}

func clip(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + more
}
