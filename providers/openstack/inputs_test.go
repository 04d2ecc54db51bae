package openstack

import (
	"fmt"
	"slices"
	"testing"

	"github.com/planctl/planctl/providers"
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
	born := metadata{inputPrefix + "flavor": "m1.large", undeclaredKey: "cpus"}
	resized := metadata{inputPrefix + "flavor": schema.Undeclared, inputPrefix + "cpus": "8", undeclaredKey: "cpus"}
	shared, set := sharedInputs{}, providers.Mark{Cluster: "edge", Set: "worker"}
	shared.of(set, born)
	want := []schema.Input{{Field: "cpus", Value: "8"}, {Field: "flavor", Value: schema.Undeclared}}
	if got := shared.of(set, resized); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
