package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A step is one line of a diff: an action, and the parts that come or go with its node.
type step struct {
	planner.Action
	parts []planner.Action
}

// A group is the steps that share a hold. The hold is nil for those that can run.
type group struct {
	hold  *planner.Hold
	steps []*step
	// preface comes before the hold: what to know, or to do, before an approval.
	preface string
}

// label says in a word or two why the steps of a group with a hold do not run now.
func (g group) label() string {
	if !g.steps[0].Held() {
		return "later"
	}
	return fmt.Sprintf("held (%s)", g.hold.Code)
}

type verbFormat struct {
	sign  string
	style style
}

var verbFormats = map[planner.Verb]verbFormat{
	planner.Create:  {"+", green},
	planner.Update:  {"~", yellow},
	planner.Replace: {"-/+", red},
	planner.Delete:  {"-", red},
	planner.Wait:    {".", faint},
	planner.Report:  {"!", yellow},
}

// groups sorts actions by hold, and keeps their order otherwise. Those that can run come first,
// but for another try at an install, which tells how to save the logs.
func groups(actions []planner.Action) []group {
	all := []group{{}}
	// Holds that read the same are one group, though each may have an approval of its own.
	index := map[string]int{}
	for _, s := range fold(actions) {
		i := 0
		if s.Hold != nil {
			wording := string(s.Hold.Code) + " " + s.Hold.Message
			i = index[wording]
			if i == 0 {
				i = len(all)
				index[wording] = i
				all = append(all, group{hold: s.Hold})
			}
		}
		all[i].steps = append(all[i].steps, s)
	}
	all = slices.DeleteFunc(all, func(g group) bool { return len(g.steps) == 0 })
	if i := slices.IndexFunc(all, func(g group) bool { return retriesInstall(g.steps[0].Action) }); i >= 0 {
		retry := all[i].steps[0]
		all[i].preface, retry.Reason = whyRetry(retry.Action), "another try"
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all
}

// retriesInstall reports whether an approval of the action replaces a cluster's nodes, which have no action of their own until then.
func retriesInstall(a planner.Action) bool {
	return a.Verb == planner.Report && a.Kind == planner.KindInstall && len(a.Loses) > 0
}

func whyRetry(a planner.Action) string { return fmt.Sprintf("%s: %s", a.Key, a.Reason) }

// fold puts a node's port and volumes on the node's line, where they are created, deleted or held with it.
func fold(actions []planner.Action) []*step {
	type foldKey struct {
		node     string
		destroys bool
		hold     planner.HoldCode
	}
	keyOf := func(a planner.Action) (f foldKey, ok bool) {
		f = foldKey{node: a.Node, destroys: a.Destroys()}
		if a.Hold != nil {
			f.hold = a.Hold.Code
		}
		return f, a.Node != "" && (a.Verb == planner.Create || a.Destroys())
	}
	steps := make([]*step, len(actions))
	nodes := map[foldKey]*step{}
	for i, action := range actions {
		steps[i] = &step{Action: action}
		if f, ok := keyOf(action); ok && action.Kind == providers.KindNode {
			nodes[f] = steps[i]
		}
	}
	return slices.DeleteFunc(steps, func(s *step) bool {
		f, ok := keyOf(s.Action)
		node := nodes[f]
		if !ok || node == nil || s.Kind == providers.KindNode {
			return false
		}
		node.parts = append(node.parts, s.Action)
		node.Loses = slices.Compact(slices.Sorted(slices.Values(slices.Concat(node.Loses, s.Loses))))
		node.Outage = node.Outage || s.Outage
		return true
	})
}

// why gives the step's reason, what it makes or changes, and its parts.
func (s *step) why() string {
	details := []string{s.Reason}
	add := func(detail string) {
		if !strings.Contains(s.Reason, detail) {
			details = append(details, detail)
		}
	}
	if s.Verb == planner.Create && s.Resource != nil {
		add(s.Resource.Summary)
	}
	for _, change := range s.Changes {
		add(change.String())
	}
	if vm := s.Object; vm != nil && vm.Mark.Adopted != "" && vm.Mark.Adopted != vm.Name {
		add("it is the VM " + vm.Mark.Adopted)
	}
	if len(s.parts) > 0 {
		kinds := make([]string, len(s.parts))
		for i, part := range s.parts {
			kinds[i] = string(part.Kind)
		}
		details = append(details, "with "+strings.Join(kinds, ", "))
	}
	return strings.Join(details, "; ")
}

func (s *step) impact() []string {
	var impact []string
	if s.Outage {
		impact = append(impact, "outage")
	}
	switch {
	case retriesInstall(s.Action):
		impact = append(impact, fmt.Sprintf("loses %s: %s", count(len(s.Loses), "disk"), strings.Join(s.Loses, ", ")))
	case len(s.Loses) > 0:
		impact = append(impact, "loses its disk: "+strings.Join(s.Loses, ", "))
	}
	return impact
}

// heading names a cluster and what is special about it.
func heading(c reconcile.ClusterReport) string {
	text := fmt.Sprintf("cluster %s on %s", c.Cluster, c.Site)
	switch {
	case c.Unplanned:
		text += " (no plan)"
	case c.Paused:
		text += " (paused)"
	case c.Asleep && len(c.Actions) == 0:
		text += " (asleep)"
	case c.Absent && len(c.Actions) > 0:
		text += " (teardown)"
	}
	return text
}

// notesOf returns what a reader should know of a cluster besides its actions.
func notesOf(c reconcile.ClusterReport) []string {
	var lines []string
	if !c.Observed {
		lines = append(lines, "not observed, so its state is unknown")
	}
	if c.LockedBy != "" {
		lines = append(lines, "locked by "+c.LockedBy)
	}
	if c.FoundNothing && c.Observed && !c.Wrote {
		lines = append(lines, "the teardown found nothing of it on site "+c.Site)
	}
	return slices.Concat(lines, c.Unchecked, c.Notes)
}

// retainedText formats a disk that stays without its node.
func retainedText(disk planner.RetainedDisk) string {
	stay := "until discard names it"
	if disk.InUse {
		stay = "stays when its VM goes"
	}
	if disk.Reason != "" {
		stay += " (" + disk.Reason + ")"
	}
	return fmt.Sprintf("%s, %d GiB, %s", disk.Name, disk.SizeGiB, stay)
}

func writeRetained(p *printer, disks []planner.RetainedDisk) {
	for _, disk := range disks {
		p.line(plain, "  retained: %s", retainedText(disk))
	}
}

// changed returns the clusters that a diff has something to say about.
func (r Result) changed() []reconcile.ClusterReport {
	return slices.DeleteFunc(slices.Clone(r.Report.Clusters), func(c reconcile.ClusterReport) bool {
		return len(c.Actions)+len(c.Retained)+len(notesOf(c)) == 0
	})
}

// summary is the diff in one line.
func (r Result) summary() string {
	nodes := map[planner.Verb]int{}
	var actions, held, clusters, lostToRetries int
	for _, cluster := range r.Report.Clusters {
		actions += len(cluster.Actions)
		clusters += min(len(cluster.Actions), 1)
		for _, action := range cluster.Actions {
			countNodes(nodes, action)
			if action.Held() {
				held++
			}
			if retriesInstall(action) {
				lostToRetries += len(action.Loses)
			}
		}
	}
	var text string
	switch {
	case actions > 0:
		text = fmt.Sprintf("%s %s in %s, %d held.", nodeCounts(nodes), count(actions, "action"), count(clusters, "cluster"), held)
	case r.Converged():
		return fmt.Sprintf("No changes in %s.", count(len(r.Report.Clusters), "cluster"))
	default:
		text = "No actions could be planned."
	}
	if lostToRetries > 0 {
		text += fmt.Sprintf(" Another try at an install loses %s.", count(lostToRetries, "disk"))
	}
	if n := r.unchecked(); n > 0 {
		text += fmt.Sprintf(" Unknown: %s.", count(n, "cluster"))
	}
	if n := len(r.errors()); n > 0 {
		text += fmt.Sprintf(" Incomplete: %s.", count(n, "error"))
	}
	return text
}

// unchecked counts the clusters that could not be compared with their plan in full.
func (r Result) unchecked() (n int) {
	for _, cluster := range r.Report.Clusters {
		n += min(len(cluster.Unchecked), 1)
	}
	return n
}

func countNodes(nodes map[planner.Verb]int, action planner.Action) {
	if action.Kind == providers.KindNode {
		nodes[action.Verb]++
	}
	for _, set := range action.Sets {
		nodes[planner.Create] += set.Creates
		nodes[planner.Replace] += set.Replaces
		nodes[planner.Delete] += set.Deletes
	}
}

func nodeCounts(nodes map[planner.Verb]int) string {
	return fmt.Sprintf("Nodes: %d to create, %d to update, %d to replace, %d to delete.",
		nodes[planner.Create], nodes[planner.Update], nodes[planner.Replace], nodes[planner.Delete])
}
