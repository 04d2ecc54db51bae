package planfile

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func drawMachine(t *rapid.T, role string) Machine {
	some := func(label string) int { return rapid.IntRange(0, 2).Draw(t, role+" "+label) }
	m := Machine{Image: []string{"a", "a", "b"}[some("image")], Networks: [][]string{nil, nil, {"san"}}[some("networks")], RootVolume: Volume{SizeGiB: 50}}
	if m.Flavor = []string{"", "big", "small"}[some("flavor")]; m.Flavor == "" {
		m.CPUs, m.MemoryMiB = 1+some("cpus"), 1024*(1+some("memory"))
	}
	return m
}

func TestEachSetResolvesToTheMachineThatItWasGiven(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cluster := Cluster{Name: "c", Site: "s"}
		for _, name := range []string{"bootstrap", "ctlplane", "arbiter", "worker"} {
			cluster.Sets = append(cluster.Sets, Set{Name: name, Machine: drawMachine(rt, name)})
		}
		cluster.Sets[1].Replicas = new(2)
		plan := Plan{Fleet: Fleet{"f"}, Sites: []Site{{Name: "s", OpenStack: &OpenStack{}}}, Clusters: []Cluster{cluster}}
		text, fleet, err := plan.Format(t.Context())
		if err != nil || len(fleet.Errors()) > 0 {
			rt.Fatalf("%v %v\n%s", err, fleet, text)
		}
		for _, set := range cluster.Sets {
			m := fleet.Cluster("c").Set(set.Name).Machine
			got := Machine{Image: m.Image, Flavor: m.Flavor, Networks: m.Networks, RootVolume: Volume{SizeGiB: m.RootVolume.SizeGiB}}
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
		plan := Plan{
			Fleet: Fleet{"f"}, Sites: []Site{{Name: "s", OpenStack: &OpenStack{}}}, Comments: map[string]string{"cluster.c.openshift": "one\ntwo"},
			Clusters: []Cluster{{Name: "c", Site: "s", Template: "single-node", OpenShift: OpenShift{Extra: extra}}},
		}
		printed, fleet, err := plan.Format(t.Context())
		if err != nil || len(fleet.Errors()) > 0 {
			rt.Fatalf("%v %v\n%s", err, fleet, printed)
		}
		if got := fleet.Cluster("c").OpenShift.Extra; !reflect.DeepEqual(got, extra) {
			rt.Fatalf("got %q, want %q, in:\n%s", got, extra, printed)
		}
	})
}
