package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// A series is a metric whose value is computed at each scrape.
type series struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) series {
	return series{prometheus.NewDesc("planctl_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) series {
	return series{gauge(name, help, labels...).desc, prometheus.CounterValue}
}

var (
	nodesDesired  = gauge("nodes_desired", "Nodes that the plan, or the autoscaler, asks for.", "cluster", "set", "role")
	nodesReady    = gauge("nodes_ready", "Nodes that are ready.", "cluster", "set", "role")
	nodesByState  = gauge("nodes", "Nodes in each state.", "cluster", "state")
	nodesOutdated = gauge("nodes_outdated", "Nodes that differ from their set's machine.", "cluster")
	retainedDisk  = gauge("retained_disk_bytes", "The size of a kept disk that no node has.", "cluster", "disk")

	voters       = gauge("voters", "Members of the cluster's etcd.", "cluster")
	votersReady  = gauge("voters_ready", "Members of the cluster's etcd that are ready.", "cluster")
	quorumFormed = gauge("quorum_formed", "1 once a majority of the voters have been ready together, until a teardown.", "cluster")

	actionsPending = gauge("actions_pending", "Actions that can go ahead, are under way or wait their turn.", "cluster")
	actionsHeld    = gauge("actions_held", "Actions that are held.", "cluster")
	holds          = gauge("holds", "Actions that are held, by reason.", "cluster", "reason")

	clusterInfo      = gauge("cluster_info", "Always 1. The commit is the last at which the cluster had converged.", "cluster", "site", "commit")
	clusterObserved  = gauge("cluster_observed", "1 while the cluster's state is known.", "cluster")
	clusterConverged = gauge("cluster_converged", "1 while the cluster matches its plan.", "cluster")
	clusterFailed    = gauge("cluster_failed", "1 while the cluster has an error of its own.", "cluster")
	clusterInvalid   = gauge("cluster_invalid", "1 while the cluster is observed by its last valid plan, as the newest plans have an error.", "cluster")
	clusterOrphan    = gauge("cluster_orphan", "1 while the cluster has no plan.", "cluster")
	clusterPaused    = gauge("cluster_paused", "1 while the cluster is paused.", "cluster")

	credentialsExpiry = gauge("kubeconfig_expiry_timestamp_seconds", "When the kubeconfig's certificate or token expires, or a kubeadm cluster's first CA.", "cluster")
	certificateExpiry = gauge("certificate_expiry_timestamp_seconds", "When the certificate of a kubeadm ctlplane's API server expires.", "cluster", "node")

	backupInterval = gauge("backup_interval_seconds", "How often the plan asks for a backup.", "cluster")
	backupTaken    = gauge("backup_last_success_timestamp_seconds", "When the last good backup was taken. No series while none is known.", "cluster")
	backupFailures = counter("backup_failures_total", "Tries to take a backup or to list them that failed.", "cluster")

	passes       = counter("reconciles_total", "Passes over the cluster.", "cluster")
	failedPasses = counter("reconcile_errors_total", "Passes that ended in an error.", "cluster")
	lastSuccess  = gauge("reconcile_last_success_timestamp_seconds", "When a pass last ended without an error.", "cluster")
	writes       = counter("writes_total", "Actions carried out, by result: success or error.", "cluster", "verb", "result")

	siteUp     = gauge("site_up", "1 when the last observation of the site succeeded.", "site")
	siteLed    = gauge("site_led", "1 while this replica leads the site. Only with --coordinate.", "site")
	quotaUsed  = gauge("quota_used", "How much of a quota is in use, by the fleet or anything else.", "site", "quota")
	quotaLimit = gauge("quota_limit", "The limit of a quota. An unlimited one has no series.", "site", "quota")

	plansInfo         = gauge("plans_info", "Always 1. The commit is the one that the daemon works from.", "fleet", "commit")
	plansInvalid      = gauge("plans_invalid", "Plan files that have an error.")
	sourceEvaluating  = gauge("source_evaluation_start_timestamp_seconds", "When the daemon began to evaluate plans that are not in force yet. No series at rest.")
	sourceUp          = gauge("source_up", "1 when the last read of the repository or folder succeeded, and no evaluation has been running for over 5 s.")
	sourceLastSuccess = gauge("source_last_success_timestamp_seconds", "When the repository or folder was last read.")

	allSeries = []series{
		nodesDesired, nodesReady, nodesByState, nodesOutdated, retainedDisk, voters, votersReady, quorumFormed,
		usedCores, usedMemory, usedDisk,
		actionsPending, actionsHeld, holds,
		clusterInfo, clusterLabels(), clusterObserved, clusterConverged, clusterFailed, clusterInvalid, clusterOrphan, clusterPaused, credentialsExpiry,
		certificateExpiry, backupInterval, backupTaken, backupFailures,
		clusterAsleep, sleepPhase, wakeTime, pauseTime, nodeRequests, autoscaleMin, autoscaleMax,
		openShiftPhase, openShiftInfo, openShiftOperator, upgradeHeld,
		passes, failedPasses, lastSuccess, writes,
		siteUp, siteLed, quotaUsed, quotaLimit, plansInfo, plansInvalid, sourceUp, sourceLastSuccess, sourceEvaluating,
	}
)

// A scrape collects the values of series.
type scrape []prometheus.Metric

func (s *scrape) add(of series, value int, labels ...string) {
	// An orphan's names come from the cloud, and a label that is not UTF-8 would panic.
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "?")
	}
	*s = append(*s, prometheus.MustNewConstMetric(of.desc, of.kind, float64(value), labels...))
}

