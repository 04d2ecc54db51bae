package metrics_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestEachLabelHasOneNameInAllClusters(t *testing.T) {
	with := func(name string, spec *schema.Cluster) reconcile.ClusterReport {
		return reconcile.ClusterReport{Plan: planner.Plan{Cluster: name}, Spec: spec}
	}
	c := metrics.New(func() reconcile.Report {
		return reconcile.Report{Clusters: []reconcile.ClusterReport{
			with("a", &schema.Cluster{Stage: "dev", Labels: map[string]string{"x-y": "dash", "x_y": "plain", "x_y_2": "two", "cluster": "own"}}),
			with("b", &schema.Cluster{Stage: "prod", Labels: map[string]string{"x.y": "dot", "example.com/team": "web"}}),
			with("c", &schema.Cluster{}),
			with("orphan", nil),
		}}
	})
	const want = `
# HELP planctl_cluster_labels Always 1. The cluster's stage, and each of its labels as label_KEY.
# TYPE planctl_cluster_labels gauge
planctl_cluster_labels{cluster="c",stage=""} 1
planctl_cluster_labels{cluster="b",label_example_com_team="web",label_x_y_4="dot",stage="prod"} 1
planctl_cluster_labels{cluster="a",label_cluster="own",label_x_y="plain",label_x_y_2="two",label_x_y_3="dash",stage="dev"} 1
`
	if err := testutil.CollectAndCompare(c, strings.NewReader(want), "planctl_cluster_labels"); err != nil {
		t.Error(err)
	}
}
