package capi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

const twelve = "replicas: 12}"

// autoscaled is an edit of basePlan. more ends the workers' struct. The chart is one that takes a min of 0.
func autoscaled(least, most int, more string) []string {
	return []string{twelve, fmt.Sprintf("autoscale: {min: %d, max: %d}%s", least, most, more), "capi: {", `capi: {chart: version: "0.27.0", `}
}

func fixedAt(n int, more string) []string {
	return []string{twelve, fmt.Sprintf("replicas: %d%s", n, more), "capi: {", `capi: {chart: version: "0.27.0", `}
}

// synced makes the world that of a plan whose groups of workers have these replicas.
func (w *world) synced(edits []string, replicas ...int) {
	w.revisions = nil
	w.addRevision(statusDeployed, edits...)
	set, first := loadFleet(w.t, edits...).Clusters[0].Set("worker"), w.deployments[0]
	w.deployments = nil
	if set.Autoscale != nil {
		w.state.Counts = map[string]int{"worker": set.Fewest()}
	}
	for slot, name := range set.NodeGroups() {
		g := first
		g.Metadata.Name, g.Metadata.Annotations, g.Spec.Replicas = "edge-"+name, maps.Clone(first.Metadata.Annotations), replicas[slot]
		if b := boundsAt(set, slot); set.Autoscale != nil {
			g.Metadata.Annotations[annotationMin], g.Metadata.Annotations[annotationMax] = strconv.Itoa(b.Min), strconv.Itoa(b.Max)
		}
		w.deployments = append(w.deployments, g)
	}
}

func TestTheDiffOfAnAutoscaledSet(t *testing.T) {
	const bounds = "update release: worker.autoscale "
	plain, zoned := autoscaled(2, 20, "}"), autoscaled(2, 20, twoZones)
	for name, c := range map[string]struct {
		was, is  []string
		replicas []int
		world    func(*world)
		want     string
	}{
		"at its min":               {was: plain, is: plain, replicas: []int{2}},
		"in between":               {was: plain, is: plain, replicas: []int{7}},
		"empty":                    {was: autoscaled(0, 20, "}"), is: autoscaled(0, 20, "}"), replicas: []int{0}},
		"uneven zones":             {was: zoned, is: zoned, replicas: []int{1, 10}},
		"its image's name is gone": {was: plain, is: plain, replicas: []int{7}, world: func(w *world) { delete(w.images, "ubuntu") }},
		"scaled beyond by hand":    {was: plain, is: plain, replicas: []int{21}, want: "update release: worker 21 -> 20"},
		"bounds edited by hand": {
			was: plain, is: plain, replicas: []int{7}, world: func(w *world) { w.deployments[0].Metadata.Annotations[annotationMax] = "99" },
			want: bounds + "2 to 99 -> 2 to 20",
		},
		"an empty group is deleted by hand": {
			was: autoscaled(0, 20, "}"), is: autoscaled(0, 20, "}"), replicas: []int{0}, world: func(w *world) { w.deployments = nil },
			want: bounds + "off -> 0 to 20",
		},
		"other bounds":         {was: plain, is: autoscaled(3, 30, "}"), replicas: []int{7}, want: bounds + "2 to 20 -> 3 to 30"},
		"a min above it":       {was: plain, is: autoscaled(9, 20, "}"), replicas: []int{7}, want: bounds + "2 to 20 -> 9 to 20; worker 7 -> 9"},
		"a max below it":       {was: plain, is: autoscaled(2, 6, "}"), replicas: []int{7}, want: bounds + "2 to 20 -> 2 to 6; worker 7 -> 6"},
		"a max far below it":   {was: plain, is: autoscaled(2, 3, "}"), replicas: []int{20}, want: bounds + "2 to 20 -> 2 to 3; worker 20 -> 3 [budget]"},
		"a zone below its min": {was: zoned, is: autoscaled(6, 20, twoZones), replicas: []int{1, 10}, want: bounds + "2 to 20 -> 6 to 20; worker 11 -> 13"},
		"a zone above its max": {
			was: zoned, is: autoscaled(2, 18, twoZones), replicas: []int{1, 10}, want: bounds + "2 to 20 -> 2 to 18; moves 1 worker to another zone",
		},
		"turned on":          {was: fixedAt(12, "}"), is: plain, replicas: []int{12}, want: bounds + "off -> 2 to 20"},
		"turned on in zones": {was: fixedAt(7, twoZones), is: autoscaled(7, 7, twoZones), replicas: []int{4, 3}, want: bounds + "off -> 7 to 7"},
		"turned off":         {was: plain, is: fixedAt(7, "}"), replicas: []int{7}, want: bounds + "2 to 20 -> off"},
		"turned off and up":  {was: plain, is: fixedAt(9, "}"), replicas: []int{7}, want: bounds + "2 to 20 -> off; worker 7 -> 9"},
		"turned off and down": {
			was: plain, is: fixedAt(2, "}"), replicas: []int{20}, want: bounds + "2 to 20 -> off; worker 20 -> 2 [budget]",
		},
		"another image": {
			was: plain, is: autoscaled(2, 20, `, image: "next"}`), replicas: []int{7},
			want: "update release: replaces 7 workers: image ubuntu -> next [approval]",
		},
		"the autoscaler would undo a growth": {
			was: plain, is: autoscaled(9, 20, `, image: "next"}`), replicas: []int{7},
			want: bounds + "2 to 20 -> 9 to 20; worker 7 -> 9; replaces 7 workers: image ubuntu -> next [approval]\n" +
				"worker 7 -> 9 waits with the release: " + OldBounds,
		},
		"it grows to its first min": {
			was: fixedAt(7, "}"), is: autoscaled(9, 20, `, image: "next"}`), replicas: []int{7},
			want: bounds + "off -> 9 to 20; replaces 9 workers: image ubuntu -> next [approval]\nupdate replicas: worker 7 -> 9" + ahead,
		},
		"it lags, and need not grow": {
			was:      autoscaled(2, 20, `, kubernetesVersion: "1.30.1"}`),
			is:       autoscaled(2, 30, `, kubernetesVersion: "1.30.1"}`),
			replicas: []int{7}, want: bounds + "2 to 20 -> 2 to 30",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.synced(c.was, c.replicas...)
			if c.world != nil {
				c.world(w)
			}
			fleet := loadFleet(t, c.is...)
			if diff := cmp.Diff(c.want, writesOf(w.plan(fleet, ""))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if tried := w.inventory(fleet).desiredOf(fleet.Clusters[0]).trialKey != ""; tried != (c.want != "") {
				t.Errorf("a dry run is due: %t", tried)
			}
		})
	}
}

