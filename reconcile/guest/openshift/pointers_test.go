package openshift

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// pointerConfig is as Go marshals Ignition's types. It takes a version, and further sections.
const pointerConfig = `{"ignition":{"config":{"merge":[{"source":"https://api-int.edge.example.com:22623/config/worker"}]},"version":"%s"}%s}`

func TestNewNodesGetTheClustersOwnPointers(t *testing.T) {
	secret := func(content string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, data: {userData: %q}}`, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	config := fmt.Sprintf(pointerConfig, "3.2.0", "")
	api := &fakeAPI{T: t, objects: map[string]string{"worker-user-data-managed": secret(config), "master-user-data-managed": secret("password: hunter2")}}
	view := viewOf("4.22.3", providers.State{})
	for _, asset := range []string{"", schema.AssetBootstrap, schema.AssetCtlplane, schema.AssetArbiter, schema.AssetWorker, schema.AssetWorker} {
		view.Cluster.Sets = append(view.Cluster.Sets, &schema.NodeSet{Asset: asset})
	}
	if found := api.session(view).inspectPointers(t.Context()); found.Pointers != nil || len(api.asked) > 0 {
		t.Errorf("during bootstrap: asked for %s", api.asked)
	}

	view.Home().Record.BootstrapEnded = true
	found := api.session(view).inspectPointers(t.Context())
	worker, ctlplane := found.Pointers[schema.AssetWorker], found.Pointers[schema.AssetCtlplane]
	if len(found.Pointers) != 2 || len(api.asked) != 3 {
		t.Fatalf("found %v by asking for %s", found.Pointers, api.asked)
	}
	if content, _ := worker.Bytes(); string(content) != config || !worker.IsPrivate() || !strings.HasSuffix(worker.Name, "/worker-user-data-managed") {
		t.Errorf("%s has %s", worker, content)
	}
	if notes := fmt.Sprint(found.Notes); ctlplane.Available() || !strings.Contains(notes, "master-user-data-managed has no Ignition config") || strings.Contains(notes, "hunter2") {
		t.Errorf("the notes are %s", notes)
	}

	api.statuses = map[string]int{"worker-user-data-managed": http.StatusBadGateway}
	if found := api.session(view).inspectPointers(t.Context()); found.Pointers != nil {
		t.Errorf("one that cannot be read passes for one that is missing: %v", found.Pointers)
	}
}

func TestAPointerSuitsTheImageOfTheInstall(t *testing.T) {
	const empty, more = `,"kernelArguments":{},"passwd":{},"storage":{},"systemd":{}`, `,"kernelArguments":{"shouldExist":["a"]}`
	for _, c := range []struct{ version, sections, wantVersion, wantSections string }{
		{"3.5.0", empty, "3.2.0", ""},
		{"3.17.0", empty, "3.2.0", ""},
		{"3.1.0", "", "3.1.0", ""},
		{"3.5.0", more, "3.5.0", more},
	} {
		got, err := pointerFile("it", fmt.Appendf(nil, pointerConfig, c.version, c.sections)).Bytes()
		if string(got) != fmt.Sprintf(pointerConfig, c.wantVersion, c.wantSections) {
			t.Errorf("%s with %s: got %s and %v", c.version, c.sections, got, err)
		}
	}
}
