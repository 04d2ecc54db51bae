package metrics

import "github.com/planctl/planctl/reconcile"

var (
	clusterAsleep = gauge("cluster_asleep", "1 from when the cluster begins to power off for a sleep until it is up again.", "cluster")
	sleepPhase    = gauge("cluster_sleep_phase", "Always 1. The phase is stopping, asleep or waking. No series while the cluster is awake.", "cluster", "phase")
	wakeTime      = gauge("cluster_wake_timestamp_seconds", "When the cluster's sleep is to end. No series once that is due, or if no time is set.", "cluster")
)

func (s *scrape) addSleep(c reconcile.ClusterReport) {
	phase := c.SleepPhase()
	s.add(clusterAsleep, boolValue(phase != ""), c.Cluster)
	if phase != "" {
		s.add(sleepPhase, 1, c.Cluster, string(phase))
		s.addTime(wakeTime, c.Wakes, c.Cluster)
	}
}
