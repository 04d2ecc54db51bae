package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
)

// A History is the JSON of a cluster's last changes, the newest first. They come from its record,
// where a Journal's events are one daemon's memory.
type History struct {
	Cluster string          `json:"cluster"`
	Changes []HistoryChange `json:"changes"`
	// recorded is false if the cluster has no record.
	recorded bool
}

// A HistoryChange is one of them.
type HistoryChange struct {
	Began     time.Time `json:"began"`
	LastWrite time.Time `json:"lastWrite"`
	Commit    string    `json:"commit,omitempty"`
	Author    string    `json:"author,omitempty"`
	Edited    bool      `json:"edited,omitempty"`
	Approvers []string  `json:"approvers"`
	// State is done, writing, unfinished, held or superseded.
	State      string         `json:"state"`
	Incomplete bool           `json:"incomplete,omitempty"`
	Done       []historyTally `json:"done"`
}

type historyTally struct {
	Verb    string   `json:"verb"`
	Kind    string   `json:"kind"`
	Count   int      `json:"count"`
	Names   []string `json:"names,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

// DocumentHistory returns the history in a cluster's record.
func DocumentHistory(cluster string, seen reconcile.Sighting) (History, error) {
	entries, err := seen.History()
	return History{Cluster: cluster, Changes: each(entries, documentChange), recorded: seen.Record != nil}, err
}

func documentChange(e providers.HistoryEntry) HistoryChange {
	c := HistoryChange{
		Began: e.Began, LastWrite: e.Last, Commit: e.Commit, Author: e.Author, Edited: e.Edited, Approvers: orEmpty(e.Approvers),
		State: string(e.Progress), Incomplete: e.Incomplete,
		Done: each(e.Done, func(t providers.Tally) historyTally {
			return historyTally{t.Verb, string(t.Kind), t.Count, t.Names, t.Reasons}
		}),
	}
	switch {
	case e.Progress != "" && e.Progress != providers.Settling:
	case e.Held:
		c.State = "held"
	default:
		c.State = "done"
	}
	return c
}

// Text shows each change as a paragraph.
func (h History) Text(colour bool) string {
	p := printer{colour: colour}
	switch {
	case !h.recorded:
		p.line(plain, "cluster %s has no record: it has not been built, or its teardown has left no tombstone", h.Cluster)
	case len(h.Changes) == 0:
		p.line(plain, "cluster %s: no change is recorded", h.Cluster)
	default:
		p.line(bold, "cluster %s: %s, the newest first", h.Cluster, count(len(h.Changes), "change"))
	}
	for _, c := range h.Changes {
		p.blank()
		p.line(bold, "%s  %s", c.When(), c.From())
		for _, deed := range c.Deeds() {
			p.line(plain, "  %s", deed)
		}
		for _, by := range c.Approvers {
			p.line(plain, "  approved by %s", by)
		}
		for _, caveat := range c.Caveats() {
			p.line(yellow, "  %s", caveat)
		}
	}
	return p.String()
}

// When words the times of the first write and the last.
func (c HistoryChange) When() string {
	const day, minute = time.DateOnly, "15:04"
	began, last := c.Began.UTC(), c.LastWrite.UTC()
	text := began.Format(day + " " + minute)
	if last.Format(day) != began.Format(day) {
		text += " to " + last.Format(day+" "+minute)
	} else if last.Format(minute) != began.Format(minute) {
		text += " to " + last.Format(minute)
	}
	return text + " UTC"
}

// From words which plans the change came from. It names no author for what the commit does not have.
func (c HistoryChange) From() string {
	switch {
	case c.Commit == "" && c.Edited:
		return "a checkout whose commit could not be read"
	case c.Commit == "":
		return "plans outside Git"
	case c.Edited:
		return fmt.Sprintf("uncommitted edits on top of commit %.12s", c.Commit)
	case c.Author == "":
		return fmt.Sprintf("commit %.12s", c.Commit)
	}
	return fmt.Sprintf("commit %.12s by %s", c.Commit, Printable(c.Author))
}

// Deeds words what was done: a line for each tally with reasons, and then one for each verb of the rest.
func (c HistoryChange) Deeds() (lines []string) {
	var verbs []string
	rest := map[string][]string{}
	for _, t := range c.Done {
		if len(t.Reasons) > 0 {
			lines = append(lines, t.line())
			continue
		}
		if rest[t.Verb] == nil {
			verbs = append(verbs, t.Verb)
		}
		rest[t.Verb] = append(rest[t.Verb], t.amount())
	}
	slices.Sort(verbs)
	for _, verb := range verbs {
		slices.SortFunc(rest[verb], func(a, b string) int {
			return strings.Compare(strings.TrimLeft(a, "0123456789 "), strings.TrimLeft(b, "0123456789 "))
		})
		lines = append(lines, verb+" "+strings.Join(rest[verb], ", "))
	}
	return lines
}

func (t historyTally) amount() string {
	switch {
	case t.Kind == "protection":
		return t.Kind
	case strings.HasSuffix(t.Kind, "ss") && t.Count > 1:
		return fmt.Sprintf("%d %ses", t.Count, t.Kind)
	case strings.HasSuffix(t.Kind, "s"):
		return fmt.Sprintf("%d %s", t.Count, t.Kind)
	}
	return count(t.Count, t.Kind)
}

func (t historyTally) line() string {
	what := t.Kind + " " + strings.Join(t.Names, ", ")
	if t.Count > 1 {
		more := ""
		if t.Count > len(t.Names) {
			more = fmt.Sprintf(" and %d more", t.Count-len(t.Names))
		}
		what = fmt.Sprintf("%s (%s%s)", t.amount(), strings.Join(t.Names, ", "), more)
	}
	return fmt.Sprintf("%s %s: %s", t.Verb, what, strings.Join(t.Reasons, "; "))
}

// Caveats words what keeps the deeds from being the whole change.
func (c HistoryChange) Caveats() (lines []string) {
	switch c.State {
	case string(providers.Writing):
		lines = append(lines, "its writer is at work or was cut off, so the latest writes may be missing")
	case string(providers.Unfinished):
		lines = append(lines, "it has not ended")
	case "held":
		lines = append(lines, "the rest of it is held")
	case string(providers.Superseded):
		lines = append(lines, "another plan came before it had ended")
	}
	if c.Incomplete {
		lines = append(lines, "more may have been done: a writer was cut off, or a write failed and may yet have happened")
	}
	return lines
}
