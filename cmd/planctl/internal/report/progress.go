package report

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const (
	redrawEvery = 200 * time.Millisecond
	// noteEvery is the least time between two lines that only say how things stand.
	noteEvery = 10 * time.Second
	eraseLine = "\r\x1b[K"
)

// Progress tells of a sync as it goes: a line for each write, and how things stand. On a
// terminal the latter is one line that is redrawn.
type Progress struct {
	Out    io.Writer
	Colour bool
	// Width returns the terminal's width, or 0 when Out is none.
	Width func() int

	mu      sync.Mutex
	pending []reconcile.Write
	said    []string

	writes   int
	started  time.Time
	noted    time.Time
	lastNote string
}

// Write takes note of a write. It never waits for Out.
func (p *Progress) Write(write reconcile.Write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = append(p.pending, write)
}

// Say takes note of a line about a write that is under way. It never waits for Out.
func (p *Progress) Say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.said = append(p.said, text)
}

// During shows progress while work runs, and returns how many writes succeeded.
func (p *Progress) During(current func() reconcile.Report, work func()) (writes int) {
	p.started, p.noted = time.Now(), time.Now()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	redraw := time.NewTicker(redrawEvery)
	defer redraw.Stop()
	for {
		select {
		case <-redraw.C:
			p.draw(activity(current()))
		case <-done:
			p.draw("")
			return p.writes
		}
	}
}

func (p *Progress) draw(activity string) {
	p.mu.Lock()
	pending, said := p.pending, p.said
	p.pending, p.said = nil, nil
	p.mu.Unlock()

	out, width := page{colour: p.Colour}, p.Width()
	if width > 0 {
		out.WriteString(eraseLine)
	}
	for _, text := range said {
		out.line(plain, "%s", text)
	}
	for _, write := range pending {
		if write.Err != nil {
			out.line(red, "%s: could not %s %s: %v", write.Cluster, write.Action.Verb, write.Action.Key, write.Err)
			continue
		}
		p.writes++
		out.line(looks[write.Action.Verb].tone, "%s: %s", write.Cluster, written(write.Action))
	}
	line := fmt.Sprintf("[%s] %s", time.Since(p.started).Round(time.Second), Printable(activity))
	switch {
	case activity == "":
	case width > 0:
		// A line that wrapped could not be erased.
		fmt.Fprintf(&out, "%.*s", width-1, line)
	case activity != p.lastNote && time.Since(p.noted) >= noteEvery:
		p.lastNote, p.noted = activity, time.Now()
		out.line(plain, "%s", line)
	}
	fmt.Fprint(p.Out, out.String())
}

// written words a write. One object may be updated several times in a row, so an update says why.
func written(a planner.Action) string {
	if a.Verb == planner.Update {
		return subject(a) + "  " + a.Reason
	}
	return subject(a)
}

// activity says how far the fleet is, and one thing that it waits for.
func activity(report reconcile.Report) string {
	var ready, desired, actions int
	var locked, waiting string
	for _, cluster := range report.Clusters {
		r, d := readiness(cluster)
		ready, desired, actions = ready+r, desired+d, actions+len(cluster.Actions)
		if cluster.LockedBy != "" {
			locked = fmt.Sprintf("; %s is locked by %s", cluster.Cluster, cluster.LockedBy)
		}
		if cluster.AwaitsRecord {
			waiting = fmt.Sprintf("; %s has resources but no record, which may yet show", cluster.Cluster)
		}
		for _, action := range cluster.Actions {
			if action.Verb == planner.Wait && action.Hold == nil && waiting == "" {
				waiting = fmt.Sprintf("; %s: %s", action.Key, action.Reason)
			}
		}
	}
	if actions == 0 && locked == "" {
		return "observing"
	}
	return fmt.Sprintf("%d/%d nodes ready, %s left%s%s", ready, desired, count(actions, "action"), locked, waiting)
}
