package kubernetes

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

// generated returns the Secret that kustomize makes of a PIN, and names after it.
func generated(t *testing.T, pin string) schema.Manifest {
	objects, err := manifests.Render(fstest.MapFS{
		"app/kustomization.yaml": {Data: []byte("secretGenerator: [{name: door, files: [pin]}]")},
		"app/pin":                {Data: []byte(pin)},
	}, "app", true)
	if err != nil {
		t.Fatal(err)
	}
	o := objects[0]
	return schema.Manifest{Path: "app", Objects: []schema.ManifestObject{
		{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, Content: schema.NewFile("app", o.JSON)},
	}}
}

func TestAGeneratedNameShowsNoHashOfItsSecret(t *testing.T) {
	const want = "adds Secret door-*; no longer has, and leaves in place, Secret door-*"
	old := receiptOf(generated(t, "old"))
	for pin := range 20 {
		if got := describe(old, receiptOf(generated(t, fmt.Sprint(pin)))); got != want {
			t.Errorf("the diff says %q", got)
		}
	}
}
