package planner

import (
	"time"

	"github.com/planctl/planctl/schema"
)

const timeLayout = "Mon 2006-01-02 15:04 MST"

// windowHold holds a disruptive step when the cluster is to sleep, during a freeze, and outside the cluster's windows.
func windowHold(cluster *schema.Cluster, view View) *Hold {
	if why := sleepHold(cluster, view); why != nil {
		return why
	}
	for _, freeze := range view.Fleet.Freezes {
		if !freeze.Covers(view.Now) {
			continue
		}
		why := hold(HoldFreeze, "waits until the freeze ends at %s", freeze.Until.Format(timeLayout)).ending(freeze.Until)
		if freeze.Reason != "" {
			why.Message += " (" + freeze.Reason + ")"
		}
		return why
	}
	var next time.Time
	for _, window := range cluster.Windows {
		if window.Open(view.Now) {
			return nil
		}
		if start := window.Next(view.Now); next.IsZero() || start.Before(next) {
			next = start
		}
	}
	if next.IsZero() {
		return nil
	}
	return hold(HoldWindow, "waits for the maintenance window at %s", next.Format(timeLayout)).ending(next)
}