func (s *scrape) addTime(of series, at time.Time, labels ...string) {
	if !at.IsZero() {
		s.add(of, int(at.Unix()), labels...)
	}
}

func (s *scrape) addSite(site reconcile.SiteReport) {
	s.add(siteUp, boolValue(site.Err == nil && !site.Observed.IsZero()), site.Name)
	if site.Shared {
		s.add(siteLed, boolValue(site.Led), site.Name)
	}
	if site.Err != nil {
		return
	}
	for _, quota := range site.Quotas {
		s.add(quotaUsed, quota.Used, site.Name, quota.Name)
		s.add(quotaLimit, quota.Limit, site.Name, quota.Name)
	}
}

func (s *scrape) addCluster(c reconcile.ClusterReport) {
	s.add(clusterInfo, 1, c.Cluster, c.Site, c.Commit)
	s.add(clusterObserved, boolValue(c.Known()), c.Cluster)
	s.add(clusterConverged, boolValue(c.Converged()), c.Cluster)
	s.add(clusterFailed, boolValue(c.Failed()), c.Cluster)
	s.add(clusterInvalid, boolValue(c.Invalid != ""), c.Cluster)
	s.add(clusterOrphan, boolValue(c.Orphan), c.Cluster)
	s.add(clusterPaused, boolValue(c.Paused), c.Cluster)
	s.addPause(c.Plan)
	s.addTime(lastSuccess, c.LastSuccess, c.Cluster)
	s.addTime(credentialsExpiry, c.CredentialsExpire, c.Cluster)
	if c.Backup != nil {
		s.add(backupInterval, int(c.Backup.Every.Seconds()), c.Cluster)
		s.addTime(backupTaken, c.Backup.Taken, c.Cluster)
		s.add(backupFailures, c.Backup.Failures, c.Cluster)
	}
	for _, set := range c.Sets {
		s.add(nodesDesired, set.Desired, c.Cluster, set.Name, string(set.Role))
		s.addBounds(c.Cluster, set)
	}
	// What is not known gets no series: a zero would claim an outage, and an old value health.
	if c.Observed {
		s.addNodes(c.Plan)
		s.addUsage(c.Plan)
		s.addActions(c.Plan)
		s.addOpenShift(c.Plan)
		s.addSleep(c)
		s.addRequests(c.Plan)
	}
}

func (s *scrape) addNodes(plan planner.Plan) {
	for _, set := range plan.Sets {
		s.add(nodesReady, set.Ready, plan.Cluster, set.Name, string(set.Role))
	}
	states := map[planner.NodeState]int{
		planner.NodeAbsent: 0, planner.NodeBuilding: 0, planner.NodeReady: 0, planner.NodeUnready: 0,
		planner.NodeFailed: 0, planner.NodeStopped: 0, planner.NodeDeleting: 0, planner.NodeUnknown: 0,
	}
	outdated := 0
	for _, node := range plan.Nodes {
		states[node.State]++
		outdated += boolValue(node.Outdated)
		s.addTime(certificateExpiry, node.CertificateExpires, plan.Cluster, node.Name)
	}
	for state, n := range states {
		s.add(nodesByState, n, plan.Cluster, string(state))
	}
	s.add(nodesOutdated, outdated, plan.Cluster)
	sizes := map[string]int{} // Duplicates share a name.
	for _, disk := range plan.Retained {
		if !disk.InUse {
			sizes[disk.Name] += disk.SizeGiB << 30
		}
	}
	for name, size := range sizes {
		s.add(retainedDisk, size, plan.Cluster, name)
	}
	s.add(voters, plan.Quorum.Voters, plan.Cluster)
	s.add(votersReady, plan.Quorum.Ready, plan.Cluster)
	s.add(quorumFormed, boolValue(plan.Quorum.Formed && !plan.Absent), plan.Cluster)
}

func (s *scrape) addActions(plan planner.Plan) {
	held, reasons := 0, map[planner.HoldCode]int{}
	for _, action := range plan.Actions {
		if action.Held() {
			held++
			reasons[action.Hold.Code]++
		}
	}
	s.add(actionsPending, len(plan.Actions)-held, plan.Cluster)
	s.add(actionsHeld, held, plan.Cluster)
	for reason, n := range reasons {
		s.add(holds, n, plan.Cluster, string(reason))
	}
}

func (s *scrape) addCounters(cluster string, t *clusterCounters) {
	s.add(passes, t.passes, cluster)
	s.add(failedPasses, t.failedPasses, cluster)
	for o, n := range t.writes {
		s.add(writes, n, cluster, string(o.verb), o.result)
	}
}

func (s *scrape) addRevision(revision reconcile.Revision) {
	s.add(plansInfo, 1, revision.Observed().Name, revision.Commit)
	files := map[string]bool{}
	for _, problem := range revision.Fleet.Errors() {
		files[problem.File] = true
	}
	s.add(plansInvalid, len(files))
}

func boolValue(b bool) int {
	if b {
		return 1
	}
	return 0
}
