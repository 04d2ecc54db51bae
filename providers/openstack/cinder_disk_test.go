package openstack

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// testDisks grows a kept disk under its server, and hands it on to the next.
func testDisks(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, withDisks, 1)
	d.Remember()
	before := d.Converge()
	data, scratch := diskKey(worker.Name, "data"), diskKey(worker.Name, "scratch")
	if vm := before.Object(worker); !slices.Contains(vm.Needs, serverGroupKey("edge", d.Set())) || len(before.Notes) > 0 {
		t.Errorf("the server is not in its group: %v, %q", vm.Needs, before.Notes)
	}

	d.Set().Machine.Disks = slices.Clone(withDisks.Disks)
	d.Set().Machine.Disks[0].SizeGiB = 3
	view := d.Look()
	for range 2 { // repeating it is harmless
		d.Must(d.Provider.Update(t.Context(), view.Object(data), view.Resource(data), nil, nil))
	}
	d.Until(func(v conformance.View) bool {
		size, _ := v.Object(data).Field(fieldSize)
		return size == "3" && v.Object(data).Phase == providers.Ready
	})

	_, err := d.Provider.Delete(t.Context(), before.Object(worker))
	d.Must(err)
	view = d.Until(func(v conformance.View) bool { return v.Object(worker).ID == "" })
	if left := view.Object(scratch); !left.HoldsData || view.Resource(scratch).Unusable == "" {
		t.Errorf("the deleted server's scratch disk would serve again: %+v", left)
	}
	d.Set().Machine.Disks[0].SizeGiB = 2
	after := d.Converge()
	if after.Object(data).ID != before.Object(data).ID || after.Object(scratch).ID == before.Object(scratch).ID {
		t.Errorf("the disks were %+v, and are %+v", before.Objects, after.Objects)
	}
	contains(t, strings.Join(after.Notes, "\n"), "has 3 GiB, and cannot shrink to 2")
}

func TestVolumeAfterAFailedCreate(t *testing.T) {
	for name, c := range map[string]struct {
		fault    sandbox.Fault
		unusable bool
	}{
		"refused":    {sandbox.Fault{Status: 403}, false},
		"unanswered": {sandbox.Fault{Drop: true}, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fromVolume, 1, func(t *testing.T, r rig) {
				root := rootVolumeKey(worker.Name)
				view := r.Until(func(v conformance.View) bool {
					v.Resources = slices.DeleteFunc(v.Resources, func(r providers.Resource) bool { return r.Key == worker })
					return r.Step(v)
				})
				create := func() error {
					view = r.Look()
					_, err := r.Provider.Create(t.Context(), view.Resource(worker), view.Needs())
					return err
				}
				r.during(sandbox.Always("POST .*/servers$", c.fault), "", func() {
					if create() == nil {
						t.Fatal("the create succeeded")
					}
				})
				if err := create(); errors.Is(err, providers.ErrRefused) != c.unusable || (view.Resource(root).Unusable != "") != c.unusable {
					t.Errorf("the next create gave %v, with the volume %+v", err, view.Object(root))
				}
			})
		})
	}
}

func TestVolumeOnAForeignServer(t *testing.T) {
	// A teardown leaves a kept disk alone, so only a plain one can be in its way.
	machine := withDisks
	machine.Disks = []schema.Disk{{Name: "data", Volume: schema.Volume{SizeGiB: 2}}}
	simulate(t, machine, 1, func(t *testing.T, r rig) {
		view := r.Converge()
		data := view.Object(diskKey(worker.Name, "data"))
		rescuer := conformance.NewDriver(t, testSite(sandboxOptions(r.cloud)), fromImage, 1)
		rescuer.Remember()
		vm := rescuer.Converge().Object(worker)
		r.Must(r.cloud.DeleteServer(view.Object(worker).ID))
		r.Must(clientOf(rescuer).Post(t.Context(), api.Nova.At("servers", vm.ID, "os-volume_attachments"),
			byHand{"volumeAttachment": byHand{"volumeId": data.ID}}.body, nil))
		view = r.Until(func(v conformance.View) bool { return v.Object(data.Key).Phase == providers.Broken })
		contains(t, view.Object(data.Key).Detail, vm.ID, "not its node")
		r.Cluster.Absent = true
		contains(t, strings.Join(r.Look().Obstacles, "\n"), vm.ID, "volume edge-worker-0-data")
	})
}

func TestMinimumFlavor(t *testing.T) {
	inv := &inventory{
		site:    &schema.OpenStackSite{MinimumCPUs: 2, MinimumMemoryMiB: 2048},
		images:  imageCatalog{"1": {ID: "1", Name: "rhcos", Status: "active"}},
		flavors: []flavor{{ID: "1", Name: "thin", size: size{1, 8192, 40}}, {ID: "2", Name: "lean", size: size{2, 1024, 40}}, {ID: "3", Name: "fair", size: size{2, 2048, 40}}},
	}
	for _, name := range []string{"thin", "lean"} {
		contains(t, inv.resolve(schema.Machine{Image: "rhcos", Flavor: name}).fault(), "minimumFlavor is 2 CPUs and 2048 MiB: use one of fair")
	}
	if m := inv.resolve(schema.Machine{Image: "rhcos", CPUs: 1}); m.flavor.Name != "fair" || m.fault() != "" {
		t.Errorf("the smallest flavor that the site allows is %+v", m)
	}
}
