package report

import (
	"fmt"
	"strings"
)

// Markdown is the diff as a comment on a pull request: the summary first, and
// destructive steps in bold.
func (r Result) Markdown() string {
	var p page
	p.line(plain, "**%s**", r.summary())
	for _, message := range r.errors() {
		p.blank()
		p.line(plain, "**Error:** %s", code(message))
	}
	for _, cluster := range r.changed() {
		p.blank()
		p.line(plain, "### %s", code(heading(cluster)))
		for _, g := range groups(cluster.Actions) {
			writeMarkdownGroup(&p, g)
		}
		for _, remark := range remarks(cluster) {
			p.blank()
			p.line(plain, "Note: %s", code(remark))
		}
		if cluster.Digest != "" {
			p.blank()
			p.line(plain, "To approve: %s", code(r.approveCommand(cluster)))
			if !cluster.Orphan {
				p.line(plain, "or add to the plan: %s", code(approveLine(cluster)))
			}
		}
	}
	return p.String()
}

func writeMarkdownGroup(p *page, g group) {
	p.blank()
	if g.hold != nil {
		label := g.label()
		p.line(plain, "**%s:** %s", strings.ToUpper(label[:1])+label[1:], code(g.hold.Message))
		p.blank()
	}
	for _, s := range g.steps {
		verb, impact := string(s.Verb), ""
		if s.Destroys() {
			verb = "**" + verb + "**"
		}
		if facts := s.impact(); len(facts) > 0 {
			impact = " **(" + strings.Join(facts, ", ") + ")**"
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
