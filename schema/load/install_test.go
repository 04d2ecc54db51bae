package load_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/planctl/planctl/schema/load"
)

func newInstallRoom(t *testing.T) *machineRoom {
	r := newMachineRoom(t)
	r.write("repo/edge/plan.cue", `package plans
cluster: edge: {
	loadBalancer: kind: "octavia"
	openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull", manifests: ["extra/", "secret:more"]}
	nodes: ctlplane: {}
}`)
	r.write("repo/edge/extra/a.yaml", configMap("a"))
	r.write("secrets/more/b.yaml", configMap("b"))
	r.write("secrets/pull", `{"auths": {"quay.io": {}}}`)
	return r
}

func TestOnlyThePublicHashCoversTheInstallersManifests(t *testing.T) {
	r := newInstallRoom(t)
	before := r.cluster()
	var read []string
	for _, m := range before.OpenShift.Manifests {
		read = append(read, fmt.Sprint(m.Path, " ", m.Private, " ", m.Objects))
	}
	if got, want := strings.Join(read, "; "), "edge/extra false [ConfigMap default/a]; secret:more true [ConfigMap default/b]"; got != want {
		t.Errorf("the manifests are %s, want %s", got, want)
	}
	r.write("repo/edge/extra/a.yaml", configMap("c"))
	if after := r.cluster(); after.PublicHash == before.PublicHash || after.Hash != before.Hash {
		t.Errorf("an edited manifest changes the public hash: %t, and the exact one: %t", after.PublicHash != before.PublicHash, after.Hash != before.Hash)
	}
}

func TestSecretsThatOnlyAnInstallNeedsMayGo(t *testing.T) {
	r := newInstallRoom(t)
	before := r.cluster()
	r.must(os.RemoveAll(r.path("secrets/more")))
	r.must(os.Remove(r.path("secrets/pull")))
	after := r.cluster()
	if after.Hash != before.Hash || after.PublicHash != before.PublicHash {
		t.Error("the cluster's hashes have changed")
	}
	if after.OpenShift.PullSecret.Available() || after.OpenShift.Manifests[1].Unavailable != "secret:more does not exist" {
		t.Errorf("an install would go on without them: %+v", after.OpenShift)
	}
}

func TestAnErrorNamesNoObjectOfASecretManifest(t *testing.T) {
	r := newInstallRoom(t)
	r.write("repo/edge/extra/a.yaml", configMap("hunter2"))
	r.write("secrets/more/b.yaml", configMap("hunter2")+"---\n{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: hunter2}}")
	plans, err := load.OpenDir(r.path("repo"))
	r.must(err)
	if problems := load.LoadBothWays(t, r.loader.Secrets, plans).Errors(); len(problems) != 2 || strings.Contains(fmt.Sprint(problems), "hunter2") {
		t.Errorf("want two errors without the name, got %v", problems)
	}
}
