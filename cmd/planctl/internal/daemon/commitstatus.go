package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/forge"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/cmd/planctl/internal/selection"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func (d *Daemon) postStatuses(ctx context.Context) {
	if d.options.Forge == nil || d.options.DryRun {
		return
	}
	d.metrics.ExpectCommitStatuses()
	poster := forge.Poster{Host: d.options.Forge, Log: d.options.Log, OnResult: d.metrics.CommitStatus}
	poster.Run(ctx, min(d.options.Interval, time.Second), func() forge.Head {
		s := d.current()
		if s.revision.Commit == "" {
			return forge.Head{}
		}
		verdict := d.selectedVerdict(s, selection.Selection{Names: d.options.Only, Selector: d.options.Selector})
		return headOf(verdict, s.revision, d.engine.Report(), d.options.Replica != nil)
	})
}

func headOf(verdict report.Verdict, revision reconcile.Revision, r reconcile.Report, replicated bool) forge.Head {
	if replicated && !postsForAll(revision.Observed(), r) && !failsHere(verdict, r) {
		return forge.Head{}
	}
	history, _ := revision.History.(gitsource.History) // A revision with a commit has one.
	head := forge.Head{Commit: verdict.Commit, History: history, Status: publicStatus(verdict, revision.Fleet, r)}
	if head.State == forge.Pending {
		unseen := func(c reconcile.ClusterReport) bool {
			return !c.UpToDate || replicated && c.Active() && !leads(r, c.Site)
		}
		head.Unsure = r.Revision != revision.Number || r.Partial || r.Failed() || slices.ContainsFunc(r.Clusters, unseen)
	}
	return head
}

// postsForAll picks one replica: the leader of the first site. Plans without a fleet or a site have no leaders.
func postsForAll(fleet *schema.Fleet, r reconcile.Report) bool {
	return fleet.Name == "" || len(fleet.Sites) == 0 || leads(r, slices.Sorted(maps.Keys(fleet.Sites))[0])
}

// failsHere reports whether the verdict rests on failed writes, which only the replica that made them sees.
func failsHere(verdict report.Verdict, r reconcile.Report) bool {
	return verdict.Outcome == report.Failed && slices.ContainsFunc(r.Clusters, func(c reconcile.ClusterReport) bool {
		return c.KeepsFailing && leads(r, c.Site)
	})
}

func leads(r reconcile.Report, site string) bool {
	return slices.ContainsFunc(r.Sites, func(s reconcile.SiteReport) bool { return s.Name == site && s.Led })
}

// publicStatus uses only fixed words, names from the plans, and what a person has said of a pause. Whoever can
// see the repository can read it, and the verdict's own reason may have a site's address, or a counter that changes
// with each pass.
func publicStatus(verdict report.Verdict, fleet *schema.Fleet, r reconcile.Report) forge.Status {
	switch verdict.Outcome {
	case report.Converged:
		return forge.Status{State: forge.Success, Description: "Converged" + publicSleep(verdict)}
	case report.Pending:
		return forge.Status{State: forge.Pending, Description: "Not converged yet"}
	}
	// An error in the plan of another daemon's cluster is not the verdict's reason.
	if problems := fleet.Errors(); len(problems) > 0 && strings.HasPrefix(verdict.Reason, problems[0].String()) {
		description := "The plans are invalid"
		if problems[0].File != "" {
			description += " at " + problems[0].Position.String()
		}
		return forge.Status{State: forge.Failure, Description: description}
	}
	// One that only waits for another is the last to be named.
	var causes, waiting []report.ClusterVerdict
	for _, c := range verdict.Clusters {
		switch {
		case c.Outcome != verdict.Outcome:
		case c.HoldCode == planner.HoldStage || c.HoldCode == planner.HoldRollout:
			waiting = append(waiting, c)
		default:
			causes = append(causes, c)
		}
	}
	description := "The daemon's --cluster or --selector does not match the plans"
	if named := slices.Concat(causes, waiting); len(named) > 0 {
		description = fmt.Sprintf("Cluster %s %s", named[0].Name, publicReason(named[0], fleet, r))
	}
	if len(causes) > 1 {
		description += ", and others need a person too"
	}
	return forge.Status{State: forge.Failure, Description: description}
}

// publicSleep says where a commit that has converged is yet to take effect.
func publicSleep(verdict report.Verdict) string {
	asleep := slices.DeleteFunc(slices.Clone(verdict.Clusters), func(c report.ClusterVerdict) bool { return !c.Asleep })
	switch len(asleep) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; cluster %s sleeps, and gets any change when it wakes", asleep[0].Name)
	}
	return fmt.Sprintf("; %d clusters sleep, and get any change when they wake", len(asleep))
}

func publicReason(c report.ClusterVerdict, fleet *schema.Fleet, r reconcile.Report) string {
	if c.HoldCode != "" {
		return fmt.Sprintf("is held (%s)", c.HoldCode)
	}
	for _, site := range r.Sites {
		if plan := fleet.Cluster(c.Name); site.Err != nil && plan != nil && slices.Contains(plan.Sites(), site.Name) {
			return "has failed: its site " + site.Name + " cannot be read"
		}
	}
	if slices.ContainsFunc(r.Clusters, func(other reconcile.ClusterReport) bool { return other.Cluster == c.Name && other.KeepsFailing }) {
		return "has failed: a write keeps failing"
	}
	return "has failed: its plan cannot be carried out"
}
