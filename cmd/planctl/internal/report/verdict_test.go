package report_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A trial is a fleet of three converged clusters, for a case to change.
type trial struct {
	reconcile.Revision
	reconcile.Report
	report.VerdictOptions
	dev, mid, prod *reconcile.ClusterReport
}

func newTrial() *trial {
	f := new(trial)
	f.Fleet, f.Number, f.Report.Revision = &schema.Fleet{Name: "acme", Whole: true}, 2, 2
	for _, name := range []string{"dev", "mid", "prod"} {
		f.Fleet.Clusters = append(f.Fleet.Clusters, &schema.Cluster{Name: name, Site: "east"})
		f.Clusters = append(f.Clusters, reconcile.ClusterReport{Plan: planner.Plan{Cluster: name, Site: "east"}, Observed: true, UpToDate: true})
	}
	f.dev, f.mid, f.prod = &f.Clusters[0], &f.Clusters[1], &f.Clusters[2]
	return f
}

func (f *trial) breakDev() {
	f.Fleet.Clusters, f.Fleet.Whole, f.Fleet.Problems = f.Fleet.Clusters[1:], false, []schema.Problem{{Message: "a typo"}}
	f.dev.Invalid = "only observed"
}

func acts(c *reconcile.ClusterReport) {
	c.Actions = append(c.Actions, planner.Action{Verb: planner.Create, Reason: "one more"})
}

func waits(c *reconcile.ClusterReport, code planner.HoldCode, ends time.Time, behind ...string) {
	c.Actions = append(c.Actions, planner.Action{Verb: planner.Delete, Hold: &planner.Hold{Code: code, Message: string(code), Ends: ends, Behind: behind}})
}

func TestVerdicts(t *testing.T) {
	var never time.Time
	noon, prod := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), []string{"prod"}
	down := func(f *trial, long bool) {
		f.Sites, f.dev.Observed = []reconcile.SiteReport{{Name: "east", Err: errors.New("down"), KeepsFailing: long}}, false
	}
	for name, test := range map[string]struct {
		change func(f *trial)
		only   []string
		want   string
		until  time.Time
	}{
		"at rest":                      {change: func(*trial) {}, want: "converged: 3 clusters"},
		"no plans yet":                 {change: func(f *trial) { f.Fleet = nil }, want: "pending: no plans"},
		"an earlier revision's report": {change: func(f *trial) { f.Number++ }, want: "pending: the plans have been read"},
		"an earlier revision's plan": {
			change: func(f *trial) { f.mid.UpToDate = false },
			want:   "pending: cluster mid: it is being compared",
		},
		"a site yet to answer": {change: func(f *trial) { f.Partial = true }, want: "pending: not every site"},
		"a site that has just failed": {
			change: func(f *trial) { down(f, false) },
			want:   "pending: cluster dev: site east is tried again",
		},
		"a site that keeps failing": {change: func(f *trial) { down(f, true) }, want: "failed: cluster dev: site east: down"},
		"unchecked":                 {change: func(f *trial) { f.dev.Unchecked = []string{"no API"} }, want: "pending: cluster dev: not all"},
		"a write that has just failed": {
			change: func(f *trial) { f.dev.Failures = []string{"503"} },
			want:   "pending: cluster dev: it is tried",
		},
		"a write that keeps failing": {
			change: func(f *trial) { f.dev.Failures, f.dev.KeepsFailing = []string{"503"}, true },
			want:   "failed: cluster dev: 503",
		},
		"an error in the plans":      {change: func(f *trial) { f.breakDev(); acts(f.mid) }, want: "failed: a typo"},
		"an error in its own plan":   {change: (*trial).breakDev, only: []string{"dev"}, want: "failed: a typo"},
		"an error in another's plan": {change: (*trial).breakDev, only: prod, want: "converged: 1 cluster"},
		"a stage behind an error": {
			change: func(f *trial) { f.breakDev(); waits(f.prod, planner.HoldStage, never) },
			only:   prod, want: "held: cluster prod",
		},
		"a plan outside the folder": {
			change: func(f *trial) { f.breakDev(); f.Fleet.Problems = nil },
			want:   "converged: 2 clusters",
		},
		"no such cluster":              {change: func(*trial) {}, only: []string{"prdo"}, want: "failed: the daemon has no cluster"},
		"a dry run":                    {change: func(f *trial) { f.DryRun = true; acts(f.dev) }, want: "held: cluster dev: the daemon is a dry run"},
		"a dry run with nothing to do": {change: func(f *trial) { f.DryRun = true }, want: "converged"},
		"work beside a hold": {
			change: func(f *trial) { waits(f.dev, planner.HoldApproval, never); acts(f.mid) },
			want:   "pending: cluster mid: 1 action",
		},
		"a hold before all is planned": {
			change: func(f *trial) { waits(f.prod, planner.HoldBudget, never); f.dev.UpToDate = false },
			only:   prod, want: "pending",
		},
		"a window": {
			change: func(f *trial) { waits(f.dev, planner.HoldTurn, never); waits(f.dev, planner.HoldWindow, noon) },
			want:   "pending: cluster dev: window", until: noon,
		},
		"a window beside a hold": {
			change: func(f *trial) { waits(f.dev, planner.HoldWindow, noon); waits(f.mid, planner.HoldQuorum, never) },
			want:   "held: cluster mid: quorum",
		},
		"a window beside an upgrade": {
			change: func(f *trial) { waits(f.dev, planner.HoldWindow, noon); waits(f.mid, planner.HoldUpgrade, never) },
			want:   "pending",
		},
		"a stage behind work": {
			change: func(f *trial) { acts(f.dev); waits(f.prod, planner.HoldStage, never, "dev") },
			only:   prod, want: "pending: cluster prod: stage",
		},
		"a stage behind a soak": {
			change: func(f *trial) { waits(f.mid, planner.HoldSoak, noon); waits(f.prod, planner.HoldStage, never, "mid") },
			only:   prod, want: "pending", until: noon,
		},
		"a turn behind a hold and work": {
			change: func(f *trial) {
				acts(f.dev)
				waits(f.mid, planner.HoldStuck, never)
				waits(f.prod, planner.HoldRollout, never, "dev", "mid")
			},
			only: prod, want: "pending",
		},
		"two that wait for each other": {
			change: func(f *trial) {
				waits(f.mid, planner.HoldRollout, never, "prod")
				waits(f.prod, planner.HoldRollout, never, "mid")
			},
			want: "pending",
		},
		"a stage behind one behind a hold": {
			change: chain,
			only:   prod, want: "held: cluster prod: it waits for mid, which needs a person: it waits for dev",
		},
	} {
		f := newTrial()
		test.change(f)
		f.Only = test.only
		v := report.Judge(f.Revision, f.Report, f.VerdictOptions)
		if got := string(v.Outcome) + ": " + v.Reason; !strings.HasPrefix(got, test.want) || !v.Until.Equal(test.until) {
			t.Errorf("%s: got %q until %v, want %q until %v", name, got, v.Until, test.want, test.until)
		}
	}
}

func chain(f *trial) {
	waits(f.dev, planner.HoldUnhealthy, time.Time{})
	waits(f.mid, planner.HoldRollout, time.Time{}, "dev")
	waits(f.prod, planner.HoldStage, time.Time{}, "mid")
}
