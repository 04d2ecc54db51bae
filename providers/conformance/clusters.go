package conformance

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// eachMachine runs a test on a converged cluster of each of the site's machines.
func eachMachine(t *testing.T, site Site, workers int, test func(*Driver, View)) {
	for _, name := range slices.Sorted(maps.Keys(site.Machines)) {
		t.Logf("machine: %s", name)
		d := NewDriver(t, site, site.Machines[name], workers)
		d.Remember()
		foretold := d.foretell(d.Look())
		view := d.Converge()
		d.checkSizes(view, foretold)
		test(d, view)
		d.Teardown()
	}
}

func anyMachine(site Site) schema.Machine {
	return site.Machines[slices.Min(slices.Collect(maps.Keys(site.Machines)))]
}

// checkAtRest fails unless a diff of the view would be empty.
func (d *Driver) checkAtRest(view View) {
	t := d.t
	t.Helper()
	if objects := view.writable(); len(objects) != len(view.Resources) {
		t.Errorf("%d objects for %d resources: %+v", len(objects), len(view.Resources), objects)
	}
	byField := cmpopts.SortSlices(func(a, b schema.Input) bool { return a.Field < b.Field })
	for _, resource := range view.Resources {
		object := view.Object(resource.Key)
		if diff := cmp.Diff(resource.Mark, object.Mark, byField); diff != "" {
			t.Errorf("the mark of %s (-wanted +observed):\n%s", resource.Key, diff)
		}
		for _, field := range resource.Fields {
			if value, told := object.Field(field.Name); told && value != field.Value {
				t.Errorf("%s has %s %q, want %q", resource.Key, field.Name, value, field.Value)
			}
		}
		for _, key := range resource.Needs {
			if !slices.Contains(object.Needs, key) {
				t.Errorf("%s was made from %s, which could now be deleted first", resource.Key, key)
			}
		}
	}
	if sets := d.differingSets(view); len(sets) > 0 || !view.setsSettled() {
		t.Errorf("the sets are %+v, of which these differ from the plan: %+v", view.sets, sets)
	}
	d.checkWorkers(view)
}

func (d *Driver) checkWorkers(view View) {
	t := d.t
	t.Helper()
	workers := view.nodes(d.Set().Name)
	if len(workers) != d.Set().Replicas {
		t.Fatalf("there are %d workers, want %d: %+v", len(workers), d.Set().Replicas, view.Objects)
	}
	for _, vm := range workers {
		if mark := vm.Mark; mark.Fleet != d.Fleet || mark.Cluster != d.Cluster.Name || mark.Role != schema.RoleWorker || mark.Node != vm.Name {
			t.Errorf("%s has the mark %+v", vm.Key, mark)
		}
		if !vm.HoldsData && !view.managesSets() {
			t.Errorf("deleting %s is said to lose no disk", vm.Key)
		}
		if changes, err := d.drift(view, vm); len(changes) > 0 || err != nil {
			t.Errorf("%s has drifted: %v, %v", vm.Key, changes, err)
		}
	}
}

// Life builds a cluster, scales it down and tears it down, and checks marks, fields and needs on the way.
// The suite includes it. A provider calls it again with a Plan that brings in its other kinds.
func Life(t *testing.T, site Site) {
	eachMachine(t, site, 2, func(d *Driver, first View) {
		d.Restart()
		view := d.Look()
		d.checkAtRest(view)
		if view.Place == "" || view.Place != first.Place {
			t.Errorf("the place is %q, and was %q", view.Place, first.Place)
		}
		exists := func(object providers.Object) bool {
			found, err := d.Provider.Exists(t.Context(), object)
			d.Must(err)
			return found
		}

		d.Set().Replicas = 1
		smaller := d.Converge()
		d.checkAtRest(smaller)
		kept := smaller.nodes(d.Set().Name)[0]
		for _, object := range view.Objects {
			removed := slices.ContainsFunc(view.nodes(d.Set().Name), func(vm providers.Object) bool { return vm.Name == object.Mark.Node && vm.ID != kept.ID })
			if exists(object) == removed {
				t.Errorf("after a scale-down, %s exists: %v", object.Key, removed)
			}
		}

		d.Teardown()
		for _, object := range view.Objects {
			if exists(object) {
				t.Errorf("after teardown, %s exists", object.Key)
			}
		}
		for _, object := range view.writable() {
			if gone, err := d.Provider.Delete(t.Context(), object); exists(object) || !gone || err != nil {
				t.Errorf("after teardown, deleting %s gave %v, %v", object.Key, gone, err)
			}
		}
	})
}

func testUnknownImage(t *testing.T, site Site) {
	machine := anyMachine(site)
	machine.Image = `no such "image", in:a&b=c`
	d := NewDriver(t, site, machine, 2)
	d.Remember()
	view := d.Look()
	first, second := view.creatorOf(0), view.creatorOf(1)
	if !strings.Contains(first.Fault, "no such") || first.Fault != second.Fault {
		t.Errorf("the faults are %q and %q", first.Fault, second.Fault)
	}
	if _, err := d.Provider.Create(t.Context(), first, nil); !errors.Is(err, providers.ErrRefused) {
		t.Errorf("creating it gave %v, want a refusal", err)
	}
}

// besideAnotherFleet checks that a fleet neither sees nor tears down another's cluster of the same name.
// It returns what it saw, and the name of the other.
func besideAnotherFleet(t *testing.T, site Site) (view View, other string) {
	ours, theirs := NewDriver(t, site, anyMachine(site), 1), NewDriver(t, site, anyMachine(site), 1)
	theirs.Remember()
	before := theirs.Converge()
	view = ours.Look()
	if len(view.Objects)+len(view.Records) > 0 {
		t.Errorf("another fleet's things show as ours: %+v %+v", view.Objects, view.Records)
	}
	ours.Teardown()
	if after := theirs.Look(); len(after.Objects) != len(before.Objects) || len(after.Records) != 1 {
		t.Errorf("our teardown left the other fleet with %+v", after.Objects)
	}
	return view, theirs.Fleet
}

// withNewImage builds a cluster of one worker, and changes the image in its plan. It checks that the
// worker has drifted, and returns how.
func withNewImage(t *testing.T, site Site) (*Driver, []providers.Change) {
	d := NewDriver(t, site, anyMachine(site), 1)
	d.Remember()
	d.Converge()
	from := d.Set().Machine.Image
	d.Edit(func(m *schema.Machine) { m.Image = site.OtherImage })
	view := d.Look()
	changes, err := d.drift(view, view.nodes(d.Set().Name)[0])
	want := []providers.Change{{Field: "image", From: from, To: site.OtherImage, Effect: providers.Recreate}}
	if !slices.Equal(changes, want) || err != nil {
		t.Errorf("a new image gave %v, %v; want %v", changes, err, want)
	}
	return d, want
}
