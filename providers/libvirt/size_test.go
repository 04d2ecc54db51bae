package libvirt

import (
	"testing"

	"github.com/planctl/planctl/providers"
)

func TestSizeOfANewNode(t *testing.T) {
	const disks = `disks: [{name: "a", sizeGiB: 5}, {name: "b", sizeGiB: 7, keep: true}]`
	for _, c := range []struct {
		machine  string
		imageGiB int
		want     providers.Quantity
	}{
		{"diskGiB: 20", 16, providers.Quantity{N: 25}},
		{"diskGiB: 10", 16, providers.Quantity{N: 21}},
		{"autostart: true", 16, providers.Quantity{N: 21}},
		{"autostart: true", 0, providers.Quantity{N: 5, Unknown: "image os"}},
	} {
		s := newFixture(t, "nodes: ctlplane: {cpus: 3, memoryMiB: 1024, "+disks+", "+c.machine+"}")
		s.volumeGiB = map[string]int{"os": c.imageGiB}
		got := s.SizeOf(s.cluster, s.cluster.Sets[0], nil)
		if got.VM.Cores.N != 3 || got.VM.MemoryMiB.N != 1024 || got.VM.DiskGiB != c.want || len(got.Volumes) != 1 || got.Volumes[0].SizeGiB != 7 {
			t.Errorf("%s on an image of %d GiB takes %+v", c.machine, c.imageGiB, got)
		}
	}
}

func TestAnOlderMarkTellsItsDisksOnlyThroughItsPlan(t *testing.T) {
	built := newFixture(t, `nodes: ctlplane: disks: [{name: "a", sizeGiB: 5}]`).cluster.Sets[0]
	edited := newFixture(t, `nodes: ctlplane: disks: [{name: "a", sizeGiB: 6}]`).cluster.Sets[0]
	owner := nodeMark("acme", "edge", "edge-ctlplane-0")
	owner.Inputs = built.Machine.Inputs
	d := &domain{mark: newMark(owner, "default")}
	d.mark.Instance, d.mark.RootGiB = "abcd1234", 20
	d.files = []string{"/pool/" + d.mark.volume("a")}
	if got := d.diskGiB(built, 0); got != (providers.Quantity{N: 25}) {
		t.Errorf("with the plan that it was made from, it has %+v", got)
	}
	if got := d.diskGiB(edited, 0); got.Unknown == "" {
		t.Errorf("with another plan, it has %+v", got)
	}
	d.mark.DisksGiB = 5
	if got := d.diskGiB(edited, 30); got != (providers.Quantity{N: 35}) {
		t.Errorf("with a mark of today, and its root disk grown, it has %+v", got)
	}
}
