package importer

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func drawMachine(t *rapid.T, role string) machineSpec {
	some := func(label string) int { return rapid.IntRange(0, 2).Draw(t, role+" "+label) }
	m := machineSpec{Image: []string{"a", "a", "b"}[some("image")], Networks: [][]string{nil, nil, {"san"}}[some("networks")], RootVolume: volumeSpec{SizeGiB: 50}}
	m.Flavor = []string{"", "big", "small"}[some("flavor")]
	if m.Flavor == "" {
		m.CPUs, m.MemoryMiB = 1+some("cpus"), 1024*(1+some("memory"))
	}
	return m
}

func TestEachSetResolvesToTheMachineThatItWasGiven(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cluster := clusterSpec{Name: "c", Site: "s"}
		for _, name := range []string{"bootstrap", "ctlplane", "arbiter", "worker"} {
			cluster.Sets = append(cluster.Sets, setSpec{Name: name, Machine: drawMachine(rt, name)})
		}
		cluster.Sets[1].Replicas = new(2)
		plan := planFile{Fleet: fleetSpec{"f"}, Sites: []siteSpec{{Name: "s", OpenStack: &openStackSpec{}}}, Clusters: []clusterSpec{cluster}}
		text, fleet, err := plan.print(t.Context())
		if err != nil || len(fleet.Errors()) > 0 {
			rt.Fatalf("%v %v\n%s", err, fleet, text)
		}
		for _, set := range cluster.Sets {
			m := fleet.Cluster("c").Set(set.Name).Machine
			got := machineSpec{Image: m.Image, Flavor: m.Flavor, Networks: m.Networks, RootVolume: volumeSpec{SizeGiB: m.RootVolume.SizeGiB}}
			if m.Flavor == "" { // A flavor wins over sizes.
				got.CPUs, got.MemoryMiB = m.CPUs, m.MemoryMiB
			}
			if !reflect.DeepEqual(got, set.Machine) {
				rt.Fatalf("%s is %+v, want %+v, in:\n%s", set.Name, got, set.Machine, text)
			}
		}
	})
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{`"`, `"""`, `\`, `\(x)`, "\n", "\r", "\t", "\x00", "}", "#", "//", "_a", " ", "é", "\ufeff"})
	rapid.Check(t, func(rt *rapid.T) {
		text := "x"
		for _, piece := range rapid.SliceOfN(pieces, 0, 6).Draw(rt, "pieces") {
			text += piece
		}
		text = text[rapid.IntRange(0, min(1, len(text)-1)).Draw(rt, "start"):]
		extra := map[string]any{text: []any{text}, "true": true, "n": int64(-1)}
		plan := planFile{
			Fleet: fleetSpec{"f"}, Sites: []siteSpec{{Name: "s", OpenStack: &openStackSpec{}}}, Comments: map[string]string{"cluster.c.openshift": "one\ntwo"},
			Clusters: []clusterSpec{{Name: "c", Site: "s", Template: "single-node", OpenShift: openShiftSpec{Extra: extra}}},
		}
		printed, fleet, err := plan.print(t.Context())
		if err != nil || len(fleet.Errors()) > 0 {
			rt.Fatalf("%v %v\n%s", err, fleet, printed)
		}
		if got := fleet.Cluster("c").OpenShift.Extra; !reflect.DeepEqual(got, extra) {
			rt.Fatalf("got %q, want %q, in:\n%s", got, extra, printed)
		}
	})
}
