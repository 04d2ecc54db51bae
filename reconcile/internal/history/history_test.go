package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
)

// A site holds a record from one writer to the next.
type site struct {
	providers.StoredRecord
	now time.Time
}

// lease has a fresh writer delete nodes. after is its outlook in the end, or nil if it is killed before it stores them.
func (s *site) lease(before Outlook, after *Outlook, nodes ...string) {
	before.Now = s.now
	log := Open(s.Record, s.now)
	log.Begin(before)
	log.Store(&s.StoredRecord, &s.Record)
	for _, name := range nodes {
		log.Add(Deed{Verb: "deleted", Key: providers.Key{Kind: providers.KindNode, Name: name}, Reason: "why"}, s.now)
	}
	if after != nil {
		after.Plan, after.Now = before.Plan, s.now
		log.End(after)
		log.Store(&s.StoredRecord, &s.Record)
	}
}

func (s *site) told() (lines []string) {
	entries, err := Read(&s.StoredRecord, s.now)
	if err != nil {
		return []string{err.Error()}
	}
	for _, e := range entries {
		words := []string{e.Commit, string(e.Progress)}
		for _, t := range e.Done {
			words = append(words, fmt.Sprint(t.Count, t.Names))
		}
		if e.Incomplete {
			words = append(words, "incomplete")
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return lines
}

func work(plan, commit string) Outlook {
	return Outlook{Plan: plan, Provenance: providers.Provenance{Commit: commit}, Writes: true}
}

func TestWhereOneChangeEndsAndTheNextBegins(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*site)
		want []string
	}{
		"a lease without a write adds nothing": {func(s *site) {
			s.lease(work("a", "c1"), &Outlook{})
		}, nil},
		"a write that the next writer repeats counts once": {func(s *site) {
			s.lease(work("a", "c1"), &Outlook{Writes: true}, "n0")
			s.lease(work("a", "c2"), &Outlook{}, "n0", "n1")
		}, []string{"c1 2 [n0 n1]"}},
		"another plan is another change": {func(s *site) {
			s.lease(work("a", "c1"), &Outlook{Writes: true}, "n0")
			s.lease(work("b", "c2"), &Outlook{}, "n1")
		}, []string{"c2 1 [n1]", "c1 superseded 1 [n0]"}},
		"what follows a wait belongs to it for an hour": {func(s *site) {
			s.lease(work("a", "c1"), &Outlook{Waits: true}, "n0")
			s.lease(work("a", "c2"), &Outlook{Waits: true}, "n1")
			s.now = s.now.Add(2 * time.Hour)
			s.lease(work("a", "c3"), &Outlook{}, "n2")
		}, []string{"c3 1 [n2]", "c1 2 [n0 n1]"}},
		"a killed writer's change is over after a day": {func(s *site) {
			s.lease(work("a", "c1"), nil, "n0")
			s.now = s.now.Add(25 * time.Hour)
			s.lease(work("a", "c2"), &Outlook{}, "n1")
		}, []string{"c2 1 [n1]", "c1 incomplete"}},
		"a held change outlasts a pass that cannot see it": {func(s *site) {
			s.lease(Outlook{Plan: "a", Provenance: providers.Provenance{Commit: "c1"}, Held: true}, &Outlook{Held: true})
			s.lease(Outlook{Plan: "a", Unknown: true}, &Outlook{Unknown: true})
			s.lease(work("a", "c2"), &Outlook{}, "n0")
		}, []string{"c1 1 [n0]"}},
		"an edit that is committed before any write has that commit": {func(s *site) {
			s.lease(Outlook{Plan: "a", Provenance: providers.Provenance{Commit: "c1", Edited: true}, Held: true}, &Outlook{Held: true})
			s.lease(work("a", "c2"), &Outlook{}, "n0")
		}, []string{"c2 1 [n0]"}},
		"a damaged history starts anew": {func(s *site) {
			s.History = "damaged"
			s.lease(work("a", "c1"), &Outlook{}, "n0")
		}, []string{"c1 1 [n0]"}},
	} {
		s := &site{now: time.Unix(1e9, 0)}
		c.play(s)
		if diff := cmp.Diff(c.want, s.told()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyAChangeThatHasHappenedPushesOutTheOldest(t *testing.T) {
	s := &site{now: time.Unix(1e9, 0)}
	for i := range 25 {
		s.lease(work("a", fmt.Sprint("c", i)), &Outlook{}, "n0")
	}
	s.lease(work("a", "nothing"), &Outlook{})
	s.lease(Outlook{Plan: "b", Held: true}, &Outlook{Held: true})
	stored, _ := s.History.Entries()
	if told := s.told(); len(told) != 20 || told[0] != "c24 1 [n0]" || told[19] != "c5 1 [n0]" || len(stored) != 21 {
		t.Errorf("%d entries are stored, and these are told: %q", len(stored), told)
	}
}

func TestAnEntryOfManyNodesIsSmall(t *testing.T) {
	var nodes []string
	for i := range 5000 {
		nodes = append(nodes, fmt.Sprint("n", i))
	}
	s := &site{now: time.Unix(1e9, 0)}
	s.lease(work("a", "c1"), &Outlook{Writes: true}, nodes...)
	if told := s.told(); told[0] != "c1 unfinished 5000 [n0 n1 n10]" || len(s.History) > 1500 {
		t.Errorf("%q takes %d bytes", told, len(s.History))
	}
}
