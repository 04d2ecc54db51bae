package conformance

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// setTests are for a providers.SetManager.
var setTests = []namedTest{
	{"Scale", testScale},
	{"Rollout", testRollout},
	{"Fleets", testNamesake},
}

// onlyDifference returns the one set that a write would change.
func (d *Driver) onlyDifference(view View, name string) providers.ManagedSet {
	d.t.Helper()
	sets := d.differingSets(view)
	if len(sets) != 1 || sets[0].Name != name {
		d.t.Fatalf("the sets that differ from the plan are %+v, want just %s", sets, name)
	}
	return sets[0]
}

// lostNodes returns those of the first view that the second lacks.
func lostNodes(before, after View) []providers.Object {
	return slices.DeleteFunc(slices.Clone(before.Objects), func(o providers.Object) bool {
		return o.Kind != providers.KindNode || after.Object(o.Key).ID == o.ID
	})
}

// testScale grows a set, adds another and drops it again. None of that may touch another node.
func testScale(t *testing.T, site Site) {
	d := NewDriver(t, site, anyMachine(site), 1)
	d.Remember()
	first := d.Converge()

	d.Set().Replicas = 3
	view := d.Look()
	if set := d.onlyDifference(view, d.Set().Name); set.Replicas != 1 || set.Role != schema.RoleWorker || len(set.Changes) > 0 {
		t.Errorf("before a scale-up, the set is %+v", set)
	}
	update := func() error {
		return d.Provider.Update(t.Context(), view.Object(view.setsKey), view.Resource(view.setsKey), nil, view.Needs())
	}
	d.Must(update())
	if err := update(); err != nil && !errors.Is(err, providers.ErrRefused) {
		t.Errorf("repeating the write gave %v", err)
	}
	d.checkAtRest(d.Until(View.setsSettled))

	planned := d.Cluster.Sets
	extra := *d.Set()
	extra.Name, extra.Replicas = "extra", 2
	d.Cluster.Sets = append(slices.Clone(planned), &extra)
	if set := d.onlyDifference(d.Look(), extra.Name); set.Replicas != 0 {
		t.Errorf("a set that only the plan has is %+v", set)
	}
	d.checkAtRest(d.Converge())

	d.Cluster.Sets = planned
	if set := d.onlyDifference(d.Look(), extra.Name); set.Replicas != extra.Replicas || set.Role != schema.RoleWorker {
		t.Errorf("a set that only the site has is %+v", set)
	}
	last := d.Converge()
	d.checkAtRest(last)
	if len(last.sets) != len(planned) {
		t.Errorf("after a set was dropped, there are %+v", last.sets)
	}
	if lost := lostNodes(first, last); len(lost) > 0 {
		t.Errorf("scaling has replaced %+v", lost)
	}
}

// testRollout changes one set's machine, which replaces its nodes and no others.
func testRollout(t *testing.T, site Site) {
	d, want := withNewImage(t, site)
	before := d.Look()
	if set := d.onlyDifference(before, d.Set().Name); !slices.Equal(set.Changes, want) {
		t.Errorf("the set has the changes %v, want %v", set.Changes, want)
	}
	old := before.nodes(d.Set().Name)[0]
	after := d.Until(func(v View) bool {
		defer d.Restart()
		return d.Step(v) && v.Object(old.Key).ID != old.ID
	})
	d.checkAtRest(after)
	d.checkSizes(after, d.foretell(before))
	if lost := lostNodes(before, after); len(lost) != 1 {
		t.Errorf("the rollout has replaced %+v, want just %s", lost, old.Key)
	}

	d.Edit(func(m *schema.Machine) { m.Image = "no-such-image" })
	if fault := d.Look().creatorOf(0).Fault; !strings.Contains(fault, "no-such-image") {
		t.Errorf("an unknown image gave the fault %q", fault)
	}
}

func testNamesake(t *testing.T, site Site) {
	view, other := besideAnotherFleet(t, site)
	if view.Namesakes[clusterName] != other {
		t.Errorf("the namesakes are %v, want %s of %s", view.Namesakes, clusterName, other)
	}
}
