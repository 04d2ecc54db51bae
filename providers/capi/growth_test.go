package capi

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

const (
	ahead    = ", on the machine that it has, while the release waits"
	twoZones = `, zones: ["a", "b"]}`
)

// inStage puts the cluster into the stage prod. With before, the stage before that has a cluster that is unknown.
func inStage(prod string, before bool) []string {
	fleet := `fleet: {name: "acme", stages: [{name: "dev"}, {name: "prod", ` + prod + `}]}`
	if before {
		fleet += "\n" + `cluster: lab: {site: "mgmt", stage: "dev", machine: {image: "ubuntu", flavor: "m1.large"}, nodes: ctlplane: replicas: 1}`
	}
	return []string{`fleet: name: "acme"`, fleet, onSite, onSite + `, stage: "prod"`}
}

// inZones gives the workers two groups.
func (w *world) inZones(first, second int) {
	w.revisions = nil
	w.addRevision(statusDeployed, "12}", "12"+twoZones)
	w.deployments = append(w.deployments, w.deployments[0])
	w.deployments[1].Metadata.Name = "edge-worker-z2"
	w.deployments[0].Spec.Replicas, w.deployments[1].Spec.Replicas = first, second
}

// growBy makes the first n patches of a plan.
func (w *world) growBy(plan planner.Plan, n int) {
	for _, a := range plan.Actions {
		if a.Kind != providers.KindReplicas || a.Hold != nil {
			continue
		}
		for _, r := range a.Resource.Spec.(replicasSpec).raises {
			if i := slices.IndexFunc(w.deployments, func(g group) bool { return g.Metadata.Name == r.Metadata.Name }); n > 0 {
				w.deployments[i].Spec.Replicas, n = r.to, n-1
			}
		}
	}
}

func writesOf(plan planner.Plan) string {
	plan.Actions = slices.DeleteFunc(slices.Clone(plan.Actions), func(a planner.Action) bool { return a.Kind == "set" })
	return describe(plan)
}

