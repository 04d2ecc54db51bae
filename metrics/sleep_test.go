package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

func TestSleepSeriesFollowTheCluster(t *testing.T) {
	c, report := busy()
	cluster := &report.Clusters[0]
	expect(t, c, "edge,waking", "cluster_asleep edge 1", "cluster_sleep_phase edge,asleep 1", "cluster_wake_timestamp_seconds edge 700")
	cluster.Actions[0].Kind = planner.KindPower
	expect(t, c, "edge,asleep", "cluster_sleep_phase edge,stopping 1")
	cluster.Wakes = time.Time{}
	expect(t, c, "wake_timestamp", "cluster_asleep edge 1", "cluster_sleep_phase edge,waking 1")
	cluster.Spec.Stopped, cluster.Actions = true, nil
	expect(t, c, "wake_timestamp", "cluster_sleep_phase edge,asleep 1")
	cluster.Asleep = false
	expect(t, c, "sleep_phase", "cluster_asleep edge 0")

	cluster.Orphan, cluster.Spec, cluster.Asleep = true, nil, true
	expect(t, c, "edge,waking", "cluster_sleep_phase edge,asleep 1")
	cluster.Observed = false
	expect(t, c, "sleep", "cluster_observed edge 0")
}

func TestRequestsShow(t *testing.T) {
	c, report := busy()
	expect(t, c, "keep", "cluster_pause_timestamp_seconds edge,ann on desk,a bad image 600",
		"node_requests edge,reboot 1", "node_requests edge,replace 0", "autoscale_min_nodes edge,worker,gpu 1", "autoscale_max_nodes edge,worker,gpu 9")

	// A pause outlasts an outage of the site, or its alert would resolve.
	report.Clusters[0].Observed, report.Clusters[0].Pause.Reason = false, "a\nb\x1b"+strings.Repeat("é", 500)
	expect(t, c, "node_requests", "cluster_pause_timestamp_seconds edge,ann on desk,a b "+strings.Repeat("é", 196)+" 600")
	report.Clusters[0].Pause = nil
	expect(t, c, "pause_timestamp")
}
