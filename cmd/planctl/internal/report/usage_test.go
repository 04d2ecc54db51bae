package report

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestWordsForAChangeOfUsage(t *testing.T) {
	for want, change := range map[string]totalChange{
		"192 -> 256 GiB (+64)":     {new(192 << 10), new(256 << 10), new(64 << 10)},
		"1 -> 0.999 GiB (-0.001)":  {new(1024), new(1023), new(-1)},
		"unchanged":                {Change: new(0)},
		"-0.5 GiB (total unknown)": {Change: new(-512)},
		"unknown -> 0 GiB":         {After: new(0)},
		"unknown":                  {},
	} {
		if got := mibInGiB.change(change); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAClusterThatIsNotObservedChangesNoSite(t *testing.T) {
	growing := planner.UnknownUsage("edge", "east")
	growing.Now = planner.Totals{}
	plan := planner.Plan{Cluster: "edge", Site: "east", Usage: []planner.Usage{growing}}
	for _, observed := range []bool{true, false} {
		diff := result(reconcile.ClusterReport{Plan: plan, Observed: observed}).Diff(false)
		if strings.Contains(diff, "site east: cores 0 -> unknown") != observed {
			t.Errorf("with observed %t, the diff is:\n%s", observed, diff)
		}
	}
}
