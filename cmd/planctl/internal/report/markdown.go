package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// Markdown is the diff as a comment on a pull request: the summary first, and
// destructive steps in bold.
func (r Result) Markdown() string {
	var p printer
	p.line(plain, "**%s**", r.summary())
	writeMarkdownProblems(&p, r.DiffDocument())
	writeMarkdownUsageChanges(&p, r.usageChanges())
	r.spread().writeMarkdown(&p)
	for _, cluster := range destructiveFirst(r.changed(), func(c reconcile.ClusterReport) []planner.Action { return c.Actions }) {
		writeMarkdownActions(&p, cluster)
		for _, note := range notesOf(cluster) {
			p.blank()
			p.line(plain, "Note: %s", code(note))
		}
		if cluster.Digest != "" {
			p.blank()
			p.line(plain, "To approve: %s", code(r.approveCommand(cluster)))
			if !cluster.Orphan {
				p.line(plain, "or add to the plan: %s", code(approveLine(cluster)))
			}
		}
	}
	return fitComment(p.String())
}

// maxComment is below GitHub's limit of 65,536 characters, with room for a heading.
const maxComment = 60_000

func fitComment(text string) string {
	if len(text) <= maxComment {
		return text
	}
	kept := text[:strings.LastIndexByte(text[:maxComment], '\n')+1]
	return fmt.Sprintf("%s\n**Cut short: %s more would not fit a comment. The text output has them.**\n",
		kept, count(strings.Count(text[len(kept):], "\n"), "line"))
}

func destructive(a planner.Action) bool { return a.Destroys() || retriesInstall(a) }

// destructiveFirst puts the clusters that lose something where a reviewer looks, and a cut comes last.
func destructiveFirst[C any](clusters []C, actions func(C) []planner.Action) []C {
	var first, rest []C
	for _, cluster := range clusters {
		if slices.ContainsFunc(actions(cluster), destructive) {
			first = append(first, cluster)
		} else {
			rest = append(rest, cluster)
		}
	}
	return append(first, rest...)
}

func writeMarkdownProblems(p *printer, document Document) {
	for _, message := range document.Errors {
		p.blank()
		p.line(plain, "**Error:** %s", code(message))
	}
	for _, message := range document.Warnings {
		p.blank()
		p.line(plain, "**Warning:** %s", code(message))
	}
}

func writeMarkdownList(p *printer, label string, items []string) {
	if len(items) > 0 {
		p.blank()
	}
	for _, item := range items {
		p.line(plain, "- %s %s", label, code(item))
	}
}

func writeMarkdownActions(p *printer, cluster reconcile.ClusterReport) {
	p.blank()
	p.line(plain, "### %s", code(heading(cluster)))
	for i, g := range groups(cluster.Actions) {
		if i > 0 && g.hold == nil { // Its list would join the held one above.
			p.blank()
			p.line(plain, "**Meanwhile:**")
		}
		writeMarkdownGroup(p, g)
	}
	writeMarkdownList(p, "retained", each(cluster.Retained, retainedText))
}

func writeMarkdownGroup(p *printer, g group) {
	p.blank()
	if g.preface != "" {
		p.line(plain, "%s", code(g.preface))
		p.blank()
	}
	if g.hold != nil {
		label := g.label()
		p.line(plain, "**%s:** %s", strings.ToUpper(label[:1])+label[1:], code(g.hold.Message))
		p.blank()
	}
	for _, s := range g.steps {
		verb, impact := string(s.Verb), ""
		if destructive(s.Action) {
			verb = "**" + verb + "**"
		}
		if details := s.impact(); len(details) > 0 {
			impact = " **(" + strings.Join(details, ", ") + ")**"
		}
		p.line(plain, "- %s %s: %s%s", verb, code(fmt.Sprint(s.Key)), code(s.why()), impact)
	}
}

// code makes text a code span. Backslashes would not do: Git hosts still turn an
// escaped @name, #12 or address into a mention or a link.
func code(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
