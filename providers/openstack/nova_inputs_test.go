package openstack

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

func TestAnyNumberOfInputsFitsNovaAndReadsBack(t *testing.T) {
	inputs := []schema.Input{{Field: "flavor", Value: "m1.large"}}
	for n := range 60 {
		inputs = append(inputs, schema.Input{Field: fmt.Sprintf("input%02d", n), Value: schema.Undeclared})
		items := metadata{}
		items.setInputs(inputs)
		if got := items.inputs(); !slices.Equal(got, inputs) || len(items[undeclaredKey]) > maxMark || n < 30 && len(items) != 2 {
			t.Fatalf("%v reads as %v", items, got)
		}
	}
}

func TestAResizedServerHasItsOwnInputs(t *testing.T) {
	created := metadata{inputPrefix + "flavor": "m1.large", undeclaredKey: "cpus"}
	resized := metadata{inputPrefix + "flavor": schema.Undeclared, inputPrefix + "cpus": "8", undeclaredKey: "cpus"}
	shared, set := sharedInputs{}, providers.Mark{Cluster: "edge", Set: "worker"}
	shared.of(set, created)
	want := []schema.Input{{Field: "cpus", Value: "8"}, {Field: "flavor", Value: schema.Undeclared}}
	if got := shared.of(set, resized); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A guest reads its server's metadata, and not its tags.
func testInputTags(t *testing.T, site conformance.Site) {
	p := newPerson(t, site)
	p.plan = `firewall: false, nodes: ctlplane: {replicas: 1, files: [{path: "/etc/pin", content: "111111"}]}`
	p.converge()
	at := nodeKind{}.url(p.objects()[nodeKey("edge-ctlplane-0")])
	vm, _, err := api.Find[server](t.Context(), p.client, at, "server")
	p.must(err)
	if strings.Contains(fmt.Sprint(vm.Metadata), schema.HashPrefix) {
		t.Errorf("the guest can read %v", vm.Metadata)
	}

	p.edit("111111", "222222")
	contains(t, reportText(p.diff()), "files changed")

	tags := api.Nova.At("servers", vm.ID, "tags")
	err = p.client.Put(t.Context(), tags, byHand{"tags": []string{strings.Join(vm.Tags, ",")}}.body)
	if err == nil || strings.Contains(err.Error(), schema.HashPrefix) {
		t.Errorf("a refused tag gave: %v", err)
	}

	p.remove(tags)
	p.expect(0, "edge-ctlplane-0 has lost planctl's tags, and is not compared with the plan's files")
}
