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
		test(d, d.Converge())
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
	if len(view.Objects) != len(view.Resources) {
		t.Errorf("%d objects for %d resources: %+v", len(view.Objects), len(view.Resources), view.Objects)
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
	for index := range d.Set().Replicas {
		if changes, err := d.Drift(view, index); len(changes) > 0 || err != nil {
			t.Errorf("%s has drifted: %v, %v", Node(index), changes, err)
		}
	}
}

// Life builds a cluster, scales it down and tears it down, and checks marks, fields and needs on the way.
// Run includes it. A provider calls it again with a Plan that brings in its other kinds.
func Life(t *testing.T, site Site) {
	eachMachine(t, site, 2, func(d *Driver, first View) {
		d.Restart()
		view := d.Look()
		d.checkAtRest(view)
		if view.Place == "" || view.Place != first.Place {
			t.Errorf("the place is %q, and was %q", view.Place, first.Place)
		}
		if vm := view.Object(Node(1)); !vm.HoldsData || vm.Mark.Role != schema.RoleWorker || vm.Mark.Node != vm.Name {
			t.Errorf("the VM is %+v", vm)
		}
		exists := func(object providers.Object) bool {
			found, err := d.Provider.Exists(t.Context(), object)
			d.Must(err)
			return found
		}

		d.Set().Replicas = 1
		d.checkAtRest(d.Converge())
		for _, object := range view.Objects {
			if stays := object.Mark.Node != Node(1).Name; exists(object) != stays {
				t.Errorf("after a scale-down, %s exists: %v", object.Key, !stays)
			}
		}

		d.Teardown()
		for _, object := range view.Objects {
			if gone, err := d.Provider.Delete(t.Context(), object); exists(object) || !gone || err != nil {
				t.Errorf("after teardown, deleting %s gave %v, %v", object.Key, gone, err)
			}
		}
	})
}

func testVanishedNode(t *testing.T, site Site) {
	eachMachine(t, site, 1, func(d *Driver, before View) {
		old := before.Object(Node(0))
		_, err := d.Provider.Delete(t.Context(), old)
		d.Must(err)
		// The node's parts are given time to go with it, as between two passes of a daemon.
		d.Until(func(v View) bool {
			return v.Object(Node(0)).ID == "" && !slices.ContainsFunc(v.Objects, func(o providers.Object) bool { return o.Phase != providers.Ready })
		})
		after := d.Converge()
		d.checkAtRest(after)
		for _, resource := range after.Resources {
			object := after.Object(resource.Key)
			if (resource.CreateOnly || resource.Key == Node(0)) && object.HoldsData && object.ID == before.Object(resource.Key).ID {
				t.Errorf("the new node has the old one's %s, and would skip its first boot", resource.Key)
			}
		}
	})
}

func testDrift(t *testing.T, site Site) {
	d := NewDriver(t, site, anyMachine(site), 1)
	d.Remember()
	d.Converge()
	from := d.Set().Machine.Image
	d.Edit(func(m *schema.Machine) { m.Image = site.OtherImage })
	changes, err := d.Drift(d.Look(), 0)
	want := []providers.Change{{Field: "image", From: from, To: site.OtherImage, Effect: providers.Recreate}}
	if !slices.Equal(changes, want) || err != nil {
		t.Errorf("a new image gave %v, %v; want %v", changes, err, want)
	}

	d.Edit(func(m *schema.Machine) { m.Image = "no-such-image" })
	if changes, err := d.Drift(d.Look(), 0); err == nil || !strings.Contains(err.Error(), "no-such-image") {
		t.Errorf("an unknown image gave %v, %v", changes, err)
	}
}

func testResize(t *testing.T, site Site) {
	if site.Enlarge == nil {
		t.Skip("the provider cannot resize")
	}
	eachMachine(t, site, 1, func(d *Driver, before View) {
		d.Edit(site.Enlarge)
		view := d.Look()
		changes, err := d.Drift(view, 0)
		if len(changes) == 0 || changes[0].Effect != providers.Resize || err != nil {
			t.Fatalf("a larger machine gave %v, %v", changes, err)
		}
		for range 2 { // repeating it is harmless
			d.Must(d.Provider.Update(t.Context(), view.Object(Node(0)), view.Resource(Node(0)), changes, view.Needs()))
		}
		after := d.Until(func(v View) bool {
			defer d.Restart()
			return d.Step(v)
		})
		d.checkAtRest(after)
		if after.Object(Node(0)).ID != before.Object(Node(0)).ID {
			t.Error("the resize replaced the VM")
		}
	})
}

func testUnknownImage(t *testing.T, site Site) {
	machine := anyMachine(site)
	machine.Image = `no such "image", in:a&b=c`
	d := NewDriver(t, site, machine, 2)
	view := d.Look()
	first, second := view.Resource(Node(0)), view.Resource(Node(1))
	if !strings.Contains(first.Fault, "no such") || first.Fault != second.Fault {
		t.Errorf("the faults are %q and %q", first.Fault, second.Fault)
	}
	if _, err := d.Provider.Create(t.Context(), first, nil); !errors.Is(err, providers.ErrRefused) {
		t.Errorf("creating it gave %v, want a refusal", err)
	}
}

func testFleets(t *testing.T, site Site) {
	ours, theirs := NewDriver(t, site, anyMachine(site), 1), NewDriver(t, site, anyMachine(site), 1)
	theirs.Remember()
	before := theirs.Converge()
	view := ours.Look()
	if len(view.Objects)+len(view.Records) > 0 {
		t.Errorf("another fleet's things show as ours: %+v %+v", view.Objects, view.Records)
	}
	if !slices.ContainsFunc(view.Notes, func(note string) bool { return strings.Contains(note, Node(0).Name) }) {
		t.Errorf("no note tells of the foreign VM with a node's name: %q", view.Notes)
	}
	ours.Teardown()
	if after := theirs.Look(); len(after.Objects) != len(before.Objects) || len(after.Records) != 1 {
		t.Errorf("our teardown left the other fleet with %+v", after.Objects)
	}
}
