package capi

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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
		if got := words(w.plan(loadFleet(t, "capi: {", "capi: {chart: "+chart+", "), "")); got != want {
			t.Errorf("%s gives %q, want %q", chart, got, want)
		}
	}
}

func TestSignsThatAClusterRunsAlready(t *testing.T) {
	w := newWorld(t)
	inv := w.inventory(loadFleet(t))
	if fleets, places := inv.namesakes(w.listing), inv.elsewhere(w.listing); len(fleets)+len(places) > 0 {
		t.Fatalf("a cluster is its own twin: %v, %v", fleets, places)
	}
	inv.management = "another"
	if sign := inv.elsewhere(w.listing)["edge"]; !strings.Contains(sign, "credential c1") {
		t.Errorf("another management cluster gives %q", sign)
	}
	inv.fleet = "renamed"
	if diff := cmp.Diff(map[string]string{"edge": "acme"}, inv.namesakes(w.listing)); diff != "" || len(inv.elsewhere(w.listing)) > 0 {
		t.Errorf("a renamed fleet gives %v and (-want +got):\n%s", inv.elsewhere(w.listing), diff)
	}
}
