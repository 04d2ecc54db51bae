package load_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/schema/load"
)

// A machineRoom is a folder with a repository, a secrets folder and a key side by side.
type machineRoom struct {
	t      *testing.T
	dir    string
	loader load.Loader
}

func newMachineRoom(t *testing.T) *machineRoom {
	r := &machineRoom{t: t, dir: t.TempDir()}
	r.loader.Secrets = load.Secrets{Dir: r.path("secrets"), AgeKey: r.path("secrets/key")}
	key, err := age.GenerateX25519Identity()
	r.must(err)
	r.write("secrets/key", key.String())
	r.write("repo/.git/config", "private")
	r.write("repo/base.cue", load.BasePlan)
	r.write("outside", "private")
	return r
}

func (r *machineRoom) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *machineRoom) path(name string) string { return filepath.Join(r.dir, name) }

func (r *machineRoom) write(name, content string) {
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.must(os.WriteFile(r.path(name), []byte(content), 0o600))
}

func (r *machineRoom) link(name, target string) { r.must(os.Symlink(target, r.path(name))) }

func (r *machineRoom) seal(name string) {
	sealer, err := secrets.NewSealer(r.path("secrets/key"), nil)
	r.must(err)
	_, err = sealer.Seal(secrets.Job{From: r.path(name), To: r.path(name + ".age")})
	r.must(err)
	r.must(os.Remove(r.path(name)))
}

// load returns the content of a plan's one file and its input, or else the plan's errors.
func (r *machineRoom) load(source string) (content, input string) {
	r.write("repo/edge/plan.cue", fmt.Sprintf("package plans\ncluster: edge: nodes: ctlplane: files: [{path: \"/a\", source: %q}]", source))
	plans, err := load.OpenDir(r.path("repo"))
	r.must(err)
	fleet := r.loader.Load(r.t.Context(), plans)
	load.LoadBothWays(r.t, r.loader.Secrets, plans)
	if len(fleet.Errors()) > 0 {
		return fmt.Sprint(fleet.Errors()), ""
	}
	machine := fleet.Cluster("edge").Set("ctlplane").Machine
	for _, in := range machine.Inputs {
		if in.Field == "files" {
			input = in.Value
		}
	}
	data, err := machine.Files[0].Content.Bytes()
	if err != nil {
		return err.Error(), input
	}
	if shown := fmt.Sprintf("%v %+v %#v", machine, machine, *machine.Files[0].Content); strings.Contains(shown, string(data)) {
		r.t.Errorf("a machine prints its file: %s", shown)
	}
	return string(data), input
}

func TestPlansReadOnlyTheAllowedFolders(t *testing.T) {
	r := newMachineRoom(t)
	r.write("repo/common/motd", "allowed")
	r.write("repo/edge/own", "allowed")
	r.link("repo/edge/inside", "../common")
	r.link("repo/edge/up", "../../outside")
	r.link("repo/edge/parent", "../..")
	r.link("repo/edge/absolute", r.path("outside"))
	r.link("repo/edge/git", "../.git")
	r.link("repo/edge/loop", "loop")
	r.link("repo/edge/twin.age", "../../outside")
	// This is how Kubernetes mounts a Secret.
	r.write("secrets/..2030_01_01/token", "allowed")
	r.link("secrets/..data", "..2030_01_01")
	r.link("secrets/token", "..data/token")
	r.link("secrets/up", "../outside")

	for source, want := range map[string]string{
		"own": "allowed", "../common/motd": "allowed", "inside/motd": "allowed", "secret:token": "allowed",

		"../../outside":     "outside the repository",
		r.path("outside"):   "outside the repository",
		"secret:../outside": "not inside --secrets-dir",
		"secret:/outside":   "not inside --secrets-dir",
		"up":                "leads out",
		"parent/outside":    "leads out",
		"absolute":          "leads out",
		"twin":              "leads out",
		"secret:up":         "leads out",
		"../.git/config":    "leads into .git",
		"git/config":        "leads into .git",
		"loop":              "circle",
		"secret:key":        "is the age key itself",
		"../common":         "not a regular file",
		"gone":              "edge/gone does not exist",
	} {
		if got, _ := r.load(source); !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("%s gives %q, want %q", source, got, want)
		}
	}
}

func TestInputFollowsTheContentAlone(t *testing.T) {
	r := newMachineRoom(t)
	r.write("repo/edge/file", "first-content")
	_, first := r.load("file")
	r.seal("repo/edge/file")
	r.write("secrets/file", "first-content")
	for _, source := range []string{"file", "file.age", "secret:file"} {
		if content, input := r.load(source); content != "first-content" || input != first {
			t.Errorf("%s gives %q with the input %q, want %q", source, content, input, first)
		}
	}
	r.write("secrets/file", "second-content")
	if content, input := r.load("secret:file"); content != "second-content" || input == first {
		t.Errorf("a changed secret gives %q with the input %q", content, input)
	}
	r.loader = load.Loader{}
	for source, want := range map[string]string{"file": "needs --age-key", "secret:file": "needs --secrets-dir"} {
		if why, input := r.load(source); !strings.Contains(why, want) || input != "" {
			t.Errorf("with no secrets, %s gives %q with the input %q", source, why, input)
		}
	}
}
