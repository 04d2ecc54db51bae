package metrics_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// busy returns a collector that has every metric, and the report that it reads.
func busy() (*metrics.Collector, *reconcile.Report) {
	backup := &reconcile.BackupReport{Every: time.Hour, Taken: time.Unix(80, 0), Failures: 2}
	first := planner.NodeStatus{Name: "edge-ctlplane-0", State: planner.NodeReady, CertificateExpires: time.Unix(800, 0)}
	upgrade := planner.Action{Key: providers.Key{Kind: planner.KindUpgrade}, Hold: &planner.Hold{Code: planner.HoldApproval}}
	report := &reconcile.Report{
		Sites: []reconcile.SiteReport{{Name: "east", Observed: time.Unix(90, 0), Shared: true, Quotas: []providers.Quota{{Name: "cores", Used: 7, Limit: 8}}}},
		Clusters: []reconcile.ClusterReport{{Spec: new(schema.Cluster), Observed: true, Commit: "c1", LastSuccess: time.Unix(100, 0), Backup: backup, Plan: planner.Plan{
			CredentialsExpire: time.Unix(900, 0),
			Cluster:           "edge", Site: "east",
			Sets:   []planner.SetStatus{{Name: "gpu", Role: schema.RoleWorker, Desired: 3, Ready: 2, Autoscale: &schema.Bounds{Min: 1, Max: 9}}},
			Asleep: true, Wakes: time.Unix(700, 0),
			Pause:    &providers.Pause{By: "ann on desk", At: time.Unix(600, 0), Reason: "a bad image"},
			Requests: []providers.NodeRequest{{Op: providers.RebootNode}, {Op: providers.KeepNode}},
			Nodes:    []planner.NodeStatus{first, {State: planner.NodeReady}, {State: planner.NodeBuilding}},
			Retained: []planner.RetainedDisk{{Name: "edge-gpu-3-data", SizeGiB: 5}},
			Usage:    []planner.Usage{{Site: "east"}, planner.UnknownUsage("edge", "west")},
			OpenShift: &planner.OpenShiftStatus{
				Phase: planner.PhaseUpgrading, Version: "4.22.3", Target: "4.22.4", Detail: "free text",
				Operators: []planner.Operator{{Name: "console", Message: "free text"}, {Name: "dns", Available: true}},
			},
			Actions: []planner.Action{{}, {Hold: &planner.Hold{Code: planner.HoldTurn}}, upgrade},
		}}},
	}
	c := metrics.New(func() reconcile.Report { return *report })
	c.Pass(reconcile.Pass{Cluster: "edge"})
	c.Pass(reconcile.Pass{Cluster: "edge", Failed: true})
	c.Write(reconcile.Write{Cluster: "edge", Action: planner.Action{Verb: planner.Create}})
	c.Request("east", "compute", 429, time.Second)
	c.Fetch(time.Second, nil)
	c.CommitStatus(nil)
	broken := schema.Problem{Position: schema.Position{File: "a.cue"}}
	fleet := &schema.Fleet{Name: "acme", Problems: []schema.Problem{broken, broken, {Warning: true}}}
	c.Read(reconcile.Revision{Fleet: fleet, Commit: "c2"}, nil)
	c.Evaluating(time.Now().Add(time.Hour))
	return c, report
}

// gather returns each counter and gauge as "name label,label value", and the manual's
// row for each metric.
func gather(t *testing.T, c prometheus.Collector) (samples, rows []string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		var names []string
		for _, metric := range family.GetMetric() {
			var values []string
			names = nil
			for _, label := range metric.GetLabel() {
				names, values = append(names, label.GetName()), append(values, label.GetValue())
			}
			value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			samples = append(samples, fmt.Sprint(family.GetName(), " ", strings.Join(values, ","), " ", value))
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s | %s |",
			family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(names, ", "), family.GetHelp()))
	}
	return samples, rows
}

func expect(t *testing.T, c prometheus.Collector, absent string, present ...string) {
	t.Helper()
	samples, _ := gather(t, c)
	for _, want := range present {
		if !slices.Contains(samples, "planctl_"+want) {
			t.Errorf("no %q in\n%s", want, strings.Join(samples, "\n"))
		}
	}
	if i := slices.IndexFunc(samples, regexp.MustCompile(absent).MatchString); i >= 0 {
		t.Errorf("unexpected %q", samples[i])
	}
}

