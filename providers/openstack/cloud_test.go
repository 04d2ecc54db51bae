package openstack

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// cloudTests are particular to OpenStack, and run on both the sandbox and the lab.
var cloudTests = map[string]func(*testing.T, conformance.Site){
	"Snapshot":        testSnapshot,
	"Names":           testNames,
	"Paging":          testPaging,
	"ExistingNetwork": testExistingNetwork,
	"UnusedVolume":    testUnusedVolume,
	"Disks":           testDisks,
	"DetachedPort":    testDetachedPort,
	"UserDataInError": testUserDataInError,
	"InputTags":       testInputTags,
	"KeysImage":       testKeysImage,
	"KeysWithoutData": testKeysWithoutData,
	"ImageCatalog":    testImageCatalog,
	"ConfigDrive":     testConfigDrive,
	"Nonce":           testNonce,
	"AnyPodNetwork":   testAnyPodNetwork,
}

func TestCloud(t *testing.T) {
	for name, test := range cloudTests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, testSite(sandboxOptions(sandbox.New(sandbox.Options{})))) })
		})
	}
}

// clientOf gives a test the means to change the cloud as a person would.
func clientOf(d *conformance.Driver) *api.Client { return d.Provider.(*provider).client }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func testSnapshot(t *testing.T, site conformance.Site) {
	view := conformance.NewDriver(t, site, fromVolume, 1).Look()
	if view.Project == "" || len(view.Warnings) > 0 {
		t.Errorf("project %q, warnings %q", view.Project, view.Warnings)
	}
	t.Logf("the cloud's clock: %v", view.Now)
	for _, resource := range view.Resources {
		for _, cost := range resource.Cost {
			// The lab has no limit for any one volume type.
			if !strings.Contains(cost.Quota, "of type") && !slices.ContainsFunc(view.Free, func(a providers.Amount) bool { return a.Quota == cost.Quota && a.N >= cost.N }) {
				t.Errorf("%s costs %v, and free are %v", resource.Key, cost, view.Free)
			}
		}
	}
}

func testNames(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 1)
	spec := d.Look().Resource(conformance.Node(0)).Spec.(*serverSpec)
	for _, c := range []struct {
		machine schema.Machine
		want    []string // in the summary or the fault
	}{
		{schema.Machine{Image: strings.ToUpper(spec.ImageID), Flavor: spec.Flavor.ID}, []string{"m1.medium, "}},
		{schema.Machine{Image: "rhcos", CPUs: 3}, []string{"m1.large, rhcos"}},
		{schema.Machine{Image: "rhcos", CPUs: 1, DiskGiB: 100}, []string{"m1.xlarge, rhcos"}},
		{schema.Machine{Image: "rhcos", CPUs: 64}, []string{"no flavor has 64 CPUs", "m1.xlarge (8 CPUs"}},
		{schema.Machine{Image: "rhcos", Flavor: "m1.larg"}, []string{`no flavor "m1.larg"`, "m1.large, m1.medium"}},
		{schema.Machine{Image: "rhcos,rhcos-next", CPUs: 1}, []string{`no image "rhcos,rhcos-next"`, "rhcos, rhcos-next"}},
		{schema.Machine{Image: "0b9ac1de-0000-4000-8000-000000000000", CPUs: 1}, []string{"no image"}},
		{schema.Machine{Image: "rhcos", CPUs: 1, RootVolume: &schema.Volume{SizeGiB: 5, Types: schema.PerZone{"slow"}}}, []string{`no volume type "slow"`, "fast, standard"}},
		{schema.Machine{Image: "rhcos", CPUs: 1, Zones: schema.PerZone{"nova", "az9"}}, []string{`no zone "az9": the cloud has nova`}},
		{schema.Machine{Image: "rhcos", CPUs: 1, RootVolume: &schema.Volume{SizeGiB: 5, Zones: schema.PerZone{"az9"}}}, []string{`no volume zone "az9": the cloud has nova`}},
	} {
		d.Edit(func(m *schema.Machine) { *m = c.machine })
		view := d.Look()
		got := view.Resource(conformance.Node(0)).Summary
		for _, resource := range view.Resources {
			if resource.Fault != "" {
				got = resource.Fault
			}
		}
		contains(t, got, c.want...)
	}
}

func testPaging(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 0)
	d.Converge() // a second network
	for _, c := range []struct {
		at   api.URL
		name string
		want []string
	}{
		{api.Nova.At("flavors", "detail"), "flavors", []string{"m1.tiny", "m1.xlarge"}},
		{api.Glance.At("images").With("visibility", "public"), "images", []string{"rhcos", "rhcos-next"}},
		{api.Cinder.At("types"), "volume_types", []string{"fast", "standard"}},
		{api.Neutron.At("networks").With("name", "public", "edge"), "networks", []string{"edge", "public"}},
	} {
		items, err := api.List[volumeType](t.Context(), clientOf(d), c.at.With("limit", "1"), c.name)
		d.Must(err)
		for _, name := range c.want {
			if !slices.ContainsFunc(items, func(item volumeType) bool { return item.Name == name }) {
				t.Errorf("in pages of one, the %s are %v", c.name, items)
			}
		}
	}
}

