//go:build lab

package capi

import (
	"fmt"
	"testing"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/schema"
)

// TestLabAutoscale shows what the real Helm and API server do to replicas that have several managers, or none.
func TestLabAutoscale(t *testing.T) {
	management := kubetest.StartClusterAPI(t)
	// The teardown comes when a test has ended, and needs the server.
	t.Run("on and off", func(t *testing.T) { testAutoscale(t, management) })
}

func testAutoscale(t *testing.T, management *kubetest.ClusterAPI) {
	const (
		first, second = core + "/machinedeployments/edge-worker", core + "/machinedeployments/edge-worker-z2"
		bounds        = "update release: worker.autoscale "
	)
	r := newRig(t, management, "nova", "nova")
	between := func(least, most int) {
		r.Set().Autoscale, r.Set().Replicas = &schema.Bounds{Min: least, Max: most}, most
	}
	rests := func(want string) {
		t.Helper()
		if got := fmt.Sprint(management.Field(t, first, "spec", "replicas"), "+", management.Field(t, second, "spec", "replicas")); got != want {
			t.Fatalf("the groups have %s replicas, want %s", got, want)
		}
		r.plan("", "")
	}
	syncs := func(diff, replicas string) {
		t.Helper()
		r.Must(r.write(r.plan("", diff)))
		rests(replicas)
	}
	r.Set().Replicas = 5
	syncs("update release: worker 1 -> 5", "3+2")

	t.Log("turned on, it keeps its size, and the autoscaler's steps are no drift")
	between(2, 20)
	syncs(bounds+"off -> 2 to 20", "3+2")
	management.Autoscale(t, first, 7)
	rests("7+2")

	t.Log("another write keeps even a step that came after its plan")
	r.Set().MaxSurge++
	surge := r.plan("", "update release: worker.maxSurge")
	management.Autoscale(t, first, 6)
	r.Must(r.write(surge))
	rests("6+2")

	t.Log("new bounds reach the count, whether the autoscaler has written that or nobody")
	between(6, 20)
	syncs(bounds+"2 to 20 -> 6 to 20; worker 8 -> 9", "6+3")
	between(2, 10)
	syncs(bounds+"6 to 20 -> 2 to 10; moves 1 worker to another zone", "5+4")
	between(2, 6)
	syncs(bounds+"2 to 10 -> 2 to 6; worker 9 -> 6", "3+3")

	t.Log("bounds that are edited by hand are put back")
	edit := func() {
		management.Patch(t, first, `{"metadata": {"annotations": {%q: "2", %q: "9"}}}`, annotationMin, annotationMax)
	}
	edit()
	syncs(bounds+"3 to 12 -> 2 to 6", "3+3")

	t.Log("turned off, it goes to the plan's size on approval, and loses even the bounds that Helm does not own")
	edit()
	r.Set().Autoscale, r.Set().Replicas = nil, 3
	const shrinks = bounds + "3 to 12 -> off; worker 6 -> 3"
	r.Must(r.write(r.plan(r.plan("", shrinks+" [approval]").Digest, shrinks)))
	rests("2+1")

	t.Log("a new set begins at its min")
	extra := *r.Set()
	extra.Name, extra.Autoscale, extra.Replicas = "extra", &schema.Bounds{Min: 3, Max: 8}, 8
	r.Cluster.Sets = append(r.Cluster.Sets, &extra)
	syncs("update release: extra.autoscale off -> 3 to 8; extra 0 -> 3", "2+1")
}
