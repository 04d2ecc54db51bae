package schema

import "time"

// A Freeze is a span of time in which no disruptive step starts.
type Freeze struct {
	// From is its first instant, and Until the first after it. Both are in UTC.
	From, Until time.Time
	// Reason is the plan's own text, if any.
	Reason string
}

// Covers reports whether t is inside the freeze.
func (f Freeze) Covers(t time.Time) bool { return !t.Before(f.From) && t.Before(f.Until) }
