package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func waitingFor(kind providers.Kind, phase planner.OpenShiftPhase) reconcile.Report {
	return reconcile.Report{Clusters: []reconcile.ClusterReport{{Observed: true, Plan: planner.Plan{
		Cluster: "edge", OpenShift: &planner.OpenShiftStatus{Phase: phase},
		Actions: []planner.Action{{Verb: planner.Wait, Key: providers.Key{Kind: kind}}},
	}}}}
}

func TestTheDefaultTimeoutOutlastsAnInstall(t *testing.T) {
	for name, test := range map[string]struct {
		flags     []string
		firstHour reconcile.Report
		want      time.Duration
	}{
		"an install":             {nil, waitingFor(planner.KindInstall, planner.PhaseBootstrapping), 90 * time.Minute},
		"a time that is given":   {[]string{"--timeout=30m"}, waitingFor(planner.KindInstall, planner.PhaseInstalling), 30 * time.Minute},
		"one that has failed":    {nil, waitingFor(planner.KindInstall, planner.PhaseFailed), 30 * time.Minute},
		"one that has not begun": {nil, waitingFor(planner.KindInstall, planner.PhasePreparing), 30 * time.Minute},
		"someone else's":         {nil, waitingFor(providers.KindNode, planner.PhaseInstalling), 30 * time.Minute},
		"an upgrade":             {nil, waitingFor(planner.KindUpgrade, planner.PhaseUpgrading), 30 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &syncCommand{Command: new(cobra.Command)}
			c.timeout = addPeriod(c.Command, "timeout", 30*time.Minute, "")
			c.SetContext(t.Context())
			if err := c.ParseFlags(test.flags); err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			ctx, cancel := c.withTimeout(func() reconcile.Report {
				if time.Since(began) > time.Hour {
					return waitingFor(providers.KindNode, planner.PhaseInstalled)
				}
				return test.firstHour
			})
			defer cancel()
			<-ctx.Done()
			if took := time.Since(began); took != test.want || !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
				t.Errorf("%s: ended after %s by %v, want %s", name, took, context.Cause(ctx), test.want)
			}
		})
	}
}

func TestATimeoutSaysWhatGoesOnWithoutASync(t *testing.T) {
	c := &syncCommand{timeout: &period{time.Minute}}
	for want, report := range map[string]reconcile.Report{
		"": waitingFor(providers.KindNode, planner.PhaseInstalled),
		"The upgrade of edge goes on by itself.\n":                                                waitingFor(planner.KindUpgrade, planner.PhaseUpgrading),
		"The install of edge needs that sync soon: it ends bootstrap, and lets the workers in.\n": waitingFor(planner.KindInstall, planner.PhaseInstalling),
	} {
		if got := c.timedOut(report); got != "Stopped by --timeout after 1m0s. The next sync continues from here.\n"+want {
			t.Errorf("got %q, want %q at its end", got, want)
		}
	}
}
