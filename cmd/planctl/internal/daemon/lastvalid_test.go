package daemon

import (
	"crypto/ed25519"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema/load"
)

func TestAStartOnAnErrorTakesNoPlanFromACommitWhoseSignatureWasNotChecked(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "plan.cue", `package plans
fleet: name: "acme"
site: east: openstack: cloud: "east"
cluster: edge: {site: "east", machine: {image: "rhcos", flavor: "m1.large"}, nodes: ctlplane: replicas: 1}
`)
	git := exec.Command("sh", "-ec", `git init -q; for i in '' {; do echo $i >>plan.cue; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm x; done`)
	git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	check(t, err)
	keys := write(t, t.TempDir(), "keys", string(ssh.MarshalAuthorizedKey(key)))

	open := func(trusted ...string) *gitsource.Repo {
		repo, err := gitsource.Open(gitsource.Options{URL: dir, TrustedKeyFiles: trusted})
		check(t, err)
		return repo
	}
	commit, err := open().Fetch(t.Context())
	check(t, err)
	observes := func(source Source, err error) bool {
		check(t, err)
		revision, err := source.load(t.Context(), commit, reconcile.Revision{})
		check(t, err)
		return revision.Invalid("edge") != ""
	}
	if !observes(Repository(open(), "", load.Secrets{})) || !observes(Folder(dir, load.Secrets{})) {
		t.Error("the last valid plan is not found")
	}
	if observes(Repository(open(keys), "", load.Secrets{})) {
		t.Error("an earlier commit is trusted")
	}
}
