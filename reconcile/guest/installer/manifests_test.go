package installer

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/internal/manifests"
	"github.com/planctl/planctl/schema"
)

func TestManifestsGoByTheirKindAndIdentity(t *testing.T) {
	object := func(apiVersion, kind, namespace string) string {
		return `{"apiVersion":"` + apiVersion + `","kind":"` + kind + `","metadata":{"name":"a","namespace":"` + namespace + `"}}`
	}
	kept := map[string]string{
		"openshift/99_openshift-cluster-api_master-user-data-secret.yaml": "# as it is\n" + object("v1", "Secret", "other"),
		"openshift/config.yaml": object("machineconfiguration.openshift.io/v1", "MachineConfig", ""),
		"manifests/empty.yaml":  "", "manifests/odd.yaml": "no: object",
	}
	dir := t.TempDir()
	for _, files := range []map[string]string{kept, {
		"openshift/arbiter.yaml":            object("machine.openshift.io/v1beta1", "Machine", "m"),
		"manifests/renamed.yml":             object("machine.openshift.io/v1", "ControlPlaneMachineSet", "m"),
		"openshift/list.json":               `{"kind": "List", "items": [` + object("machine.openshift.io/v1beta1", "MachineSet", "m") + "," + object("v1", "Pod", "m") + "]}",
		"cluster-api/machines/10_a.yaml":    object("cluster.x-k8s.io/v1beta1", "Machine", "m"),
		"cluster-api/machines/10_infa.yaml": object("infrastructure.cluster.x-k8s.io/v1beta1", "OpenStackMachine", "m"),
		"manifests/cvo-overrides.yaml":      object("config.openshift.io/v1", "ClusterVersion", "openshift-cluster-version"),
	}} {
		for name, content := range files {
			write(t, filepath.Join(dir, name), content, 0o600)
		}
	}
	root := must(os.OpenRoot(dir))
	defer root.Close()
	err := editManifests(root, []schema.ManifestObject{
		{APIVersion: "config.openshift.io/v2", Kind: "ClusterVersion", Name: "a", Content: schema.NewFile("", []byte(`{"own": "yes"}`))},
		{APIVersion: "v1", Kind: "Secret", Name: "a", Namespace: "mine", Content: schema.NewFile("", []byte(`{"own": 9007199254740993}`))},
	})
	if err != nil {
		t.Fatal(err)
	}
	kept["openshift/list.json"], kept["manifests/cvo-overrides.yaml"] = object("v1", "Pod", "m"), "own: \"yes\"\n"
	kept[fileFor(schema.ManifestObject{Kind: "Secret", Name: "a"}, manifests.Identity("v1", "Secret", "mine", "a"))] = "own: 9007199254740993\n"
	got := map[string]string{}
	for _, name := range append(must(fs.Glob(root.FS(), "*/*.*")), must(fs.Glob(root.FS(), "*/*/*"))...) {
		got[name] = string(must(root.ReadFile(name)))
	}
	if diff := cmp.Diff(kept, got); diff != "" {
		t.Error(diff)
	}

	write(t, dir+"/openshift/nameless.yaml", "kind: MachineSet", 0o600)
	if err := editManifests(root, nil); err == nil || !strings.Contains(err.Error(), "nameless.yaml may build machines") {
		t.Errorf("got %v", err)
	}
}
