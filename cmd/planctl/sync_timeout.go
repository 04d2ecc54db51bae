package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// withTimeout ends the context with the cause context.DeadlineExceeded. A time that the user has given is firm.
func (c *syncCommand) withTimeout(current func() reconcile.Report) (context.Context, context.CancelFunc) {
	if c.Flags().Changed("timeout") {
		return context.WithTimeout(c.Context(), c.timeout.Duration)
	}
	return withPausingTimeout(c.Context(), c.timeout.Duration, func() bool { return slices.ContainsFunc(current().Clusters, installs) })
}

// withPausingTimeout counts only the seconds in which it is not paused.
func withPausingTimeout(parent context.Context, left time.Duration, paused func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		defer cancel(context.DeadlineExceeded)
		for left > 0 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			if !paused() {
				left -= time.Second
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// installs reports whether planctl follows an install of OpenShift that is on time. That outlasts the default
// timeout, and stalls without a sync, which ends bootstrap and lets the workers in. One that is overdue has failed.
func installs(c reconcile.ClusterReport) bool {
	return awaits(c, planner.KindInstall) && c.OpenShift != nil && c.OpenShift.Phase != planner.PhasePreparing && c.OpenShift.Phase != planner.PhaseFailed
}

func awaits(c reconcile.ClusterReport, kind providers.Kind) bool {
	return c.Observed && slices.ContainsFunc(c.Actions, func(a planner.Action) bool {
		return a.Verb == planner.Wait && a.Kind == kind && a.Hold == nil
	})
}

// timedOut says what becomes of the work that is left.
func (c *syncCommand) timedOut(report reconcile.Report) string {
	text := fmt.Sprintf("Stopped by --timeout after %s. The next sync continues from here.\n", c.timeout)
	for _, cluster := range report.Clusters {
		switch {
		case installs(cluster):
			text += fmt.Sprintf("The install of %s needs that sync soon: it ends bootstrap, and lets the workers in.\n", cluster.Cluster)
		case awaits(cluster, planner.KindUpgrade):
			text += fmt.Sprintf("The upgrade of %s goes on by itself.\n", cluster.Cluster)
		}
	}
	return text
}
