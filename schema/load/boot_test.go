package load_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

func TestASecretCloudInitIsInNoPublicHash(t *testing.T) {
	r := newMachineRoom(t)
	r.write("repo/edge/plan.cue", "package plans\n"+`cluster: edge: nodes: ctlplane: cloudInit: "secret:node.yaml"`)
	r.write("secrets/node.yaml", "#cloud-config\npassword: 1111")
	before := r.cluster()
	r.write("secrets/node.yaml", "#cloud-config\npassword: 1112")
	after := r.cluster()
	if after.Hash == before.Hash || after.PublicHash != before.PublicHash {
		t.Errorf("the hash went from %s to %s, and the public one from %s to %s", before.Hash, after.Hash, before.PublicHash, after.PublicHash)
	}
	if inputs := after.Sets[0].Machine.Inputs; !slices.ContainsFunc(inputs, schema.Input.MayCoverSecret) {
		t.Errorf("the node may read all of %v", inputs)
	}
}

func TestCloudInitHasToFitNovaOnceCompressed(t *testing.T) {
	var random strings.Builder
	for range 4000 {
		random.WriteString(rand.Text())
	}
	for text, fits := range map[string]bool{strings.Repeat("a", random.Len()): true, random.String(): false} {
		r := newMachineRoom(t)
		r.write("repo/edge/plan.cue", "package plans\n"+`cluster: edge: nodes: ctlplane: cloudInit: "node.sh"`)
		r.write("repo/edge/node.sh", "#!/bin/sh\n# "+text)
		plans, err := load.OpenDir(r.path("repo"))
		r.must(err)
		fleet := load.LoadBothWays(t, load.Secrets{}, plans)
		if fleet.Whole != fits || strings.Contains(fmt.Sprint(fleet.Errors()), "too large for Nova") == fits {
			t.Errorf("a script of which fits is %v gives %v", fits, fleet.Errors())
		}
	}
}
