package daemon

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/gitsource"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// pushedPlan changes with each commit, and its comment is large enough for a kept copy to show.
const pushedPlan = `package plans
fleet: name: "acme"
site: east: openstack: cloud: "sandbox"
cluster: edge: {
	site: "east"
	machine: {image: "rhcos", flavor: "m1.large"}
	nodes: {ctlplane: replicas: 1, worker: {replicas: %d, labels: push: "%d"}}
}
// %s
`

// invalid and workers script the commits: now and then one is broken, or scales the cluster.
func invalid(push int) bool { return push%50 == 7 }
func workers(push int) int  { return 1 + push/150%2 }

// history makes a bare repository with all the commits, on no branch yet, and serves it with git http-backend.
func history(t *testing.T, pushes int) (url, branchFile string, commits []string) {
	dir := t.TempDir()
	env := []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(input)
		output, err := cmd.Output()
		check(t, err)
		return strings.TrimSpace(string(output))
	}
	var stream strings.Builder
	for i := range pushes {
		plan := fmt.Sprintf(pushedPlan, workers(i), i, strings.Repeat("-", 8<<10))
		if invalid(i) {
			plan += "{"
		}
		fmt.Fprintf(&stream, "commit refs/all\ncommitter test <test@example.com> %d +0000\ndata 0\nM 644 inline plan.cue\ndata %d\n%s\n", 1e9+i, len(plan), plan)
	}
	git("", "init", "--bare", "--template=", "--initial-branch=main")
	git(stream.String(), "fast-import", "--quiet")
	commits = strings.Fields(git("", "rev-list", "--reverse", "refs/all"))
	server := httptest.NewServer(&cgi.Handler{Path: filepath.Join(git("", "--exec-path"), "git-http-backend"), Env: env})
	t.Cleanup(server.Close)
	return server.URL, write(t, dir, "refs/heads/main", commits[0]), commits
}

type footprint struct{ heapKiB, goroutines, files int }

// measure takes the least heap of several: a pass that is under way adds to some, and a leak to all.
func measure() footprint {
	descriptors, _ := os.ReadDir("/dev/fd") // before the collector closes any that leaked
	heaps := make([]int, 20)
	for i := range heaps {
		time.Sleep(20 * time.Millisecond)
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		heaps[i] = int(stats.HeapAlloc >> 10)
	}
	return footprint{slices.Min(heaps), runtime.NumGoroutine(), len(descriptors)}
}

// followPushes has a whole daemon take each commit at a call of its webhook, and converge on the sandbox.
// It returns the footprint after a tenth of them, and at the end.
func followPushes(t *testing.T, pushes int) (early, late footprint) {
	url, branchFile, commits := history(t, pushes)
	cloud := sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1})
	site := httptest.NewServer(cloud)
	t.Cleanup(site.Close)
	repo, err := gitsource.Open(gitsource.Options{URL: url, CacheDir: t.TempDir()})
	check(t, err)
	source, err := Repository(repo, "", load.Secrets{})
	check(t, err)
	d, address := start(t, Options{
		Source: source, Exposure: Exposure{WebhookSecretFile: write(t, t.TempDir(), "secret", "shared")},
		Open: func(plan *schema.Site, onRequest func(string, int, time.Duration)) (providers.Provider, error) {
			return openstack.New(plan, openstack.Options{Env: clouds.FromYAML(sandbox.CloudsYAML(site.URL)), OnRequest: onRequest})
		},
	})

	for i, commit := range commits {
		check(t, os.Rename(write(t, filepath.Dir(branchFile), "main.lock", commit), branchFile))
		answers(t, http.DefaultClient, 202, "POST http://"+address+"/webhook", "", "X-Gitlab-Token", "shared")
		taken := func() bool {
			if invalid(i) {
				return d.current().revision.Commit == commit
			}
			clusters := d.Result().Report.Clusters
			return len(clusters) == 1 && clusters[0].Commit == commit
		}
		for deadline := time.Now().Add(time.Minute); !taken(); time.Sleep(2 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("push %d was not taken: %s\n%+v", i, d.current().failure, d.Result().StatusDocument())
			}
		}
		if servers := len(cloud.Servers()); servers != 1+workers(i) {
			t.Fatalf("push %d: the cloud has %d servers", i, servers)
		}
		if i%10 == 0 {
			answers(t, http.DefaultClient, 200, "GET http://"+address+"/metrics", "")
			answers(t, http.DefaultClient, 200, "GET http://"+address+"/api/v1/clusters", "")
		}
		cloud.ResetRequests()
		if i == pushes/10 {
			early = measure()
		}
	}
	late = measure()
	runtime.KeepAlive(commits)
	return early, late
}

func TestTheWebhookBringsEachPush(t *testing.T) { followPushes(t, 10) }
