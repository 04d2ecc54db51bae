package reconcile

import (
	"slices"

	"github.com/planctl/planctl/reconcile/planner"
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

// SleepPhase is empty too for a cluster that is not observed, as its last phase may be long past.
func (c ClusterReport) SleepPhase() SleepPhase {
	switch {
	case !c.Observed || !c.Asleep:
		return ""
	case c.Wakes.IsZero() && !c.Orphan && (c.Spec == nil || !c.Spec.Stopped):
		return Waking
	case slices.ContainsFunc(c.Actions, func(a planner.Action) bool { return a.Kind == planner.KindPower }):
		return Stopping
	}
	return Asleep
}
