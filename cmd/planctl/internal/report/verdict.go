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

// An Outcome is how far a daemon has come with a revision. None is final: a hold may be lifted, and a cluster may drift.
type Outcome string

// The outcomes.
const (
	// Pending goes on without a person.
	Pending   Outcome = "pending"
	Converged Outcome = "converged"
	// Held needs a person.
	Held   Outcome = "held"
	Failed Outcome = "failed"
)

// Valid reports whether it is one of the outcomes.
func (o Outcome) Valid() bool { return slices.Contains([]Outcome{Pending, Converged, Held, Failed}, o) }

// A Verdict says whether a revision has landed.
type Verdict struct {
	// Commit is empty for plans outside Git, and before any have been read.
	Commit  string  `json:"commit,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Reason is one line. It names the cluster that decides, if one does.
	Reason string `json:"reason"`
	// Until is set if nothing is due before then, as only windows, freezes and soaks are left.
	Until    time.Time        `json:"until,omitzero"`
	Clusters []ClusterVerdict `json:"clusters"`
}

// A ClusterVerdict is one cluster's part in a Verdict.
type ClusterVerdict struct {
	Name     string           `json:"name"`
	Outcome  Outcome          `json:"outcome"`
	Reason   string           `json:"reason,omitempty"`
	HoldCode planner.HoldCode `json:"holdCode,omitempty"`
	// Idle is true for a pending cluster on which the daemon is not working, as in a soak.
	Idle bool `json:"idle,omitempty"`
	// Until is set if nothing is due for an idle cluster before then.
	Until time.Time `json:"until,omitzero"`
	// Asleep is true for a cluster that has converged by being off. What else its plan changes waits until it wakes.
	Asleep bool `json:"asleep,omitempty"`
}

func (c ClusterVerdict) working() bool { return c.Outcome == Pending && !c.Idle }

// VerdictOptions are what Judge needs to know beyond the plans and the report.
type VerdictOptions struct {
	// Only names the clusters that count. Nil means all, and then so does any error in the plans.
	Only   []string
	DryRun bool
}

// Judge gives the verdict on a revision. The report may be of an earlier one, and then proves nothing.
func Judge(revision reconcile.Revision, report reconcile.Report, options VerdictOptions) Verdict {
	verdict := Verdict{Commit: revision.Commit, Outcome: Pending, Clusters: []ClusterVerdict{}}
	fleet := revision.Fleet
	if fleet == nil {
		verdict.Reason = "no plans have been read yet"
		return verdict
	}
	j := judge{fleet: fleet, report: report, VerdictOptions: options}
	j.partial = report.Partial || slices.ContainsFunc(report.Clusters, func(c reconcile.ClusterReport) bool { return c.Observed && !c.UpToDate })
	planned := report.Revision == revision.Number
	if planned {
		verdict.Clusters = j.clusters()
	}
	switch fault := j.fault(); {
	case fault != "":
		verdict.Outcome, verdict.Reason = Failed, fault
	case !planned:
		verdict.Reason = "the plans have been read, and are being compared with the sites"
	default:
		verdict.Outcome, verdict.Reason = j.sumUp(verdict.Clusters)
		verdict.Until = earliest(each(verdict.open(), func(c ClusterVerdict) time.Time { return c.Until }))
	}
	return verdict
}

type judge struct {
	VerdictOptions
	fleet  *schema.Fleet
	report reconcile.Report
	// partial is true while some cluster has yet to be planned for the revision.
	partial bool
}

// fault returns the error in the plans that keeps them from ever converging, if there is one.
func (j judge) fault() string {
	problems := j.fleet.Errors()
	invalid := func(name string) bool { return j.fleet.Cluster(name) == nil }
	switch {
	case len(problems) == 0 || j.Only != nil && !slices.ContainsFunc(j.Only, invalid):
		return ""
	case len(problems) == 1:
		return problems[0].String()
	}
	return fmt.Sprintf("%s (and %s)", problems[0], count(len(problems)-1, "more error"))
}

func (j judge) clusters() []ClusterVerdict {
	all := queue{}
	for _, c := range j.report.Clusters {
		all[c.Cluster] = &queued{ClusterVerdict: j.cluster(c), actions: c.Actions}
	}
	verdicts := []ClusterVerdict{}
	for _, c := range j.report.Clusters {
		// The plan of such a cluster has left the part of the repository that is read.
		outside := !j.fleet.Whole && len(j.fleet.Errors()) == 0 && j.fleet.Cluster(c.Cluster) == nil
		if !outside && (j.Only == nil || slices.Contains(j.Only, c.Cluster)) {
			verdicts = append(verdicts, all.follow(c.Cluster))
		}
	}
	return verdicts
}

// cluster judges one cluster by itself.
func (j judge) cluster(c reconcile.ClusterReport) ClusterVerdict {
	is := func(outcome Outcome, reason string) ClusterVerdict {
		return ClusterVerdict{Name: c.Cluster, Outcome: outcome, Reason: reason}
	}
	site := j.failingSite(c)
	switch {
	case j.fleet.Cluster(c.Cluster) == nil && len(j.fleet.Errors()) > 0:
		return is(Failed, "it has no valid plan")
	case site != nil && site.KeepsFailing:
		return is(Failed, fmt.Sprintf("site %s: %v", site.Name, site.Err))
	case site != nil:
		return is(Pending, fmt.Sprintf("site %s is tried again: %v", site.Name, site.Err))
	case !c.UpToDate:
		return is(Pending, "it is being compared with its plan")
	case len(c.Errors) > 0 && (!c.Active() || j.DryRun):
		return is(Failed, c.Errors[0])
	case c.KeepsFailing:
		return is(Failed, c.Failures[0])
	case len(c.Failures) > 0:
		return is(Pending, "it is tried again: "+c.Failures[0])
	case c.Converged():
		return convergedVerdict(c)
	case c.Active() && j.DryRun:
		return is(Held, "the daemon is a dry run, and leaves "+count(len(c.Actions), "action"))
	case c.Active() && c.LockedBy != "":
		return is(Pending, "it is locked by "+c.LockedBy)
	case c.Active():
		next := c.Actions[slices.IndexFunc(c.Actions, func(a planner.Action) bool { return a.Hold == nil })]
		return is(Pending, fmt.Sprintf("%s left; %s %s: %s", count(len(c.Actions), "action"), next.Verb, next.Key, next.Reason))
	case j.partial:
		// What is held may depend on the clusters that are yet to come.
		return is(Pending, "it waits until the other clusters have been planned")
	}
	return j.idle(c)
}

// convergedVerdict has a reason only where the word alone would promise too much.
func convergedVerdict(c reconcile.ClusterReport) ClusterVerdict {
	var caveats []string
	sleep := documentSleep(c)
	if sleep != nil {
		caveats = append(caveats, fmt.Sprintf("it is %s, and any change waits for that", sleep))
	}
	if c.Pause != nil {
		caveats = append(caveats, "it was "+c.Pause.String())
	}
	return ClusterVerdict{Name: c.Cluster, Outcome: Converged, Reason: strings.Join(caveats, "; "), Asleep: sleep != nil}
}

// idle judges a cluster that has not converged, and has nothing that can run.
func (j judge) idle(c reconcile.ClusterReport) ClusterVerdict {
	verdict := ClusterVerdict{Name: c.Cluster, Outcome: Pending, Idle: true}
	if len(c.Actions) == 0 {
		verdict.Reason = "not all of it can be checked: " + strings.Join(c.Unchecked, "; ")
		return verdict
	}
	action := decidingAction(c)
	verdict.Reason, verdict.HoldCode = action.Hold.Message, action.Hold.Code
	if c.Pause != nil && verdict.HoldCode != planner.HoldPaused {
		verdict.Reason += "; also, it was " + c.Pause.String()
	}
	// No stage opens while the plans have an error.
	if action.NeedsPerson() || j.DryRun || verdict.HoldCode == planner.HoldStage && len(j.fleet.Errors()) > 0 {
		verdict.Outcome, verdict.Idle = Held, false
	}
	return verdict
}

// decidingAction returns the first of those whose hold is the hardest to end.
func decidingAction(c reconcile.ClusterReport) planner.Action {
	held := cmp.Or(slices.IndexFunc(c.Actions, planner.Action.NeedsPerson)+1, slices.IndexFunc(c.Actions, planner.Action.Held)+1, 1)
	return c.Actions[held-1]
}

func (j judge) failingSite(c reconcile.ClusterReport) *reconcile.SiteReport {
	sites := []string{c.Site}
	if plan := j.fleet.Cluster(c.Cluster); plan != nil {
		sites = plan.Sites()
	}
	for i, site := range j.report.Sites {
		if site.Err != nil && slices.Contains(sites, site.Name) {
			return &j.report.Sites[i]
		}
	}
	return nil
}

// sumUp is pending while the daemon works on any cluster, as a sync goes on then too.
func (j judge) sumUp(clusters []ClusterVerdict) (Outcome, string) {
	rank := func(c ClusterVerdict) int {
		if c.working() {
			return 0
		}
		// One that is held by another comes after that.
		rank := 2 * (1 + slices.Index([]Outcome{Failed, Held, Pending}, c.Outcome))
		if c.HoldCode == planner.HoldStage || c.HoldCode == planner.HoldRollout {
			rank++
		}
		return rank
	}
	open := Verdict{Clusters: clusters}.open()
	unknown := slices.IndexFunc(j.Only, func(name string) bool {
		return !slices.ContainsFunc(clusters, func(c ClusterVerdict) bool { return c.Name == name })
	})
	switch {
	case unknown >= 0 && !j.report.Partial:
		return Failed, fmt.Sprintf("the daemon has no cluster named %q; planctl status --server lists those that it has", j.Only[unknown])
	case len(open) > 0:
		first := slices.MinFunc(open, func(a, b ClusterVerdict) int { return rank(a) - rank(b) })
		return first.Outcome, clusterError(first.Name, first.Reason)
	case j.report.Partial && (j.Only == nil || unknown >= 0):
		return Pending, "not every site has answered yet"
	}
	reason := count(len(clusters), "cluster") + " converged"
	noted := Verdict{Clusters: clusters}.noted()
	if len(noted) > 0 {
		reason += "; " + clusterError(noted[0].Name, noted[0].Reason)
	}
	if len(noted) > 1 {
		reason += fmt.Sprintf(" (and %d more asleep or paused)", len(noted)-1)
	}
	return Converged, reason
}
