package capi

import (
	"slices"
	"strings"
	"testing"
)

func TestAChartThatCannotBeReadIsUnchecked(t *testing.T) {
	w := newWorld(t)
	if plan := w.plan(loadFleet(t), ""); len(plan.Unchecked) > 0 {
		t.Fatalf("a chart from a repository is unchecked: %q", plan.Unchecked)
	}
	plan := w.plan(loadFleet(t, "capi: {", `capi: {chart: path: "secret:chart", `), "")
	if !slices.ContainsFunc(plan.Unchecked, func(s string) bool { return strings.Contains(s, "--secrets-dir") }) {
		t.Errorf("unchecked: %q", plan.Unchecked)
	}
}

func TestAChartFromAnotherSourceMayReplaceTheNodes(t *testing.T) {
	const held = "update release: replaces 3 ctlplanes: the chart's source changed; replaces 12 workers: the chart's source changed [approval]"
	w := newWorld(t)
	w.revisions[0].Labels[labelSource] = sourceOf(loadFleet(t).Sites["mgmt"].CAPI.Chart)
	for chart, want := range map[string]string{
		`repository: "https://azimuth-cloud.github.io/capi-helm-charts/"`: "",
		`repository: "https://example.com/fork"`:                          held,
		`name: "oci://example.com/openstack-cluster"`:                     held,
	} {
		if got := describe(w.plan(loadFleet(t, "capi: {", "capi: {chart: "+chart+", "), "")); got != want {
			t.Errorf("%s gives %q, want %q", chart, got, want)
		}
	}
}
