package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// GiveAssets has the workers boot from a run of OpenShift's installer, whose config has about
// size bytes and names the run. Without an infraID they wait for one.
func (d *Driver) GiveAssets(infraID string, size int) {
	const text = `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/opt/%s", "contents": {"source": "data:,%s"}}]}}`
	d.Set().Asset = schema.AssetBootstrap
	assets := &providers.Assets{InfraID: infraID, Ignition: schema.NewFile(d.Set().Asset, fmt.Appendf(nil, text, infraID, strings.Repeat("x", size)))}
	d.Amend = func(node *providers.Intent) {
		if node.Serves = infraID != ""; node.Serves {
			node.Assets = assets
		}
	}
}

// DeleteInstall deletes the first worker's VM, as another try at an install does, and returns the view once all has settled.
func (d *Driver) DeleteInstall() View {
	d.t.Helper()
	d.GiveAssets("", 0)
	_, err := d.Provider.Delete(d.t.Context(), d.Look().Object(Node(0)))
	d.Must(err)
	return d.Until(func(v View) bool {
		return v.Object(Node(0)).ID == "" && !slices.ContainsFunc(v.Objects, func(o providers.Object) bool { return o.Phase != providers.Ready })
	})
}

// testReinstall makes a VM again under its name, from other assets.
func testReinstall(t *testing.T, site Site) {
	for name, machine := range site.Machines {
		d := NewDriver(t, site, machine, 1)
		d.GiveAssets("edge-first", 0)
		d.Remember()
		d.Converge()
		d.Restart()
		before := d.Look()

		waiting := d.DeleteInstall()
		for _, o := range waiting.Objects {
			if r := waiting.Resource(o.Key); r.Name == "" || r.Unusable != "" && !o.HoldsData {
				t.Errorf("%s: %s would go while its node waits for assets", name, o.Key)
			}
		}

		d.GiveAssets("edge-second", 0)
		after := d.Converge()
		old, vm := before.Object(Node(0)), after.Object(Node(0))
		if old.Mark.InfraID != "edge-first" || vm.Mark.InfraID != "edge-second" || vm.Mark.Nonce != "" || !slices.Equal(vm.Addresses, old.Addresses) {
			t.Errorf("%s: the VM was %+v, and is %+v", name, old, vm)
		}
		for _, o := range before.Objects {
			stays := !o.HoldsData || o.Disk != nil && o.Disk.Keep == providers.KeepYes
			if now := after.Object(o.Key); now.ID == "" || (now.ID == o.ID) != stays {
				t.Errorf("%s: %s was %s, and is %q", name, o.Key, o.ID, now.ID)
			}
		}
		d.Teardown()
	}
}
