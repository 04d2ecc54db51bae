package openstack

import (
	"errors"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

func TestAFlavorWithNoDiskNeedsARootVolume(t *testing.T) {
	onUntidyCloud(t, func(t *testing.T, cloud *sandbox.Cloud, site conformance.Site) {
		cloud.AddFlavor("diskless", 1, 256, 0)
		testFlavorWithNoDisk(t, site, "diskless")
	})
}

// testFlavorWithNoDisk takes a flavor that is smaller than all others.
func testFlavorWithNoDisk(t *testing.T, site conformance.Site, name string) {
	d := conformance.NewDriver(t, site, schema.Machine{Image: "rhcos", Flavor: name}, 1)
	vm := d.Look().Resource(worker)
	contains(t, vm.Fault, "has no disk", "add rootVolume", "m1.tiny")

	spec := vm.Spec.(*serverSpec)
	err := clientOf(d).Post(t.Context(), api.Nova.At("servers"), byHand{"server": byHand{
		"name": d.Fleet, "flavorRef": spec.Flavor.ID, "imageRef": spec.ImageID, "networks": "none",
	}}.body, nil)
	if !errors.Is(err, providers.ErrRefused) {
		t.Fatalf("Nova does not agree: %v", err)
	}
	contains(t, err.Error(), "403", "Only volume-backed servers are allowed for flavors with zero disk")

	for want, machine := range map[string]schema.Machine{
		"m1.tiny": {Image: "rhcos", CPUs: 1},
		name:      {Image: "rhcos", CPUs: 1, RootVolume: &schema.Volume{SizeGiB: 1}},
	} {
		d.Edit(func(m *schema.Machine) { *m = machine })
		if vm := d.Look().Resource(worker); vm.Fault != "" || vm.Spec.(*serverSpec).Flavor.Name != want {
			t.Errorf("%+v gets %s, not %s: %s", machine, vm.Summary, want, vm.Fault)
		}
	}
}

func TestAFlavorWithNoDiskServesWhereNovaIsKnownToTakeIt(t *testing.T) {
	fromVolume := server{ID: "s"}
	fromVolume.Flavor.Name = "diskless"
	fromImage := fromVolume
	fromImage.Image.ID = "1"
	for name, c := range map[string]struct {
		role   string
		vm     server
		serves bool
	}{
		"a member":           {"member", fromVolume, false},
		"an administrator":   {"admin", fromVolume, true},
		"under a lax policy": {"member", fromImage, true},
	} {
		inv := newInventory("acme", &schema.OpenStackSite{}, &api.Session{Roles: []api.Role{{Name: c.role}}})
		inv.images = imageCatalog{"1": {ID: "1", Name: "rhcos", Status: "active", MinDisk: 16}}
		inv.flavors = []flavor{{ID: "1", Name: "diskless", size: size{1, 512, 0}}}
		inv.listings[providers.KindNode] = &serverListing{byID: table[server]{"s": c.vm}}
		if fault := inv.resolve(schema.Machine{Image: "rhcos", Flavor: "diskless"}).fault(); (fault == "") != c.serves {
			t.Errorf("%s: the fault is %q", name, fault)
		}
	}
}
