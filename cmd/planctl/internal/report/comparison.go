package report

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/cmd/planctl/internal/preview"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Comparison is the result of diff --base.
type Comparison struct {
	preview.Comparison
	// Fleet is the head, and Base the commit that it is compared with.
	Fleet *schema.Fleet
	Base  string
}

// result formats the forecast as if it were a live diff.
func (c Comparison) result() Result {
	return Result{Fleet: c.Fleet, Report: reconcile.Report{Clusters: each(c.Clusters, forecast)}}
}

func forecast(c preview.Cluster) reconcile.ClusterReport {
	return reconcile.ClusterReport{Plan: c.Plan, Observed: true}
}

// spread has the one digest that needs no site in place of those that do.
func (c Comparison) spread() Spread {
	spread := c.result().spread()
	plans := each(c.Clusters, func(cluster preview.Cluster) planner.Plan { return cluster.Plan })
	if digest, clusters := planner.PlanDigest(plans); digest != "" && !c.Failed() {
		except := unshared(plans, clusters, func(p planner.Plan) bool { return slices.Contains(c.Approvable, p.Cluster) })
		spread.Approve = &SharedApproval{Digest: digest, Clusters: clusters, Line: fleetApproveLine(digest), Except: except}
	}
	return spread
}

// Failed reports whether the head has an error.
func (c Comparison) Failed() bool { return c.result().Failed() }

func (c Comparison) summary() string {
	nodes, unknown := map[planner.Verb]int{}, 0
	for _, cluster := range c.Clusters {
		unknown += len(cluster.Unknown)
		for _, action := range cluster.Actions {
			countNodes(nodes, action)
		}
	}
	if c.Empty() && !c.Failed() {
		return fmt.Sprintf("No changes against %.12s.", c.Base)
	}
	text := fmt.Sprintf("Against %.12s: %s changed. %s %s, %s.", c.Base, count(len(c.Clusters), "cluster"),
		nodeCounts(nodes), count(unknown, "unknown"), count(len(c.Warnings), "warning"))
	if n := len(c.result().errors()); n > 0 {
		text += fmt.Sprintf(" Incomplete: %s.", count(n, "error"))
	}
	return text
}

const offlineCaveat = "This is offline, and takes the sites to match the base. It cannot see drift, quota, images, " +
	"resources other than nodes, or a secret that changes outside Git."

// Diff shows what differs, and one line that sums it up.
func (c Comparison) Diff(colour bool) string {
	p := printer{colour: colour}
	for _, change := range c.Changes {
		p.line(plain, "plan: %s", change)
	}
	for _, warning := range c.Warnings {
		p.line(yellow, "warning: %s", warning)
	}
	if p.Len() > 0 {
		p.blank()
	}
	for _, cluster := range c.Clusters {
		p.line(bold, "%s", heading(forecast(cluster)))
		for _, change := range cluster.Changes {
			p.line(faint, "  plan: %s", change)
		}
		writeGroups(&p, forecast(cluster))
		writeRetained(&p, cluster.Retained)
		for _, unknown := range cluster.Unknown {
			p.line(yellow, "  ? unknown: %s", unknown)
		}
		p.blank()
	}
	c.spread().writeParagraph(&p)
	writeUsageChanges(&p, usageChanges(c.Usage))
	p.line(bold, "%s", c.summary())
	p.line(faint, "%s", offlineCaveat)
	return p.String()
}

// Markdown is Diff as a comment on a pull request.
func (c Comparison) Markdown() string {
	var p printer
	p.line(plain, "**%s**", c.summary())
	p.blank()
	p.line(plain, "_%s_", offlineCaveat)
	writeMarkdownProblems(&p, c.Document().Document)
	writeMarkdownUsageChanges(&p, usageChanges(c.Usage))
	c.spread().writeMarkdown(&p)
	writeMarkdownList(&p, "plan:", c.Changes)
	for _, cluster := range destructiveFirst(c.Clusters, func(c preview.Cluster) []planner.Action { return c.Actions }) {
		writeMarkdownActions(&p, forecast(cluster))
		writeMarkdownList(&p, "**unknown:**", cluster.Unknown)
		writeMarkdownList(&p, "plan:", cluster.Changes)
	}
	return fitComment(p.String())
}

// A ComparisonDocument is the JSON of diff --base: that of diff, and more.
type ComparisonDocument struct {
	Document
	Base     string             `json:"base"`
	Changes  []string           `json:"changes"`
	Clusters []comparedDocument `json:"clusters"`
}

type comparedDocument struct {
	clusterDocument
	Changes []string `json:"changes"`
	Unknown []string `json:"unknown"`
}

// Document holds the clusters that differ.
func (c Comparison) Document() ComparisonDocument {
	document := ComparisonDocument{Document: c.result().DiffDocument(), Base: c.Base, Changes: orEmpty(c.Changes)}
	document.Spread = c.spread()
	document.Warnings = orEmpty(slices.Concat(c.Warnings, document.Warnings))
	document.Usage = usageChanges(c.Usage)
	document.Clusters = each(c.Clusters, func(cluster preview.Cluster) comparedDocument {
		compared := comparedDocument{documentCluster(forecast(cluster)), orEmpty(cluster.Changes), orEmpty(cluster.Unknown)}
		compared.Condition = "unknown" // It was not observed.
		return compared
	})
	return document
}
