package report

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	// detailedClusters is how many clusters a terminal shows in full without being asked for them.
	detailedClusters = 10
	eventsShown      = 5
)

var rankStyles = map[Rank]style{RankAttention: red, rankUnknown: red, rankChanging: yellow, rankPaused: yellow, rankConverged: green}

// Text shows in a terminal what the status page does. named is true when the clusters were
// asked for by name: then each is shown in full, with all its events.
func (l Live) Text(colour, named bool) string {
	p := printer{colour: colour}
	clusters := l.Ranked()
	l.writeHeading(&p)
	if !named && len(clusters) > 0 {
		p.blank()
		p.table(append([][]string{{"CLUSTER", "SITE", "CONDITION", "FOR", "NODES", "VOTERS", "WHY"}}, each(clusters, l.row)...))
	}
	if !l.empty() {
		p.blank()
		l.write(&p)
	}
	if !named && len(clusters) > detailedClusters {
		p.blank()
		p.line(faint, "--cluster NAME shows a cluster's nodes, actions and events.")
		return p.String()
	}
	for _, c := range clusters {
		if !named {
			c.Events = c.Events[:min(len(c.Events), eventsShown)]
		}
		p.blank()
		l.writeCluster(&p, c)
	}
	return p.String()
}

func (l Live) writeHeading(p *printer) {
	ranked := map[Rank]int{}
	for _, c := range l.Clusters {
		ranked[c.Rank()]++
	}
	details := []string{count(len(l.Clusters), "cluster")}
	for _, rank := range Ranks {
		if ranked[rank] > 0 {
			details = append(details, fmt.Sprint(ranked[rank], " ", rank.Label()))
		}
	}
	p.line(bold, "fleet %s: %s", cmp.Or(l.Fleet, "unknown"), strings.Join(details, ", "))
	source := "plans from " + l.Source.Location
	if l.Source.Commit != "" {
		source += fmt.Sprintf(" at %.12s", l.Source.Commit)
	}
	if !l.Source.LastRead.IsZero() {
		source += ", read " + l.Ago(l.Source.LastRead) + " ago"
	}
	p.line(plain, "%s", source)
	if l.DryRun {
		p.line(yellow, "dry run: this daemon writes nothing")
	}
	for _, site := range l.Sites {
		if site.Leader != "" {
			p.line(plain, "site %s is led by %s", site.Name, site.Leader)
		}
	}
	for _, problem := range l.Problems() {
		p.line(red, "error: %s", problem)
	}
	for _, warning := range l.Warnings {
		p.line(yellow, "warning: %s", strings.Replace(warning, ": warning: ", ": ", 1))
	}
}

func (l Live) row(c LiveCluster) []string {
	nodes, voters := "-", "-"
	if n := c.Count(); c.Known() {
		nodes, voters = fmt.Sprintf("%d/%d", n.Ready, n.Desired), fmt.Sprintf("%d/%d", c.Quorum.Ready, c.Quorum.Voters)
	}
	return []string{c.Name, c.Site, c.Condition, l.Ago(c.Since), nodes, voters, c.Headline()}
}

func (l Live) writeCluster(p *printer, c LiveCluster) {
	details := []string{c.Condition}
	if c.Sleep != nil {
		details = append(details, c.Sleep.String())
	}
	if n := c.Count(); c.Known() {
		details = append(details, fmt.Sprintf("%d/%d nodes ready, %d/%d voters ready", n.Ready, n.Desired, c.Quorum.Ready, c.Quorum.Voters))
	}
	if c.Commit != "" {
		details = append(details, fmt.Sprintf("last converged at %.12s", c.Commit))
	}
	p.line(rankStyles[c.Rank()], "cluster %s on %s: %s", c.Name, c.Site, strings.Join(details, ", "))
	for _, message := range c.Errors {
		p.line(red, "  error: %s", message)
	}
	writeOpenShift(p, c.OpenShift)
	if len(c.Nodes) > 0 {
		p.table(nodeRows(c.Nodes))
	}
	if c.Observed {
		writeRequests(p, c.Sets, c.Requests)
		writeUsage(p, c.Usage)
	}
	for _, endpoint := range c.Endpoints {
		p.line(plain, "  %s %s: %s", endpoint.Kind, endpoint.Name, endpoint.Address)
	}
	if c.Backup != nil {
		l.writeBackup(p, c.Backup)
	}
	writeRetained(p, c.Retained)
	for _, batch := range c.Batches() {
		writePreface(p, batch.Preface)
		p.line(bold, "  %s: %s", batch.Label, batch.Why)
		for _, s := range batch.Steps {
			if len(s.Impact) > 0 {
				s.Why += " [" + strings.Join(s.Impact, ", ") + "]"
			}
			p.line(verbFormats[s.Verb].style, "    %s %s  %s", verbFormats[s.Verb].sign, s.Subject, s.Why)
		}
	}
	if c.ApproveCommand != "" {
		p.line(bold, "  to approve: %s", c.ApproveCommand)
	}
	if c.ApproveLine != "" {
		p.line(bold, "  or add to the plan: %s", c.ApproveLine)
	}
	for _, note := range c.Notes {
		p.line(faint, "  note: %s", note)
	}
	for _, event := range c.Events {
		p.line(faint, "  %s ago: %s", l.Ago(event.Time), event.Text)
	}
}

func (l Live) writeBackup(p *printer, b *liveBackup) {
	if b.Name == "" {
		p.line(yellow, "  last backup: none is known")
	} else {
		p.line(plain, "  last backup: %s, %s ago", b.Name, l.Ago(b.Taken))
	}
	if b.Error != "" {
		p.line(red, "  backups fail: %s", b.Error)
	}
}
