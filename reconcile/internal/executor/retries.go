package executor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

const (
	firstBackoff   = time.Second
	longestBackoff = 5 * time.Minute
	// freeRepeats is how often a write may succeed and yet be planned again, as a late
	// listing brings about, before it is paced like one that fails.
	freeRepeats = 2
)

// Backoff returns the pause after the nth failure in a row, with jitter.
func Backoff(n int) time.Duration {
	pause := min(firstBackoff<<min(n-1, 16), longestBackoff)
	return pause/2 + rand.N(pause/2) //nolint:gosec // Jitter needs no secrecy.
}

// Retries paces the writes of one cluster that fail, or that succeed to no effect.
type Retries struct {
	// Limit is how often a write may fail before it is given up. 0 is for ever.
	Limit int
	tries map[siteKey]*try
}

type try struct {
	// write tells one write to an object from the next.
	write    string
	repeats  int
	failures int
	message  string
	node     string
	next     time.Time
}

func keyOf(action planner.Action) siteKey { return siteKey{action.Site, action.Key} }

// Note takes in how a write went.
func (r *Retries) Note(outcome Outcome) {
	action := outcome.Action
	if r.tries == nil {
		r.tries = map[siteKey]*try{}
	}
	t := r.tries[keyOf(action)]
	if t == nil {
		t = &try{}
		r.tries[keyOf(action)] = t
	}
	if outcome.Err != nil {
		t.failures, t.node = t.failures+1, action.Node
		t.message = fmt.Sprintf("could not %s %s: %v", action.Verb, action.Key, outcome.Err)
		t.next = time.Now().Add(Backoff(t.failures))
		return
	}
	write := string(action.Verb) + action.Reason
	if action.Object != nil {
		write += action.Object.ID
	}
	if t.write != write || action.Kind == planner.KindRecord {
		*t = try{write: write}
		return
	}
	*t = try{write: write, repeats: t.repeats + 1}
	if t.repeats >= freeRepeats {
		t.next = time.Now().Add(Backoff(t.repeats - freeRepeats + 1))
	}
}

// Keep forgets the writes that a plan no longer has.
func (r *Retries) Keep(plan *planner.Plan) {
	if len(r.tries) == 0 {
		return
	}
	planned := map[siteKey]bool{}
	for _, action := range plan.Actions {
		planned[keyOf(action)] = true
	}
	maps.DeleteFunc(r.tries, func(key siteKey, _ *try) bool {
		return !planned[key] && (key.Kind != planner.KindRecord || len(plan.Actions) == 0 && !plan.OriginDue)
	})
}

// Failures tells of each write that has failed and not succeeded since.
func (r *Retries) Failures() []string {
	var messages []string
	for _, t := range r.tries {
		if t.failures > 0 {
			messages = append(messages, t.message)
		}
	}
	slices.Sort(messages)
	return messages
}

// FailuresByNode returns one of the Failures for each node that has any.
func (r *Retries) FailuresByNode() (messages map[string]string) {
	for _, t := range r.tries {
		if t.failures == 0 || t.node == "" {
			continue
		}
		if messages == nil {
			messages = map[string]string{}
		}
		messages[t.node] = max(messages[t.node], t.message)
	}
	return messages
}

// MostFailures counts those in a row of the write that has had the most.
func (r *Retries) MostFailures() (most int) {
	for _, t := range r.tries {
		most = max(most, t.failures)
	}
	return most
}

// An Agenda says what can become of a plan's actions.
type Agenda struct {
	// Due marks the writes that can be tried now, and Writes is true if there is any.
	Due    []bool
	Writes bool
	// Notes is true if the record's origin can be written now.
	Notes bool
	// Open is true while anything can still go on without a person.
	Open bool
}

// Agenda sorts out a plan's actions. record is the write that takes the lease, and
// originDue is true if that is called for by itself.
func (r *Retries) Agenda(actions []planner.Action, record planner.Action, originDue bool) Agenda {
	leaseOpen, leaseDue := r.allows(record)
	agenda := Agenda{Due: make([]bool, len(actions)), Open: originDue && leaseOpen, Notes: originDue && leaseOpen && leaseDue}
	open := make([]bool, len(actions))
	for i, action := range actions {
		open[i] = leaseOpen && action.Hold == nil
		if action.Writes() {
			ownOpen, ownDue := r.allows(action)
			open[i] = open[i] && ownOpen
			agenda.Due[i] = open[i] && ownDue && leaseDue
		}
		for _, j := range action.After {
			open[i] = open[i] && open[j]
			agenda.Due[i] = agenda.Due[i] && agenda.Due[j]
		}
		agenda.Open, agenda.Writes = agenda.Open || open[i], agenda.Writes || agenda.Due[i]
	}
	return agenda
}

func (r *Retries) allows(action planner.Action) (ever, now bool) {
	t := r.tries[keyOf(action)]
	if t == nil {
		return true, true
	}
	return r.Limit == 0 || t.failures < r.Limit, !time.Now().Before(t.next)
}
