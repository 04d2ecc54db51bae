package libvirt

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/go-cmp/cmp"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var update = flag.Bool("update", false, "rewrite testdata")

// The marks, names, UUIDs and MACs in the golden file are on people's hosts, and must not change.
func TestStoredFormat(t *testing.T) {
	s := newFixture(t, `nodes: ctlplane: {uefi: true, networks: ["bridge:br1"], disks: [{name: "data", sizeGiB: 5, keep: true}]}`)
	resources := s.expand()
	node := resources["node edge-ctlplane-0"]
	m := newMark(node.Mark, "default")
	m.Instance, m.Created, m.Inputs, m.Needs = "b1", 1700000000, []markInput{{"image", `a & "b"`}}, []markNeed{{kindImage, "00ff"}}
	domain, _ := node.Spec.(*nodeSpec).definition(m, "/pool", schema.BootIgnition).Marshal()
	network, _ := resources["network edge"].Spec.(*networkSpec).Marshal()
	got := fmt.Sprintf("%s\n%s\n<!-- %s -->\n", domain, network, upload{"acme", "00ff"}.claim("edge"))

	const golden = "testdata/format2.xml"
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	read, err := readMark(string(want))
	if err != nil || read.element() != m.element() {
		t.Errorf("the mark is read as %+v, %v", read, err)
	}
	// Format 1 differs in its number alone.
	first, err := os.ReadFile("testdata/format1.xml")
	if diff := cmp.Diff(strings.ReplaceAll(string(first), `version="1"`, `version="2"`), got); diff != "" || err != nil {
		t.Errorf("%v (-format 1 +got):\n%s", err, diff)
	}
	m.Version = 1
	read, err = readMark(string(first))
	if err != nil || read.element() != m.element() {
		t.Errorf("the mark of format 1 is read as %+v, %v", read, err)
	}
}

func TestAVolumesNameTellsItsOwner(t *testing.T) {
	for _, owner := range []providers.Mark{
		{Fleet: "acme", Cluster: "a-b", Set: "c", Node: "a-b-c-0"},
		{Fleet: "acme", Cluster: "a", Set: "b-c", Node: "a-b-c-0"},
		{Fleet: "acme", Cluster: "a-1", Set: "bootstrap", Node: "a-1-bootstrap"},
	} {
		name := part{owner, rootPart, "b1"}.volume()
		if p, ours := parsePart(name, "acme"); !ours || !cmp.Equal(p.owner, owner) {
			t.Errorf("%s is read as %+v, want %+v", name, p.owner, owner)
		}
		for _, foreign := range [][2]string{{name, "other"}, {name + ".bak", "acme"}, {"x" + name, "acme"}, {owner.Node + ".qcow2", "acme"}, {"", "acme"}} {
			if isOurs(foreign[0], foreign[1]) {
				t.Errorf("fleet %s takes %q for its own", foreign[1], foreign[0])
			}
		}
	}
}

func TestPhases(t *testing.T) {
	const on, off = virt.DomainRunning, virt.DomainShutoff
	for _, test := range []struct {
		mark       mark
		state      virt.DomainState
		phase      providers.Phase
		unfinished bool
	}{
		{mark{}, on, providers.Ready, false},
		{mark{}, off, providers.Stopped, false},
		{mark{}, virt.DomainCrashed, providers.Broken, false},
		{mark{Version: providers.FormatVersion + 1}, on, providers.Unknown, false},
		{mark{Step: stepMaking}, off, providers.Failed, false},
		{mark{Step: stepMaking}, on, providers.Building, true},
		{mark{Step: stepStarting}, off, providers.Building, true},
		{mark{Step: stepStarting, Asked: now() - 60}, on, providers.Building, false},
		{mark{Step: stepStarting, Asked: now() - 600}, on, providers.Building, true},
		{mark{Step: stepStopping, Changed: now(), Asked: now()}, on, providers.Building, false},
		{mark{Step: stepStopping, Changed: now() - 60, Asked: now() - 60}, on, providers.Building, true},
		{mark{Step: stepStopping, Changed: now() - 3600}, on, providers.Building, false},
		{mark{Step: stepStopping, Changed: now() - 3600}, off, providers.Building, true},
	} {
		o := (&domain{mark: &test.mark}).object(test.state, 0)
		if o.Phase != test.phase || (o.Unfinished != "") != test.unfinished || o.HoldsData == (o.Phase == providers.Failed) {
			t.Errorf("%+v in state %d is %+v", test.mark, test.state, o)
		}
	}
}

func TestHostsOffer(t *testing.T) {
	var offered libvirtxml.DomainCaps
	if err := offered.Unmarshal(`<domainCapabilities><os><enum name="firmware"><value>efi</value></enum></os>
		<cpu><mode name="host-passthrough" supported="yes"/><mode name="maximum" supported="yes"/></cpu></domainCapabilities>`); err != nil {
		t.Fatal(err)
	}
	for guests, want := range map[string]string{
		`<arch name="x86_64"><domain type="qemu"/><domain type="kvm"/></arch>`:                                         "kvm host-passthrough true <nil>",
		`<arch name="i686"><domain type="kvm"/></arch></guest><guest><arch name="x86_64"><domain type="qemu"/></arch>`: "qemu maximum true <nil>",
		`<arch name="aarch64"><domain type="qemu"/></arch>`:                                                            " maximum true the host has no QEMU for x86_64: install it there",
	} {
		var caps libvirtxml.Caps
		if err := caps.Unmarshal(`<capabilities><host><cpu><arch>x86_64</arch></cpu></host><guest>` + guests + `</guest></capabilities>`); err != nil {
			t.Fatal(err)
		}
		h, err := hostOf(caps)
		h.choose(offered)
		if got := fmt.Sprintf("%s %s %v %v", h.Engine, h.CPUMode, h.UEFI, err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALostHostIsEmptyAndTakesNothing(t *testing.T) {
	s := newFixture(t, "nodes: ctlplane: {}")
	provider, err := New(&schema.Site{Name: "home", Libvirt: &schema.LibvirtSite{URI: "qemu:///system?socket=" + t.TempDir(), Lost: true}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := provider.Observe(t.Context(), providers.Scope{Fleet: "acme"})
	if err != nil {
		t.Fatal(err)
	}
	request := providers.Request{Cluster: s.cluster, Intents: []providers.Intent{{Name: "edge-ctlplane-0", Set: s.cluster.Sets[0]}}}
	if resources := snapshot.Expander.Expand(request).Resources; len(resources) != 1 || resources[0].Blocked == "" {
		t.Errorf("it offers %+v", resources)
	}
}
