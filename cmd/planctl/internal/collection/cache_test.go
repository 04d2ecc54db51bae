package collection

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/planctl/planctl/schema/load"
)

const template = `package plans

template: edge: {title: "Edge", cluster: nodes: ctlplane: {image: "rhcos", flavor: "m1.large"}}
`

// A host serves one commit of a collection over HTTP.
type host struct {
	url, commit string
	down        atomic.Bool
}

func newHost(t *testing.T) *host {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "edge.cue"), []byte(template), 0o600); err != nil {
		t.Fatal(err)
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@planctl.invalid"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	git("init")
	git("add", "--all")
	git("commit", "--message", "first")
	h := &host{commit: git("rev-parse", "HEAD")}
	backend := &cgi.Handler{Path: filepath.Join(git("--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL + "/.git"
	return h
}

func TestOnlyASoundCacheServesOffline(t *testing.T) {
	h, dir := newHost(t), t.TempDir()
	fetch := func() error {
		files, err := (&Cache{dir: dir}).Fetch(t.Context(), h.url, h.commit)
		if err != nil {
			return err
		}
		if data, err := fs.ReadFile(files, "edge.cue"); string(data) != template {
			t.Fatalf("read %q, %v", data, err)
		}
		return nil
	}
	for _, down := range []bool{false, true} {
		h.down.Store(down)
		if err := fetch(); err != nil {
			t.Fatalf("with the host down %v: %v", down, err)
		}
	}

	file := filepath.Join(dir, h.commit+".zip")
	archive, _ := os.ReadFile(file)
	archive[bytes.Index(archive, []byte("edge.cue"))+40]++
	if err := os.WriteFile(file, archive, 0o600); err != nil {
		t.Fatal(err)
	}
	if fetch() == nil {
		t.Fatal("a damaged cache was used")
	}
	h.down.Store(false)
	if err := fetch(); err != nil {
		t.Fatalf("a damaged cache was not replaced: %v", err)
	}
}

func TestAHostThatIsDownHoldsOnlyItsUsersAndOnlyUntilItIsBack(t *testing.T) {
	h := newHost(t)
	plan := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte("package plans\n" + text)} }
	source := load.Source{Dir: ".", Fetch: new(Cache).Fetch, FS: fstest.MapFS{
		"fleet.cue":  plan(`fleet: name: "acme", site: east: openstack: {}, collection: far: {git: "` + h.url + `", commit: "` + h.commit + `"}`),
		"a/plan.cue": plan(`cluster: a: {site: "east", template: "far/edge"}`),
		"b/plan.cue": plan(`cluster: b: {site: "east", template: "single-node"}`),
	}}
	var loader load.Loader
	h.down.Store(true)
	if fleet := loader.Load(t.Context(), source); fleet.Whole || fleet.Cluster("a") != nil || fleet.Cluster("b") == nil {
		t.Fatalf("with the host down: %+v", fleet)
	}
	h.down.Store(false)
	if fleet := loader.Load(t.Context(), source); !fleet.Whole || fleet.Cluster("a") == nil {
		t.Fatalf("with the host back: %+v", fleet)
	}
}
