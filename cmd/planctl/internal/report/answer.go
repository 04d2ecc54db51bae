package report

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// An Answer is the JSON of wait, and of the daemon's route for it.
type Answer struct {
	// Verdict is pending, and has no clusters, until the plans are Reached.
	Verdict
	// Reached is true once the daemon has the plans in question, or later ones.
	Reached bool `json:"reached"`
	// Lacks is true if it has looked for the commit in question, and not found it.
	Lacks  bool   `json:"lacks,omitempty"`
	Source Source `json:"source"`
	// Follows words the branch, tag or commit. It is empty for a folder.
	Follows string `json:"follows,omitempty"`
	// Time is the daemon's.
	Time time.Time `json:"time"`
}

// Where words where the daemon reads its plans.
func (a Answer) Where() string {
	if a.Follows == "" {
		return "the folder " + a.Source.Location
	}
	return a.Follows + " of " + a.Source.Location
}

var outcomeStyles = map[Outcome]style{Converged: green, Pending: yellow, Held: yellow, Failed: red}

// Text is the result of a wait for a commit, which may be empty.
func (a Answer) Text(colour bool, wanted string) string {
	p := printer{colour: colour}
	at := ""
	switch {
	case !a.Reached || a.Commit == "":
	case wanted != "" && wanted != a.Commit:
		at = fmt.Sprintf(" at %.12s, which contains %.12s", a.Commit, wanted)
	default:
		at = fmt.Sprintf(" at %.12s", a.Commit)
	}
	p.line(outcomeStyles[a.Outcome], "%s%s: %s", a.Outcome, at, a.Reason)
	if noted := a.noted(); len(noted) > 1 {
		p.table(append([][]string{{"CLUSTER", "OUTCOME", "WHY"}}, each(noted, func(c ClusterVerdict) []string {
			return []string{c.Name, c.label(), c.Reason}
		})...))
	}
	return p.String()
}

// open returns the clusters that have not converged.
func (v Verdict) open() []ClusterVerdict {
	return slices.DeleteFunc(slices.Clone(v.Clusters), func(c ClusterVerdict) bool { return c.Outcome == Converged })
}

// noted adds to those the ones that have converged while asleep or paused.
func (v Verdict) noted() []ClusterVerdict {
	return slices.DeleteFunc(slices.Clone(v.Clusters), func(c ClusterVerdict) bool { return c.Outcome == Converged && c.Reason == "" })
}

func (c ClusterVerdict) label() string {
	if c.HoldCode == "" {
		return string(c.Outcome)
	}
	return fmt.Sprintf("%s (%s)", c.Outcome, c.HoldCode)
}

// WaitProgress tells of a wait in lines, which suit a CI's log as they do a terminal.
type WaitProgress struct {
	Out io.Writer

	// labels holds how each cluster last stood.
	labels map[string]string
	// status is the last line on the whole, printed after statusAt. phase is its part that is never held back.
	status, phase string
	statusAt      time.Duration
}

// Answer prints each cluster that has come to rest, and now and then how the whole stands.
func (w *WaitProgress) Answer(a Answer, waited time.Duration) {
	if w.labels == nil {
		w.labels = map[string]string{}
	}
	for _, c := range a.Clusters {
		was, seen := w.labels[c.Name]
		w.labels[c.Name] = c.label()
		switch {
		case was == c.label():
		case c.Outcome == Converged && c.Reason == "" && seen:
			w.line(waited, "cluster "+c.Name+": converged")
		case c.Reason != "" && !c.working():
			w.line(waited, fmt.Sprintf("cluster %s: %s: %s", c.Name, c.label(), c.Reason))
		}
	}
	if len(a.Clusters) == 0 {
		w.Status(a.Reason, waited)
		return
	}
	phase := "clusters converged"
	if a.Commit != "" {
		phase += fmt.Sprintf(" at %.12s", a.Commit)
	}
	if pause := min(max(waited/statusShare, shortestStatusPause), longestStatusPause); phase != w.phase || waited-w.statusAt >= pause {
		w.Status(fmt.Sprintf("%d of %d %s; %s", len(a.Clusters)-len(a.open()), len(a.Clusters), phase, a.Reason), waited)
		w.phase = phase
	}
}

// Status prints how the whole stands, if that is news.
func (w *WaitProgress) Status(text string, waited time.Duration) {
	if text != w.status {
		w.status, w.phase, w.statusAt = text, "", waited
		w.line(waited, text)
	}
}

func (w *WaitProgress) line(waited time.Duration, text string) {
	fmt.Fprintf(w.Out, "[%s] %s\n", waited.Round(time.Second), Printable(text))
}