func TestValues(t *testing.T) {
	c, _ := busy()
	expect(t, c, "holds edge,turn",
		"nodes_desired edge,worker,gpu 3", "nodes_ready edge,worker,gpu 2", "nodes edge,building 1", "nodes edge,failed 0",
		"actions_pending edge 2", "actions_held edge 1", "holds edge,approval 1", "cluster_converged edge 0",
		"reconciles_total edge 2", "reconcile_errors_total edge 1", "reconcile_last_success_timestamp_seconds edge 100",
		"kubeconfig_expiry_timestamp_seconds edge 900", "certificate_expiry_timestamp_seconds edge,edge-ctlplane-0 800",
		"backup_interval_seconds edge 3600", "backup_last_success_timestamp_seconds edge 80", "backup_failures_total edge 2",
		"writes_total edge,success,create 1", "cloud_requests_total compute,east,429 1", "site_up east 1",
		"quota_used cores,east 7", "quota_limit cores,east 8", "site_led east 0", "quorum_formed edge 0",
		"cluster_info edge,c1,east 1", "plans_info c2,acme 1", "plans_invalid  1", "source_up  1", "git_fetches_total error 0")
}

func TestOpenShiftSeriesFollowTheCluster(t *testing.T) {
	c, report := busy()
	expect(t, c, "free text|edge,dns", "openshift_phase edge,upgrading 1", "openshift_phase edge,installed 0",
		"openshift_info edge,4.22.4,4.22.3 1", "openshift_operator_unavailable edge,console 1", "openshift_upgrade_held edge,approval 1")
	report.Clusters[0].Actions[2].Kind = providers.KindNode
	report.Clusters[0].OpenShift = &planner.OpenShiftStatus{Phase: planner.PhaseInstalled, Version: "4.22.4"}
	expect(t, c, `console|upgrade_held|4\.22\.3`, "openshift_phase edge,upgrading 0", "openshift_phase edge,installed 1", "openshift_info edge,,4.22.4 1")
	report.Clusters[0].OpenShift = nil
	expect(t, c, "openshift_")
}

func TestAClusterCannotFloodTheSeries(t *testing.T) {
	c, report := busy()
	status := &planner.OpenShiftStatus{Version: "4.22.0-rc.1", Target: "4 words of text"}
	for i := range 100 {
		status.Operators = append(status.Operators, planner.Operator{Name: fmt.Sprint("op", i)})
	}
	report.Clusters[0].OpenShift = status
	expect(t, c, "op64|words", "openshift_operator_unavailable edge,op63 1", "openshift_info edge,,4.22.0-rc.1 1")
}

func TestAStuckEvaluationShows(t *testing.T) {
	c, _ := busy()
	c.Evaluating(time.Unix(100, 0))
	expect(t, c, "source_up  1", "source_evaluation_start_timestamp_seconds  100")
	c.Read(reconcile.Revision{Fleet: &schema.Fleet{Name: "acme"}}, nil)
	expect(t, c, "source_evaluation", "source_up  1")
}

func TestRemovedClustersAndSitesLeaveNoSeries(t *testing.T) {
	c, report := busy()
	before := *report
	*report = reconcile.Report{}
	expect(t, c, "edge|east")
	*report = before
	expect(t, c, "writes_total", "reconciles_total edge 0")
}

func TestUnknownIsNotZero(t *testing.T) {
	c, report := busy()
	report.Clusters[0].Observed, report.Sites[0].Err = false, errors.New("no route")
	report.Clusters[0].Backup.Taken = time.Time{}
	expect(t, c, "nodes_ready|actions_|quota_|backup_last|openshift_", "nodes_desired edge,worker,gpu 3", "cluster_observed edge 0", "site_up east 0",
		"backup_interval_seconds edge 3600")
}

func TestLastGoodPlansStandThroughAnOutage(t *testing.T) {
	c, _ := busy()
	c.Read(reconcile.Revision{}, errors.New("no route"))
	expect(t, c, "source_up  1", "source_up  0", "plans_info c2,acme 1")
}

func TestUsageThatIsUnknownHasNoSeries(t *testing.T) {
	c, _ := busy()
	expect(t, c, "used_.*west", "used_cores edge,east 0")
}

func TestLint(t *testing.T) {
	c, _ := busy()
	if problems, err := testutil.CollectAndLint(c); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	c, _ := busy()
	_, rows := gather(t, c)
	descs := make(chan *prometheus.Desc, 1000)
	c.Describe(descs)
	if len(descs) != len(rows) {
		t.Fatalf("busy() shows %d of the %d metrics", len(rows), len(descs))
	}
	manual, err := os.ReadFile("../docs/how-to/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile("(?m)^\\| `planctl_.*\\|").FindAllString(string(manual), -1)
	slices.Sort(listed)
	slices.Sort(rows)
	if diff := cmp.Diff(listed, rows); diff != "" {
		t.Errorf("docs/how-to/monitoring.md (-) differs from the code (+):\n%s", diff)
	}
}