// immutableChanges returns the objects that differ in a field which cannot change.
func immutableChanges(t *testing.T, view conformance.View) (keys []providers.Key) {
	t.Helper()
	for _, object := range view.Objects {
		resource := view.Resource(object.Key)
		if resource.Name == "" {
			t.Errorf("%s would be deleted", object.Key)
		}
		for _, field := range resource.Fields {
			if value, reported := object.Field(field.Name); reported && value != field.Value && field.Effect == providers.Immutable {
				keys = append(keys, object.Key)
			}
		}
	}
	return keys
}

func testExistingNetwork(t *testing.T, site conformance.Site) {
	owner := conformance.NewDriver(t, site, fromImage, 0)
	shared := owner.Converge().Object(networkKey("edge"))
	guest := conformance.NewDriver(t, site, fromImage, 1)
	guest.Cluster.Network = schema.Network{Existing: shared.ID}
	if view := guest.Converge(); len(view.Objects) != 3 || len(view.Object(conformance.Node(0)).Addresses) != 1 {
		t.Errorf("on an existing network the cluster has %+v", view.Objects)
	}
	for _, c := range []struct {
		d    *conformance.Driver
		to   schema.Network
		want providers.Key
	}{
		{guest, site.Network, portKey("edge-worker-0")},
		{owner, schema.Network{Existing: "public"}, networkKey("edge")},
		{owner, schema.Network{CIDR: "10.9.0.0/24"}, subnetKey("edge")},
	} {
		c.d.Cluster.Network = c.to
		if got := immutableChanges(t, c.d.Look()); !slices.Equal(got, []providers.Key{c.want}) {
			t.Errorf("a change to %+v holds %v, want %v", c.to, got, c.want)
		}
	}
	if guest.Look().Resource(networkKey("edge")).Blocked == "" {
		t.Error("a second network would be made for a cluster that is on an existing one")
	}
	owner.Cluster.Absent = true
	contains(t, strings.Join(owner.Look().Obstacles, "\n"), "edge-worker-0", "not the cluster's")
}

// testUnusedVolume stops between the volume and its server.
func testUnusedVolume(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromVolume, 1)
	d.Remember()
	key := rootVolumeKey("edge-worker-0")
	made, err := d.Provider.Create(t.Context(), d.Look().Resource(key), nil)
	d.Must(err)
	d.Restart()
	d.Until(func(v conformance.View) bool { return v.Object(key).Phase == providers.Ready })
	d.Cluster.Sets[0].Machine.RootVolume = nil // only the record now calls for volumes
	d.Teardown()
	if exists, err := d.Provider.Exists(t.Context(), made); exists || err != nil {
		t.Errorf("after teardown the volume exists: %v, %v", exists, err)
	}
}

func testDetachedPort(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 1)
	view := d.Converge()
	port := view.Object(portKey("edge-worker-0"))
	bind := func(device, owner string) {
		d.Must(clientOf(d).Put(t.Context(), portKind{}.url(port), byHand{"port": byHand{"device_id": device, "device_owner": owner}}.body))
	}
	bind("", "")
	vm := d.Look().Object(conformance.Node(0))
	if vm.Phase != providers.Broken || !slices.Contains(vm.Needs, port.Key) {
		t.Errorf("a server that its port does not name is %+v", vm)
	}

	_, err := d.Provider.Delete(t.Context(), vm)
	d.Must(err)
	d.Until(func(v conformance.View) bool { return v.Object(vm.Key).ID == "" })
	bind(vm.ID, "compute:nova")
	stale := d.Look().Object(port.Key)
	if stale.Unfinished == "" {
		t.Fatalf("a port that names a deleted server is %+v", stale)
	}
	d.Must(d.Provider.Update(t.Context(), stale, providers.Resource{}, nil, nil))
	if after := d.Converge().Object(port.Key); after.ID != port.ID {
		t.Error("the port was not used again")
	}
}

func testUserDataInError(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 1)
	spec := d.Look().Resource(conformance.Node(0)).Spec.(*serverSpec)
	for _, userData := range []string{strings.Repeat("Y2FuYXJ5", 9000), "Y2FuYXJ5 is not base64!"} {
		err := clientOf(d).Post(t.Context(), api.Nova.At("servers"), byHand{"server": byHand{
			"name": d.Fleet, "flavorRef": spec.Flavor.ID, "imageRef": "0b9ac1de-0000-4000-8000-000000000000", "networks": "none", "user_data": userData,
		}}.body, nil)
		if !errors.Is(err, providers.ErrRefused) || strings.Contains(err.Error(), "Y2FuYXJ5") || len(err.Error()) > 200 {
			t.Errorf("bad user data gave: %.300v", err)
		}
	}
}
