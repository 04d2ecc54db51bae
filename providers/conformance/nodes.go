package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// nodeTests are for a provider that writes each node itself.
var nodeTests = []namedTest{
	{"VanishedNode", testVanishedNode},
	{"Drift", testDrift},
	{"Resize", testResize},
	{"Power", testPower},
	{"Fleets", testFleets},
	{"Keys", testKeys},
	{"Reinstall", testReinstall},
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
	d, _ := withNewImage(t, site)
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
		d.checkSizes(after, d.foretell(view))
		if after.Object(Node(0)).ID != before.Object(Node(0)).ID {
			t.Error("the resize replaced the VM")
		}
	})
}

func testPower(t *testing.T, site Site) {
	d := NewDriver(t, site, anyMachine(site), 1)
	d.Remember()
	before := d.Converge().Object(Node(0))
	power := d.Provider.(providers.PowerSwitch)
	for range 2 { // repeating it is harmless
		d.Must(power.Stop(t.Context(), before))
	}
	off := d.Until(func(v View) bool { return v.Object(Node(0)).Phase == providers.Stopped }).Object(Node(0))
	if before.OwnStop || !off.OwnStop {
		t.Errorf("OwnStop is %t before the stop, and %t after it", before.OwnStop, off.OwnStop)
	}
	if before.Off || !off.Off {
		t.Errorf("Off is %t before the stop, and %t after it", before.Off, off.Off)
	}
	d.Must(power.ShutDown(t.Context(), off))
	after := d.Until(func(v View) bool {
		d.Must(power.Start(t.Context(), off))
		return !v.Object(Node(0)).OwnStop
	})
	d.checkAtRest(after)
	if vm := after.Object(Node(0)); vm.ID != before.ID || vm.Phase != providers.Ready {
		t.Errorf("the start has left %+v", vm)
	}
}

func testFleets(t *testing.T, site Site) {
	view, _ := besideAnotherFleet(t, site)
	if !slices.ContainsFunc(view.Notes, func(note string) bool { return strings.Contains(note, Node(0).Name) }) {
		t.Errorf("no note tells of the foreign VM with a node's name: %q", view.Notes)
	}
}
