// Package report formats plans, diffs, status and progress, as text, Markdown and JSON.
package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Result is a set of plans, and how the fleet differs from them.
type Result struct {
	Fleet  *schema.Fleet
	Report reconcile.Report
	// Invocation is for commands to paste.
	Invocation Invocation
}

// Failed reports whether a plan, a cluster, or a site that a cluster uses has an error.
func (r Result) Failed() bool { return len(r.errors()) > 0 }

// Converged reports whether every cluster is known to match its plan.
func (r Result) Converged() bool {
	return !r.Failed() && !slices.ContainsFunc(r.Report.Clusters, func(c reconcile.ClusterReport) bool {
		return !c.Converged()
	})
}

// ErrorFree names the clusters that were observed without an error, and reports whether any
// of them has an action that can run.
func (r Result) ErrorFree() (names []string, active bool) {
	for _, cluster := range r.Report.Clusters {
		if cluster.Observed && !cluster.Failed() {
			names = append(names, cluster.Cluster)
			active = active || cluster.Active()
		}
	}
	return names, active
}

// errors lists every error: the plans' first.
func (r Result) errors() []string {
	lines := []string{}
	for _, problem := range r.Fleet.Errors() {
		lines = append(lines, problem.String())
	}
	return append(lines, r.cloudErrors()...)
}

func (r Result) cloudErrors() []string {
	var lines []string
	for _, site := range r.Report.Sites {
		if site.Err != nil && r.uses(site.Name) {
			lines = append(lines, fmt.Sprintf("site %s: %v", site.Name, site.Err))
		}
	}
	for _, cluster := range r.Report.Clusters {
		for _, message := range slices.Concat(cluster.Errors, cluster.Failures) {
			lines = append(lines, clusterError(cluster.Cluster, message))
		}
	}
	return lines
}

func clusterError(cluster, message string) string { return "cluster " + cluster + ": " + message }

// cloudWarnings includes the failure of a site that no cluster uses: it is read only to
// find orphans and duplicates, and what depends on that says so itself.
func (r Result) cloudWarnings() []string {
	var lines []string
	for _, site := range r.Report.Sites {
		if site.Err != nil && !r.uses(site.Name) {
			lines = append(lines, fmt.Sprintf("site %s has no cluster, and was not searched for orphans: %v", site.Name, site.Err))
		}
		for _, warning := range site.Warnings {
			lines = append(lines, fmt.Sprintf("site %s: %s", site.Name, warning))
		}
	}
	for _, cluster := range r.Report.Clusters {
		for _, warning := range cluster.Warnings {
			lines = append(lines, clusterError(cluster.Cluster, warning))
		}
	}
	return lines
}

func (r Result) uses(site string) bool {
	return slices.ContainsFunc(r.Report.Clusters, func(c reconcile.ClusterReport) bool {
		plan := r.Fleet.Cluster(c.Cluster)
		return c.Site == site || plan != nil && slices.Contains(plan.Sites(), site)
	})
}

// PlanProblems lists the errors and warnings of the plans, each as "file:line: ...".
func PlanProblems(fleet *schema.Fleet) string {
	var p printer
	for _, problem := range fleet.Problems {
		p.line(plain, "%s", problem)
	}
	return p.String()
}

// CloudProblems lists the errors and warnings of the sites and clusters.
func (r Result) CloudProblems() string {
	var p printer
	for _, warning := range r.cloudWarnings() {
		p.line(plain, "warning: %s", warning)
	}
	for _, message := range r.cloudErrors() {
		p.line(plain, "error: %s", message)
	}
	return p.String()
}

// Unapproved warns of each cluster that still waits for approval, though digests were given.
func (r Result) Unapproved(digests []string) string {
	var p printer
	for _, digest := range digests {
		if _, whole := schema.DigestBody(strings.Join(strings.Fields(digest), "")); !whole && strings.TrimSpace(digest) != "" {
			p.line(plain, "warning: a digest of --approve is cut short or mistyped, and approves nothing; paste all of it, on one line")
		}
	}
	for _, c := range r.Report.Clusters {
		if len(digests) > 0 && c.Digest != "" {
			p.line(plain, "warning: cluster %s: --approve does not cover what is held now, whose digest is %s", c.Cluster, c.Digest)
		}
	}
	return p.String()
}

// Uncommitted warns if a sync from a checkout has left records that name its edits.
func (r Result) Uncommitted(revision reconcile.Revision) string {
	n := 0
	for _, c := range r.Report.Clusters {
		if c.Wrote && revision.Commit != "" && c.Origin.Checkout != "" && c.Origin.Checkout == revision.Checkout {
			n++
		}
	}
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("warning: uncommitted edits are now the last plans synced for %s. Push them, or undo them and sync again; "+
		"until then, other writers hold what would change a node there\n", count(n, "cluster"))
}

// condition is a cluster's status in one word.
func condition(c reconcile.ClusterReport) string {
	switch {
	case c.Failed():
		return "failed"
	case !c.Known() || c.Invalid != "":
		return "unknown"
	case c.Orphan:
		return "orphan"
	case c.Paused:
		return "paused"
	case c.Converged() && c.Absent:
		return "absent"
	case c.Converged():
		return "converged"
	case c.Active() || !slices.ContainsFunc(c.Actions, planner.Action.Held):
		return "pending"
	}
	return "held"
}
