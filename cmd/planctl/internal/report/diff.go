package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// Diff shows each cluster's actions, and one line that sums them up.
func (r Result) Diff(colour bool) string {
	p := printer{colour: colour}
	for _, cluster := range r.changed() {
		p.line(bold, "%s", heading(cluster))
		r.writeChanges(&p, cluster)
	}
	r.spread().writeParagraph(&p)
	writeUsageChanges(&p, r.usageChanges())
	p.line(bold, "%s", r.summary())
	return p.String()
}

// Actions shows those of one cluster, and nothing else.
func Actions(cluster reconcile.ClusterReport, colour bool) string {
	p := printer{colour: colour}
	p.line(bold, "%s", heading(cluster))
	writeGroups(&p, cluster)
	p.blank()
	return p.String()
}

// Synced shows what a sync has left undone, and how it ended.
func (r Result) Synced(colour bool, writes int, took time.Duration) string {
	p := printer{colour: colour}
	for _, cluster := range r.changed() {
		p.line(bold, "%s", heading(cluster))
		if status := documentOpenShift(cluster); !status.atRest() {
			writeOpenShift(&p, status)
		}
		r.writeChanges(&p, cluster)
	}
	r.spread().writeParagraph(&p)
	writeUsageChanges(&p, r.usageChanges())
	work := fmt.Sprintf("%s in %s", count(writes, "write"), took.Round(100*time.Millisecond))
	if r.Converged() {
		p.line(green, "Converged: %s, %s.", count(len(r.Report.Clusters), "cluster"), work)
	} else {
		p.line(yellow, "Not converged after %s. %s", work, r.summary())
	}
	return p.String()
}

func (r Result) writeChanges(p *printer, cluster reconcile.ClusterReport) {
	writeGroups(p, cluster)
	writeRetained(p, cluster.Retained)
	for _, note := range notesOf(cluster) {
		p.line(faint, "  note: %s", note)
	}
	if cluster.Digest != "" {
		p.line(bold, "  to approve: %s", r.approveCommand(cluster))
		if !cluster.Orphan {
			p.line(bold, "  or add to the plan: %s", approveLine(cluster))
		}
	}
	p.blank()
}

func writeGroups(p *printer, cluster reconcile.ClusterReport) {
	for _, g := range groups(cluster.Actions) {
		indent := "  "
		writePreface(p, g.preface)
		if g.hold != nil {
			p.line(bold, "  %s: %s", g.label(), g.hold.Message)
			indent = "    "
		}
		width := 0
		for _, s := range g.steps {
			width = max(width, len(subject(s.Action)))
		}
		for _, s := range g.steps {
			text := s.why()
			if impact := s.impact(); len(impact) > 0 {
				text += " [" + strings.Join(impact, ", ") + "]"
			}
			p.line(verbFormats[s.Verb].style, "%s%-*s  %s", indent, width, subject(s.Action), text)
		}
	}
}

func writePreface(p *printer, preface string) {
	if preface != "" {
		p.line(red, "  %s", preface)
	}
}

func subject(a planner.Action) string { return fmt.Sprint(verbFormats[a.Verb].sign, " ", a.Key) }
