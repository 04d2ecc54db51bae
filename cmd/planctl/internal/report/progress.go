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
	redrawInterval = 200 * time.Millisecond
	// Between two lines that only give the status lies a share of the time so far, as that of an install changes with each poll.
	statusShare         = 10
	shortestStatusPause = 10 * time.Second
	longestStatusPause  = 2 * time.Minute
	eraseLine           = "\r\x1b[K"
)

// Progress reports a running sync: a line for each write, how OpenShift gets on, and the
// overall status. On a terminal the status is one line that is redrawn.
type Progress struct {
	Out    io.Writer
	Colour bool
	// Width returns the terminal's width, or 0 when Out is none.
	Width func() int

	mu       sync.Mutex
	pending  []reconcile.Write
	messages []string

	writes       int
	started      time.Time
	lastStatusAt time.Time
	lastStatus   string
	openShift    map[string]openShiftProgress
}

// Write records a write. It never waits for Out.
func (p *Progress) Write(write reconcile.Write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = append(p.pending, write)
}

// Message records a line about a write that is in progress. It never waits for Out.
func (p *Progress) Message(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.messages = append(p.messages, text)
}

// Run shows progress while work runs, and returns how many writes succeeded.
func (p *Progress) Run(current func() reconcile.Report, work func()) (writes int) {
	p.started, p.lastStatusAt, p.openShift = time.Now(), time.Now(), map[string]openShiftProgress{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	redraw := time.NewTicker(redrawInterval)
	defer redraw.Stop()
	for {
		select {
		case <-redraw.C:
			report := current()
			p.draw(report, activity(report))
		case <-done:
			p.draw(current(), "")
			return p.writes
		}
	}
}

func (p *Progress) draw(report reconcile.Report, activity string) {
	p.mu.Lock()
	pending, messages := p.pending, p.messages
	p.pending, p.messages = nil, nil
	p.mu.Unlock()

	out, width := printer{colour: p.Colour}, p.Width()
	if width > 0 {
		out.WriteString(eraseLine)
	}
	for _, text := range messages {
		out.line(plain, "%s", text)
	}
	for _, write := range pending {
		if write.Err != nil {
			out.line(red, "%s: could not %s %s: %v", write.Cluster, write.Action.Verb, write.Action.Key, write.Err)
			continue
		}
		p.writes++
		out.line(verbFormats[write.Action.Verb].style, "%s: %s", write.Cluster, writeText(write.Action))
	}
	for _, cluster := range report.Clusters {
		told := p.openShift[cluster.Cluster]
		told.tell(&out, cluster)
		p.openShift[cluster.Cluster] = told
	}
	pause := min(max(time.Since(p.started)/statusShare, shortestStatusPause), longestStatusPause)
	line := fmt.Sprintf("[%s] %s", time.Since(p.started).Round(time.Second), Printable(activity))
	switch {
	case activity == "":
	case width > 0:
		// A line that wrapped could not be erased.
		fmt.Fprintf(&out, "%.*s", width-1, line)
	case activity != p.lastStatus && time.Since(p.lastStatusAt) >= pause:
		p.lastStatus, p.lastStatusAt = activity, time.Now()
		out.line(plain, "%s", line)
	}
	fmt.Fprint(p.Out, out.String())
}

// writeText formats a write. One object may be updated several times in a row, so an update says why.
func writeText(a planner.Action) string {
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
			waiting = fmt.Sprintf("; %s has resources but no record, which may still appear", cluster.Cluster)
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
