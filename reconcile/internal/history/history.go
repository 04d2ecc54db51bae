// Package history keeps a cluster's last changes. It does no I/O: the lease stores a Log with each
// swap of the record.
//
// A change outlasts passes, leases and processes, so each writer has to tell whether its writes go
// on with an entry or begin one. They go on with the entry of the same plan that has writes left. What
// runs while that entry's writes are held, such as a repair, is a change of its own.
//
// An entry is stored as Writing before its first write. Whoever finds it so knows that its writer was cut off.
package history

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

const (
	// aftermath is how long after a change's last write another may still follow from what it waited for.
	aftermath = time.Hour
	// abandoned is when the change of a writer that was cut off counts as over, unless the record says otherwise.
	abandoned = 24 * time.Hour
)

// A Log is a record's history in the hands of its writer. The first entry is the one being written.
type Log struct {
	entries []providers.HistoryEntry
}

// Open takes over the history of a record. One that is damaged starts anew.
func Open(record providers.Record, now time.Time) *Log {
	entries, _ := record.History.Entries()
	if len(entries) > 0 && entries[0].Progress == providers.Writing {
		entries[0].Incomplete, entries[0].Progress = true, providers.Unfinished
		if now.Sub(entries[0].Last) > abandoned {
			entries[0].Progress = providers.Settling
		}
	}
	return &Log{entries: entries}
}

// Read returns what has happened by a record, which may be nil, the newest first. now is the site's time.
func Read(record *providers.StoredRecord, now time.Time) ([]providers.HistoryEntry, error) {
	if record == nil {
		return nil, nil
	}
	if record.Unreadable != nil {
		return nil, record.Unreadable
	}
	entries, err := record.History.Entries()
	if lease := record.Lease; len(entries) > 0 && entries[0].Progress == providers.Writing && lease != nil &&
		!record.Written.IsZero() && now.Sub(record.Renewed()) > time.Duration(lease.Seconds)*time.Second {
		entries[0].Incomplete, entries[0].Progress = true, providers.Settling
	}
	entries = slices.DeleteFunc(entries, func(e providers.HistoryEntry) bool { return !e.Happened() && e.Progress != providers.Writing })
	return entries[:min(len(entries), providers.HistoryLength)], err
}

// Begin readies the entry for the writes that are next. It reports whether the record has to learn of that before they start.
func (l *Log) Begin(o Outlook) (news bool) {
	if !l.choose(o) {
		return false
	}
	e := &l.entries[0]
	mayWrite := o.Writes || o.UnderWay || o.Approves && !o.Held
	if !mayWrite || e.Progress == providers.Writing {
		return false
	}
	e.Progress = providers.Writing
	if !e.Happened() {
		e.Began, e.Last = o.Now, o.Now
	}
	return true
}

// End notes what is left when the lease is given up. Without an outlook, anything may be.
func (l *Log) End(o *Outlook) {
	switch {
	case o == nil:
		if len(l.entries) > 0 && l.entries[0].Progress == providers.Writing {
			l.entries[0].Progress = providers.Unfinished
		}
	case !l.choose(*o):
	case o.Writes || o.UnderWay:
		l.entries[0].Progress = providers.Unfinished
	case o.Waits || o.Unknown:
		l.entries[0].Progress = providers.Settling
	default:
		l.entries[0].Progress = ""
	}
	l.tidy()
}

// choose puts first the entry to which an outlook belongs, and ends the others. It reports whether there is one.
func (l *Log) choose(o Outlook) bool {
	l.supersede(o.Plan)
	held := slices.IndexFunc(l.entries, func(e providers.HistoryEntry) bool { return e.Held })
	chosen := -1
	switch {
	case held >= 0 && (o.Approves || o.Rolls || o.Writes && !o.Held):
		chosen = held
	case len(l.entries) > 0 && o.continues(l.entries[0]):
		chosen = 0
	case o.Writes || o.Approves || o.Held && held < 0:
		l.entries = append(l.entries, providers.HistoryEntry{Plan: o.Plan, Provenance: o.Provenance})
		chosen = len(l.entries) - 1
	}
	for i := range l.entries {
		e := &l.entries[i]
		e.Held = (o.Held || o.Unknown) && i == held || o.Held && held < 0 && i == chosen
		if i != chosen && e.Progress != providers.Superseded {
			e.Progress = ""
		}
	}
	if chosen < 0 {
		return false
	}
	e := l.entries[chosen]
	if !e.Happened() && (e.Edited || e.Commit == "") {
		e.Provenance = o.Provenance // The plan may have been committed since.
	}
	l.entries = slices.Insert(slices.Delete(l.entries, chosen, chosen+1), 0, e)
	return true
}

// continues reports whether the newest entry goes on.
func (o Outlook) continues(e providers.HistoryEntry) bool {
	switch e.Progress {
	case providers.Writing, providers.Unfinished:
		return true
	case providers.Settling:
		return o.UnderWay || !o.Builds && !o.Approves && o.Now.Sub(e.Last) <= aftermath
	default:
		return false
	}
}

// supersede ends the changes of all other plans.
func (l *Log) supersede(plan string) {
	for i := range l.entries {
		e := &l.entries[i]
		switch {
		case e.Plan == plan || e.Progress == providers.Superseded:
		case e.Held || e.Progress == providers.Writing || e.Progress == providers.Unfinished:
			e.Held, e.Progress = false, providers.Superseded
		default:
			e.Progress = ""
		}
	}
}

// tidy drops what is of no more use, and the oldest changes. One in which nothing has happened yet pushes none out.
func (l *Log) tidy() {
	var kept []providers.HistoryEntry
	happened := 0
	for _, e := range l.entries {
		ended := !e.Held && (e.Progress == "" || e.Progress == providers.Superseded)
		if ended {
			e.Plan, e.Counted = "", nil
		}
		if e.Happened() {
			happened++
		}
		if e.Happened() && happened <= providers.HistoryLength || !ended && !e.Happened() {
			kept = append(kept, e)
		}
	}
	l.entries = kept
}

// Store puts the history into the record that is to follow old, which may be nil. An approval that it accepts goes with it.
func (l *Log) Store(old *providers.StoredRecord, next *providers.Record) {
	accepted := 0
	if old != nil {
		accepted = old.Approvals
	}
	if next.Approvals > accepted && len(l.entries) > 0 {
		l.entries[0].Approvers = withFew(l.entries[0].Approvers, next.Approver)
	}
	next.SetHistory(l.entries)
}
