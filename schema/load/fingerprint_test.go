package load_test

import (
	"os"
	"strings"
	"testing"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const secretivePlan = `package plans
cluster: edge: {
	kubeconfig: "secret:kubeconfig"
	postInstall: ["apps", "secret:apps"]
	nodes: ctlplane: {
		ignition: "node.ign"
		files: [{path: "/a", source: "secret:pin"}, {path: "/b", source: "sealed"}, {path: "/c", source: "twin"}, {path: "/d", source: "motd"}]
		units: [{name: "a.service", source: "secret:a.service"}]
	}
}`

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + ", namespace: default}\n"
}

func (r *machineRoom) writeSealed(name, content string) {
	r.must(os.RemoveAll(r.path(name + ".age")))
	r.write(name, content)
	r.seal(name)
}

// cluster loads the plan with its secrets, and demands the same public hash without them.
func (r *machineRoom) cluster() *schema.Cluster {
	r.t.Helper()
	plans, err := load.OpenDir(r.path("repo"))
	r.must(err)
	with, without := load.LoadBothWays(r.t, r.loader.Secrets, plans), load.LoadBothWays(r.t, load.Secrets{}, plans)
	if !with.Whole || !without.Whole {
		r.t.Fatal(with.Errors(), without.Errors())
	}
	if with.Cluster("edge").PublicHash != without.Cluster("edge").PublicHash {
		r.t.Error("the public hash depends on whether the secrets are at hand")
	}
	return with.Cluster("edge")
}

func TestPublicHashFollowsTheRepositoryAlone(t *testing.T) {
	r := newMachineRoom(t)
	for name, content := range map[string]string{
		"repo/edge/plan.cue": secretivePlan, "repo/edge/motd": "hello", "repo/edge/node.ign": `{"ignition": {"version": "3.2.0"}}`,
		"repo/edge/apps/kustomization.yaml": "resources: [a.yaml, ../more]", "repo/edge/apps/a.yaml": configMap("a"),
		"secrets/pin": "1111", "secrets/a.service": "[Unit]\n", "secrets/apps/c.yaml": configMap("c"),
	} {
		r.write(name, content)
	}
	r.writeSealed("repo/edge/more/kustomization.yaml", "resources: [../other]")
	r.write("repo/edge/other/kustomization.yaml", "resources: []\nnamespace: a")
	r.writeSealed("repo/edge/sealed", "2222")
	r.writeSealed("repo/edge/twin", "3333")

	before := r.cluster()
	for _, edit := range []struct {
		name          string
		write         func(name, content string)
		content       string
		exact, public bool // whether they change
	}{
		{"secrets/pin", r.write, "1112", true, false},
		{"secrets/a.service", r.write, "[Service]\n", true, false},
		{"secrets/apps/d.yaml", r.write, configMap("d"), false, false},
		{"repo/edge/twin", r.write, "3333", false, false},
		{"repo/edge/twin", r.write, "3334", true, false},
		{"repo/edge/sealed", r.writeSealed, "2222", false, true},
		{"repo/edge/motd", r.write, "goodbye", true, true},
		{"repo/edge/node.ign", r.write, `{"ignition":{"version":"3.2.0"}}`, false, false},
		{"repo/edge/node.ign", r.write, `{"ignition":{"version":"3.3.0"}}`, true, true},
		{"repo/edge/apps/a.yaml", r.write, strings.ReplaceAll(configMap("a"), "\n", "\r\n"), false, false},
		{"repo/edge/apps/a.yaml", r.write, configMap("e"), false, true},
		{"repo/edge/plan.cue", r.write, strings.Replace(secretivePlan, `"/a"`, `"/z"`, 1), true, true},
	} {
		edit.write(edit.name, edit.content)
		after := r.cluster()
		if exact, public := after.Hash != before.Hash, after.PublicHash != before.PublicHash; exact != edit.exact || public != edit.public {
			t.Errorf("%s as %q: the hash changed %v, and the public hash %v", edit.name, edit.content, exact, public)
		}
		before = after
	}
}
