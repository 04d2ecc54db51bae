package schema

import (
	"slices"
	"sync"
	"time"
	_ "time/tzdata" // A static binary may run where there is no zone database.
)

// A Window is a weekly span of time in which disruptive steps may start, or in which a cluster sleeps.
type Window struct {
	// Days are those on which the window opens. When empty, it opens every day.
	Days []time.Weekday
	// Start is the time on the wall clock, as a distance from 00:00.
	Start time.Duration
	// Duration is elapsed time, of at most a week.
	Duration time.Duration
	// TimeZone is an IANA name. When empty, it is UTC.
	TimeZone string
}

// Open reports whether t is inside the window.
func (w Window) Open(t time.Time) bool {
	return !w.Next(t.Add(-w.Duration)).After(t)
}

// Next returns the first time after t at which the window opens.
func (w Window) Next(t time.Time) time.Time {
	zone, _ := w.Location()
	year, month, day := t.In(zone).Date()
	for ; ; day++ {
		weekday := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Weekday()
		start := time.Date(year, month, day, 0, int(w.Start/time.Minute), 0, 0, zone)
		if start.After(t) && (len(w.Days) == 0 || slices.Contains(w.Days, weekday)) {
			return start
		}
	}
}

// zones spares each call the parsing of a zone file.
var zones sync.Map

// Location returns UTC and false for an unknown name, and for "Local", which
// would make a plan mean something else on each machine.
func (w Window) Location() (*time.Location, bool) {
	name := w.TimeZone
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), true
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return time.UTC, false
	}
	zones.Store(name, zone)
	return zone, true
}