func TestTheZonesShareTheBounds(t *testing.T) {
	fleet := loadFleet(t, autoscaled(13, 61, ", repair: true"+twoZones)...)
	type nodeGroup struct {
		Autoscale                        bool
		MachineCount                     *int
		MachineCountMin, MachineCountMax int
		HealthCheck                      struct{ Spec struct{ MaxUnhealthy int } }
	}
	var values struct{ NodeGroups []nodeGroup }
	if err := json.Unmarshal(emptyWorld(t).inventory(fleet).desiredOf(fleet.Clusters[0]).values("acme/edge"), &values); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(values.NodeGroups); got != "[{true <nil> 7 31 {{2}}} {true <nil> 6 30 {{2}}}]" {
		t.Error(got)
	}
}

func TestAScalingStepVoidsNeitherADigestNorAnApproval(t *testing.T) {
	for name, is := range map[string][]string{
		"another image":         autoscaled(0, 20, `, image: "next"`+twoZones),
		"a lower max":           autoscaled(0, 2, twoZones),
		"a min, and an image":   autoscaled(12, 20, `, image: "next"`+twoZones),
		"turned off":            fixedAt(2, twoZones),
		"turned off, and image": fixedAt(12, `, image: "next"`+twoZones),
	} {
		t.Run(name, func(t *testing.T) {
			w, fleet := newWorld(t), loadFleet(t, append(is, onSite, closed)...)
			w.synced(autoscaled(0, 20, twoZones), 10, 0)
			unapproved, digest := w.state, w.plan(fleet, "").Digest
			w.store(w.plan(fleet, digest))
			approved := w.state
			for _, step := range [][2]int{{10, 1}, {10, 10}, {0, 9}} {
				w.deployments[0].Spec.Replicas, w.deployments[1].Spec.Replicas = step[0], step[1]
				w.state = unapproved
				if got := w.plan(fleet, "").Digest; got != digest || got == "" {
					t.Errorf("at %v, the digest %s has become %s", step, digest, got)
				}
				w.state = approved
				if plan := w.plan(fleet, ""); plan.Digest != "" || !strings.Contains(writesOf(plan), "[window]") {
					t.Errorf("at %v, after the approval: %s", step, writesOf(plan))
				}
			}
		})
	}
}

func TestGroupsGrowBeforeOthersShrink(t *testing.T) {
	w := newWorld(t)
	w.synced(autoscaled(2, 20, twoZones), 10, 1)
	fleet := loadFleet(t, autoscaled(2, 12, twoZones)...)
	bounds := schema.Bounds{Min: 1, Max: 6}
	want := []scaledGroup{{"edge-worker-z2", bounds, 5}, {"edge-worker", bounds, 1}}
	if got := w.inventory(fleet).cluster("edge").scalingOf(fleet.Clusters[0]).groups; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChartMustLeaveTheCountToTheAutoscaler(t *testing.T) {
	const (
		plain     = "{name: edge-worker}, spec: {"
		annotated = `{name: edge-worker, annotations: {` + annotationMin + `: "2", ` + annotationMax + `: "20"}}, spec: {`
	)
	for rendered, refused := range map[string]bool{
		plain: true, annotated: false, annotated + "replicas: 2, ": true, strings.Replace(annotated, "20", "3", 1): true,
	} {
		b := newBench(t)
		b.renders(plain, rendered)
		got := writesOf(b.plan(loadFleet(t, autoscaled(2, 20, "}")[:2]...), ""))
		if strings.Contains(got, "[preflight]\nthe chart does not leave edge-worker to the autoscaler") != refused {
			t.Errorf("%s gives %s", rendered, got)
		}
	}
}

func TestAManagementClusterMustKeepTheCount(t *testing.T) {
	s := scaling{groups: []scaledGroup{{name: "edge-worker", bounds: schema.Bounds{Min: 1, Max: 9}}}}
	object := manifests.Object{Kind: kindDeployment, Name: "edge-worker"}
	object.JSON = mustJSON(doc{"metadata": doc{"annotations": doc{annotationMin: "1", annotationMax: "9"}}})
	for replicas, refused := range map[[2]int]bool{{5, 5}: false, {12, 9}: false, {0, 1}: false, {5, 1}: true, {12, 1}: true} {
		var live, next decider
		live.Spec.Replicas, next.Spec.Replicas = replicas[0], replicas[1]
		if got := s.refusalOf(object, &live, &next); strings.Contains(got, "upgrade its Cluster API") != refused {
			t.Errorf("from %d to %d gives %q", replicas[0], replicas[1], got)
		}
	}
}
