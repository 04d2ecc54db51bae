package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Spread is what a diff says of its clusters together: the order in which a change reaches them, and how to approve it at once.
type Spread struct {
	// Order has the stages that have a disruptive change to take, or anything to approve. A fleet without stages has one without a name.
	Order []StageSpread `json:"order,omitempty"`
	// Approve is for several clusters.
	Approve *SharedApproval `json:"approve,omitempty"`
}

// A StageSpread is one stage's part in a change.
type StageSpread struct {
	Stage              string   `json:"stage,omitempty"`
	SoakSeconds        int      `json:"soakSeconds,omitempty"`
	NeedsApproval      bool     `json:"needsApproval,omitempty"`
	ConcurrentRollouts int      `json:"concurrentRollouts"`
	Clusters           []string `json:"clusters"`
	// Waits says what the earlier stages lack.
	Waits    string          `json:"waits,omitempty"`
	Approve  *SharedApproval `json:"approve,omitempty"`
	SkipSoak *SharedApproval `json:"skipSoak,omitempty"`
}

// A SharedApproval is one digest for some clusters. Its Line in the plans, or its Command, gives it.
type SharedApproval struct {
	Digest   string   `json:"digest"`
	Clusters []string `json:"clusters"`
	Line     string   `json:"line"`
	Command  string   `json:"command,omitempty"`
	// Except names the clusters that need their own digest, as for a teardown.
	Except []string `json:"except,omitempty"`
}

func (r Result) spread() (spread Spread) {
	stages := r.Fleet.Stages
	if len(stages) == 0 {
		stages = []schema.Stage{{ConcurrentRollouts: r.Fleet.ConcurrentRollouts}}
	}
	byStage := map[string][]planner.Plan{}
	var all []planner.Plan
	for _, c := range r.Report.Clusters {
		if !c.Observed || !c.Disrupts && c.Digest == "" {
			continue
		}
		all = append(all, c.Plan)
		if plan := r.Fleet.Cluster(c.Cluster); plan != nil && (c.Disrupts || plan.Stage != "" && c.Shareable) {
			byStage[plan.Stage] = append(byStage[plan.Stage], c.Plan)
		}
	}
	for _, stage := range stages {
		if plans := byStage[stage.Name]; len(plans) > 1 || len(plans) == 1 && stage.Name != "" {
			spread.Order = append(spread.Order, r.stageSpread(stage, plans))
		}
	}
	if shared := r.shared(planner.SharedDigest(all)); shared != nil && len(shared.Clusters) > 1 {
		shared.Except = unshared(all, shared.Clusters, func(p planner.Plan) bool { return p.Digest != "" })
		spread.Approve = shared
	}
	return spread
}

func (r Result) stageSpread(stage schema.Stage, plans []planner.Plan) StageSpread {
	part := StageSpread{
		Stage: stage.Name, SoakSeconds: int(stage.Soak.Seconds()), NeedsApproval: stage.Approval, ConcurrentRollouts: stage.ConcurrentRollouts,
		Clusters: each(plans, func(p planner.Plan) string { return p.Cluster }),
	}
	if stage.Name == "" {
		return part
	}
	if i := slices.IndexFunc(plans, func(p planner.Plan) bool { return p.Gate != nil }); i >= 0 {
		part.Waits = plans[i].Gate.Message
	}
	part.Approve, part.SkipSoak = r.shared(planner.SharedDigest(plans)), r.shared(planner.SkipSoak(plans))
	return part
}

func (r Result) shared(digest string, clusters []string) *SharedApproval {
	if digest == "" {
		return nil
	}
	// A sync must not do more than this diff has shown.
	var only []string
	if len(r.Report.Clusters) < len(r.Fleet.Clusters) && !slices.ContainsFunc(r.Report.Clusters, func(c reconcile.ClusterReport) bool { return c.Fleetwide }) {
		only = clusters
	}
	return &SharedApproval{Digest: digest, Clusters: clusters, Line: fleetApproveLine(digest), Command: r.syncCommand(only, digest)}
}

// unshared names the clusters that wait for an approval, and that a digest does not cover.
func unshared(plans []planner.Plan, covered []string, waits func(planner.Plan) bool) (names []string) {
	for _, plan := range plans {
		if waits(plan) && !slices.Contains(covered, plan.Cluster) {
			names = append(names, plan.Cluster)
		}
	}
	return names
}

// Title names the stage and its rules.
func (s StageSpread) Title() string {
	rules := []string{cmp.Or(s.Stage, "by name")}
	if s.SoakSeconds > 0 {
		rules = append(rules, "after a soak of "+schema.Span(time.Duration(s.SoakSeconds)*time.Second))
	}
	if s.NeedsApproval {
		rules = append(rules, "with approval")
	}
	if len(s.Clusters) > 1 {
		rules = append(rules, fmt.Sprintf("%d at a time", s.ConcurrentRollouts))
	}
	return strings.Join(rules, ", ")
}

// Scope says which clusters the digest is for.
func (a SharedApproval) Scope() string {
	switch {
	case len(a.Except) > 0:
		return fmt.Sprintf("%s, but not %s", count(len(a.Clusters), "cluster"), strings.Join(a.Except, ", "))
	case len(a.Clusters) == 1:
		return "this change"
	}
	return "all " + count(len(a.Clusters), "cluster")
}

// A spreadLine is one line of a Spread in any format. The label is planctl's own text.
type spreadLine struct {
	depth       int
	label, text string
	style       style
}

func (s Spread) lines() (lines []spreadLine) {
	add := func(depth int, t style, label, text string) { lines = append(lines, spreadLine{depth, label, text, t}) }
	offer := func(depth int, label string, a *SharedApproval) {
		if a == nil {
			return
		}
		if a.Command == "" {
			add(depth, bold, label+", add to the plans:", a.Line)
			return
		}
		add(depth, bold, label+":", a.Command)
		add(depth, bold, "or add to the plans:", a.Line)
	}
	if len(s.Order) > 0 {
		add(0, bold, "order of the change:", "")
	}
	all := s.Approve
	for _, stage := range s.Order {
		add(1, plain, "", stage.Title()+": "+strings.Join(stage.Clusters, ", "))
		if stage.Waits != "" {
			add(2, yellow, "", stage.Waits)
		}
		label := "to approve this stage"
		if all != nil && stage.Approve != nil && stage.Approve.Digest == all.Digest {
			label, all = "to approve "+all.Scope(), nil
		}
		offer(2, label, stage.Approve)
		offer(2, "to skip the soak", stage.SkipSoak)
	}
	if all != nil {
		offer(0, "to approve "+all.Scope(), all)
	}
	return lines
}

func (s Spread) write(p *printer) {
	for _, line := range s.lines() {
		p.line(line.style, "%s%s", strings.Repeat("  ", line.depth), strings.TrimSpace(line.label+" "+line.text))
	}
}

// writeParagraph is write with a blank line after any text.
func (s Spread) writeParagraph(p *printer) {
	if s.write(p); !s.empty() {
		p.blank()
	}
}

func (s Spread) empty() bool { return len(s.Order) == 0 && s.Approve == nil }

func (s Spread) writeMarkdown(p *printer) {
	for i, line := range s.lines() {
		if i == 0 {
			p.blank()
		}
		if line.text != "" {
			line.text = code(line.text)
		}
		p.line(plain, "%s- %s", strings.Repeat("  ", line.depth), strings.TrimSpace(line.label+" "+line.text))
	}
}
