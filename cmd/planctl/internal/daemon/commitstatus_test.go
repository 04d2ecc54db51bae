package daemon

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestWhatACommitShouldShow(t *testing.T) {
	const private = "dial tcp 10.1.2.3:5000, try 7"
	hold := func(c *reconcile.ClusterReport, code planner.HoldCode) {
		c.Actions = []planner.Action{{Hold: &planner.Hold{Code: code, Message: private}}}
	}
	active := func(r *reconcile.Report) { r.Clusters[1].Actions = []planner.Action{{Reason: private}} }
	failing := func(r *reconcile.Report) {
		active(r)
		r.Clusters[1].Failures, r.Clusters[1].KeepsFailing = []string{private}, true
	}
	for name, c := range map[string]struct {
		// led is the site that a replica leads.
		led    string
		change func(*reconcile.Report)
		want   string
	}{
		"converged": {"", func(*reconcile.Report) {}, "success Converged false"},
		"at work":   {"", active, "pending Not converged yet false"},
		"soak":      {"", func(r *reconcile.Report) { hold(&r.Clusters[1], planner.HoldSoak) }, "pending Not converged yet false"},
		"restarted": {"", func(r *reconcile.Report) { *r = reconcile.Report{} }, "pending Not converged yet true"},
		"site tried again": {"", func(r *reconcile.Report) { r.Sites[1].Err = errors.New(private) },
			"pending Not converged yet true"},
		"site down": {"", func(r *reconcile.Report) { r.Sites[1].Err, r.Sites[1].KeepsFailing = errors.New(private), true },
			"failure Cluster shop has failed: its site west cannot be read false"},
		"error": {"", func(r *reconcile.Report) { r.Clusters[1].Errors = []string{private} },
			"failure Cluster shop has failed: its plan cannot be carried out false"},
		"two holds": {"", func(r *reconcile.Report) {
			hold(&r.Clusters[0], planner.HoldApproval)
			hold(&r.Clusters[1], planner.HoldBudget)
		}, "failure Cluster edge is held (approval), and others need a person too false"},
		"asleep": {"", func(r *reconcile.Report) { r.Clusters[1].Asleep, r.Clusters[1].Wakes = true, time.Unix(1, 0) },
			"success Converged; cluster shop sleeps, and gets any change when it wakes false"},
		"paused": {"", func(r *reconcile.Report) {
			hold(&r.Clusters[1], planner.HoldPaused)
			r.Clusters[1].Pause = &providers.Pause{By: "ann on desk.internal", Reason: "a bad\nimage"}
		}, "failure Cluster shop is held (paused) false"},
		"first replica":                {"east", func(*reconcile.Report) {}, "success Converged false"},
		"first replica, other at work": {"east", active, "pending Not converged yet true"},
		"other replica":                {"west", func(*reconcile.Report) {}, "  false"},
		"other replica, failing":       {"west", failing, "failure Cluster shop has failed: a write keeps failing false"},
	} {
		fleet := &schema.Fleet{Name: "acme", Whole: true, Sites: map[string]*schema.Site{}}
		r := reconcile.Report{Revision: 1}
		for _, names := range [][2]string{{"edge", "east"}, {"shop", "west"}} {
			cluster, site := names[0], names[1]
			fleet.Sites[site], fleet.Clusters = &schema.Site{Name: site}, append(fleet.Clusters, &schema.Cluster{Name: cluster, Site: site})
			r.Sites = append(r.Sites, reconcile.SiteReport{Name: site, Led: site == c.led})
			r.Clusters = append(r.Clusters, reconcile.ClusterReport{Plan: planner.Plan{Cluster: cluster, Site: site}, Observed: true, UpToDate: true})
		}
		c.change(&r)
		revision := reconcile.Revision{Fleet: fleet, Number: 1, Commit: "a"}
		head := headOf(report.Judge(revision, r, report.VerdictOptions{}), revision, r, c.led != "")
		if got := fmt.Sprint(head.State, " ", head.Description, " ", head.Unsure); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
