package conformance

import (
	"github.com/planctl/planctl/providers"
)

// foretell returns what the first worker will take once it is made, or resized if it exists.
func (d *Driver) foretell(view View) providers.NodeSize {
	var resized *providers.Object
	if workers := view.nodes(d.Set().Name); len(workers) > 0 && !view.managesSets() {
		resized = &workers[0]
	}
	return view.Expander.SizeOf(d.Cluster, d.Set(), resized)
}

// checkSizes fails unless each worker, with all its parts, takes what was foretold. Only its disk may
// have been unknown then, as an image is measured once it is on the site.
func (d *Driver) checkSizes(view View, foretold providers.NodeSize) {
	t := d.t
	t.Helper()
	if foretold.VM.DiskGiB.Unknown != "" {
		foretold.VM.DiskGiB = view.Expander.SizeOf(d.Cluster, d.Set(), nil).VM.DiskGiB
	}
	want := foretold.VM
	for _, volume := range foretold.Volumes {
		want.DiskGiB.N += volume.SizeGiB
	}
	if want != providers.KnownSize(want.Cores.N, want.MemoryMiB.N, want.DiskGiB.N) || min(want.Cores.N, want.MemoryMiB.N, want.DiskGiB.N) <= 0 {
		t.Errorf("a worker is said to take %+v", want)
	}
	for _, vm := range view.nodes(d.Set().Name) {
		got := vm.Takes()
		for _, part := range view.Objects {
			if part.Mark.Node == vm.Name && part.Kind != providers.KindNode {
				got.DiskGiB.N += part.Takes().DiskGiB.N
				got.DiskGiB.Unknown += part.Takes().DiskGiB.Unknown
			}
		}
		if got != want {
			t.Errorf("%s takes %+v, and %+v was foretold", vm.Key, got, want)
		}
	}
}
