package report

import (
	"fmt"
	"strings"

	"github.com/planctl/planctl/reconcile"
)

var conditionStyles = map[string]style{"converged": green, "absent": faint, "failed": red, "unknown": red}

// Status shows each cluster and its nodes as they are.
func (r Result) Status(colour bool) string {
	p := printer{colour: colour}
	for i, cluster := range r.Report.Clusters {
		if i > 0 {
			p.blank()
		}
		t, found := conditionStyles[condition(cluster)]
		if !found {
			t = yellow
		}
		p.line(t, "cluster %s on %s: %s", cluster.Cluster, cluster.Site, statusLine(cluster))
		writeOpenShift(&p, documentOpenShift(cluster))
		if cluster.Observed {
			status := documentStatus(cluster)
			if len(status.Nodes) > 0 {
				p.table(nodeRows(status.Nodes))
			}
			writeRequests(&p, status.Sets, documentRequests(cluster))
			writeUsage(&p, documentUsage(cluster))
		}
		for _, endpoint := range cluster.Endpoints {
			p.line(plain, "  %s %s: %s", endpoint.Kind, endpoint.Name, endpoint.Address)
		}
		writeRetained(&p, cluster.Retained)
		for _, g := range groups(cluster.Actions) {
			writePreface(&p, g.preface)
			if g.steps[0].Held() {
				p.line(yellow, "  %s: %s", g.label(), g.hold.Message)
			}
		}
		for _, note := range notesOf(cluster) {
			p.line(faint, "  note: %s", note)
		}
	}
	if len(r.Report.Clusters) == 0 && !r.Failed() {
		p.line(plain, "No clusters.")
	}
	return p.String()
}

func statusLine(c reconcile.ClusterReport) string {
	details := []string{condition(c)}
	if !c.Observed {
		return details[0]
	}
	sleep := documentSleep(c)
	if sleep != nil {
		details = append(details, sleep.String())
	}
	if ready, desired := readiness(c); desired > 0 && !sleep.off() {
		details = append(details, fmt.Sprintf("%d/%d nodes ready", ready, desired))
	}
	if c.Quorum.Voters > 0 && !sleep.off() {
		details = append(details, fmt.Sprintf("%d/%d voters ready", c.Quorum.Ready, c.Quorum.Voters))
	}
	if len(c.Actions) > 0 {
		details = append(details, count(len(c.Actions), "action"))
	}
	return strings.Join(details, ", ")
}

func readiness(c reconcile.ClusterReport) (ready, desired int) {
	for _, set := range c.Sets {
		ready += set.Ready
		desired += set.Desired
	}
	return ready, desired
}

func nodeRows(nodes []nodeDocument) [][]string {
	rows := [][]string{{"NODE", "ROLE", "STATE", "ADDRESSES", "DETAIL"}}
	for _, node := range nodes {
		state := string(node.State)
		if node.Stuck {
			state += ",stuck"
		}
		if node.Outdated {
			state += ",outdated"
		}
		name := node.Name
		if node.Adopted != "" && node.Adopted != name {
			name += " (" + node.Adopted + ")"
		}
		rows = append(rows, []string{name, string(node.Role), state, strings.Join(node.AllAddresses(), ","), node.Detail})
	}
	return rows
}
