package metrics

import (
	"slices"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

var (
	clusterAsleep = gauge("cluster_asleep", "1 from when the cluster begins to power off for a sleep until it is up again.", "cluster")
	sleepPhase    = gauge("cluster_sleep_phase", "Always 1. The phase is stopping, asleep or waking. No series while the cluster is awake.", "cluster", "phase")
	wakeTime      = gauge("cluster_wake_timestamp_seconds", "When the cluster's sleep is to end. No series once that is due, or if no time is set.", "cluster")
)

// A SleepPhase is how far a cluster is in its sleep. It is empty for one that is awake.
type SleepPhase string

// The phases, in their order.
const (
	Stopping SleepPhase = "stopping"
	Asleep   SleepPhase = "asleep"
	// Waking begins when the cluster is due to run, even if something keeps its VMs from being started.
	Waking SleepPhase = "waking"
)

// SleepPhaseOf is empty too for a cluster that is not observed, as its last phase may be long past.
func SleepPhaseOf(c reconcile.ClusterReport) SleepPhase {
	record := c.Sighting.Record
	switch {
	case !c.Observed:
		return ""
	case c.Orphan && !c.Absent && record != nil && record.Sleep.Asleep():
		return Asleep // Without a plan, nothing wakes it.
	case !c.Asleep:
		return ""
	case c.Wakes.IsZero() && (c.Spec == nil || !c.Spec.Stopped):
		return Waking
	case slices.ContainsFunc(c.Actions, func(a planner.Action) bool { return a.Kind == planner.KindPower }):
		return Stopping
	}
	return Asleep
}

func (s *scrape) addSleep(c reconcile.ClusterReport) {
	phase := SleepPhaseOf(c)
	s.add(clusterAsleep, boolValue(phase != ""), c.Cluster)
	if phase != "" {
		s.add(sleepPhase, 1, c.Cluster, string(phase))
		s.addTime(wakeTime, c.Wakes, c.Cluster)
	}
}
