package sandbox

import (
	"container/heap"
	"encoding/json"
	"sync/atomic"
	"time"
)

// timeline holds what will happen later.
type timeline struct {
	now    time.Time // of the request being served, or of the event being applied
	events eventQueue
	queued int
	ahead  atomic.Int64 // the sum of all calls of SkipTime
}

func (t *timeline) clock() time.Time { return time.Now().Add(time.Duration(t.ahead.Load())) }

// SkipTime puts the cloud's clock ahead, for a client that cannot share that of testing/synctest.
// All that is due meanwhile happens, so tokens expire too.
func (c *Cloud) SkipTime(d time.Duration) { c.ahead.Add(int64(d)) }

type event struct {
	due   time.Time
	order int // keeps simultaneous events in the order in which they were queued
	apply func()
}

func (t *timeline) after(delay time.Duration, apply func()) {
	t.queued++
	heap.Push(&t.events, event{t.now.Add(max(delay, 0)), t.queued, apply})
}

// advance applies each due event at its own time, so the outcome does not
// depend on how often anyone looks.
func (t *timeline) advance() {
	now := t.clock()
	for len(t.events) > 0 && !t.events[0].due.After(now) {
		next := heap.Pop(&t.events).(event)
		t.now = next.due
		next.apply()
	}
	t.now = now
}

// The services do not agree on how to write a time.
const (
	zonedSeconds = "2006-01-02T15:04:05Z"        // Nova, Neutron, Glance
	zonedMicros  = "2006-01-02T15:04:05.000000Z" // Keystone
	bareSeconds  = "2006-01-02T15:04:05"         // Octavia
	bareMicros   = "2006-01-02T15:04:05.000000"  // Cinder, Designate
)

func (t *timeline) stamp(layout string) string {
	return t.now.UTC().Truncate(time.Second).Format(layout)
}

// nullable is a string that is null in JSON when empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(event)) }

func (q eventQueue) Less(i, j int) bool {
	if q[i].due.Equal(q[j].due) {
		return q[i].order < q[j].order
	}
	return q[i].due.Before(q[j].due)
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
