package openstack

import (
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

// The image cannot even be found, which matters only to a replacement.
func TestResizeLeavesAnOnCreateInputOutdated(t *testing.T) {
	simulate(t, fromImage, 1, func(t *testing.T, r rig) {
		before := r.Converge().Object(worker)
		r.Set().OnCreate = []string{"image"}
		r.Edit(func(m *schema.Machine) { m.Image, m.Flavor = "no-such-image", "m1.large" })
		if _, err := r.Drift(r.Look(), 0); err != nil {
			t.Fatal(err)
		}
		view := r.Until(func(view conformance.View) bool {
			changes, err := r.Drift(view, 0)
			r.Must(err)
			vm, pending := view.Object(worker), providers.Pending(r.Set(), changes)
			if len(pending) == 0 && vm.Unfinished == "" {
				return vm.Phase == providers.Ready
			}
			r.Must(r.Provider.Update(t.Context(), vm, view.Resource(worker), pending, view.Needs()))
			return false
		})
		vm := view.Object(worker)
		if left := providers.InputChanges(r.Set().Machine, vm.Mark); vm.ID != before.ID || len(left) != 1 || left[0].Field != "image" {
			t.Errorf("after the resize, the mark of %s differs by %v; want the same VM with its old image", vm.ID, left)
		}
	})
}