func TestGrowthGoesAheadOfAHeldUpgrade(t *testing.T) {
	const (
		grows   = "\nupdate replicas: worker 12 -> 14" + ahead
		after   = "update release: replaces 14 workers: image ubuntu -> next"
		waiting = "update release: worker 12 -> 14; replaces 12 workers: image ubuntu -> next"
		why     = " [approval]\nworker 12 -> 14 waits with the release: "
	)
	asks, rolls := []string{"12}", `14, image: "next"}`}, []string{"12}", `14, image: "next", update: "rolling"}`}
	for name, c := range map[string]struct {
		edits []string
		world func(*world)
		want  string
	}{
		"nothing waits": {edits: rolls, want: waiting},
		"approval":      {edits: asks, want: after + " [approval]" + grows},
		"window":        {edits: append([]string{onSite, closed}, rolls...), want: after + " [window]" + grows},
		"stage":         {edits: append(inStage("", true), rolls...), want: after + " [stage]" + grows},
		"paused":        {edits: append([]string{onSite, onSite + ", paused: true"}, asks...), want: after + " [paused]" + grows + " [paused]"},
		"an error": {
			edits: []string{"12}", `14, image: "nope", kubernetesVersion: "1.31.2"}`},
			want:  "update release: replaces 14 workers: image ubuntu -> nope [preflight]" + grows + " [preflight]\nthere is no image nope",
		},
		"ctlplanes": {
			edits: []string{"3}", "5}", "12}", `12, image: "next"}`},
			want:  "update release: replaces 12 workers: image ubuntu -> next [approval]\nupdate replicas: ctlplane 3 -> 5" + ahead,
		},
		"an empty set comes to need approval": {
			edits: []string{onSite, closed, "3}", `3, image: "next", update: "rolling"}`, "12}", `2, image: "next"}`},
			world: func(w *world) { w.deployments[0].Spec.Replicas = 0 },
			want: "update release: replaces 3 ctlplanes: image ubuntu -> next; replaces 2 workers: image ubuntu -> next [approval]\n" +
				"update replicas: worker 0 -> 2" + ahead,
		},
		"no further than the set's size": {
			edits: []string{"12}", `14, image: "next"` + twoZones}, world: func(w *world) { w.inZones(0, 12) },
			want: "update release: moves 5 workers to another zone; replaces 9 workers: image ubuntu -> next [approval]" + grows,
		},
		"a new set": {
			edits: []string{"12}", `12, image: "next"}, nodes: gpu: role: "worker"`},
			want: "update release: gpu 0 -> 1; replaces 12 workers: image ubuntu -> next; sets: add gpu [approval]\n" +
				"gpu 0 -> 1 waits with the release: the groups for the new nodes do not exist yet",
		},
		"a zone's group is missing": {
			edits: []string{"12}", `14, image: "next"` + twoZones}, world: func(w *world) { w.inZones(6, 6); w.deployments = w.deployments[:1] },
			want: "update release: worker 7 -> 14; replaces 7 workers: image ubuntu -> next [approval]\nupdate replicas: worker 6 -> 7" + ahead +
				"\nworker 7 -> 14 waits with the release: the groups for the new nodes do not exist yet",
		},
		"half an upgrade": {
			edits: asks, world: func(w *world) { w.addRevision(statusFailed, asks...) },
			want: waiting + "; status failed -> deployed" + why + "the last upgrade did not finish, and may have left a group without its templates",
		},
		"the image is gone": {edits: asks, world: func(w *world) { delete(w.images, "id-1") }, want: waiting + why + "its present image id-1 is gone"},
		"the workers lag": {
			edits: asks,
			world: func(w *world) {
				w.controlPlanes[0].Spec.Version, w.deployments[0].Spec.Template.Spec.Version = "v1.31.2", "v1.30.1"
			},
			want: waiting + why + "its present Kubernetes 1.30.1 cannot join ctlplanes of 1.31.2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.images["id-1"] = "id-1"
			w.observed = func(inv *inventory, plans []*schema.Cluster) {
				if err := inv.findLostImages(plans, func([]*schema.Cluster) (catalog, error) { return w.images, nil }); err != nil {
					t.Fatal(err)
				}
			}
			if c.world != nil {
				c.world(w)
			}
			if diff := cmp.Diff(c.want, writesOf(w.plan(loadFleet(t, c.edits...), ""))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// The second zone has no node at first, and there is a kill after each patch.
func TestGrowthVoidsNeitherADigestNorAnApproval(t *testing.T) {
	w, fleet := newWorld(t), loadFleet(t, onSite, closed, "12}", `4, image: "next"`+twoZones)
	w.inZones(1, 0)
	unapproved, digest := w.state, w.plan(fleet, "").Digest
	w.store(w.plan(fleet, digest))
	approved := w.state
	for _, left := range []string{"\nupdate replicas: worker 1 -> 4" + ahead, "\nupdate replicas: worker 2 -> 4" + ahead, ""} {
		w.state = unapproved
		if got := w.plan(fleet, "").Digest; got != digest || got == "" {
			t.Errorf("the digest %s has become %s", digest, got)
		}
		w.state = approved
		plan := w.plan(fleet, "")
		if got := writesOf(plan); got != "update release: replaces 4 workers: image ubuntu -> next [window]"+left {
			t.Error(got)
		}
		w.growBy(plan, 1)
	}
}

func TestGrowthWaitsWithAnApprovalOfTheFirstRelease(t *testing.T) {
	w, fleet := newWorld(t), loadFleet(t, onSite, closed, "12}", `14, image: "next"}`)
	plan := fleet.Clusters[0].Hash
	whole := shortHash("hand over "+plan, "release edge", "magnum-edge/edge", "[worker 12 -> 14 image ubuntu -> next]")[:10]
	w.state.Approval = &providers.Approval{Plan: plan, IDs: []string{whole}}
	want := "update release: worker 12 -> 14; replaces 12 workers: image ubuntu -> next [window]\n" +
		"worker 12 -> 14 waits with the release: its approval is for both together"
	if got := describe(w.plan(fleet, "")); got != want {
		t.Error(got)
	}
}

func TestASetThatHasJustGrownIsNotStuck(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Minute: "wait set: 12 ready of 14", time.Hour: "report set: 12 ready of 14 [stuck]"} {
		w := newWorld(t)
		w.deployments[0].Spec.Replicas = 14
		w.deployments[0].Metadata.Annotations[annotationGrown] = noon.Add(-age).Format(time.RFC3339)
		if got := describe(w.plan(loadFleet(t, "12", "14"), "")); got != want {
			t.Errorf("after %s: %s", age, got)
		}
	}
}

func TestAMoveIsADisruptiveChange(t *testing.T) {
	const (
		moves = "update release: moves 1 worker to another zone"
		image = moves + "; with another machine: image ubuntu -> next"
		rolls = `, image: "next", update: "rolling"`
	)
	for _, c := range []struct {
		fleet     []string
		set, want string
	}{
		{nil, "", moves},
		{nil, rolls, image},
		{nil, `, image: "next"`, image + " [approval]"},
		{inStage("", true), "", moves + " [stage]"},
		{inStage("", true), rolls, image + " [stage]"},
		{inStage("approval: true", false), "", moves + " [approval]"},
		{inStage("approval: true", false), rolls, image + " [approval]"},
	} {
		w := newWorld(t)
		w.inZones(0, 1)
		plan := w.plan(loadFleet(t, slices.Concat(c.fleet, []string{"12}", "1" + c.set + twoZones})...), "")
		if got := writesOf(plan); got != c.want || !plan.Disrupts {
			t.Errorf("%s with %q: got %q, want %q", strings.Join(c.fleet, " "), c.set, got, c.want)
		}
	}
}
