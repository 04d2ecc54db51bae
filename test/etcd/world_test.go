//go:build lab

package etcd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/etcd"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const planText = `package plans
fleet: name: "acme"
site: east: openstack: cloud: "sandbox"
cluster: db: {
	site: "east"
	machine: {image: "rhcos", flavor: "m1.medium"}
	network: existing: "loopback"
	etcd: {
		clientPort: 23379, peerPort: 23380, peerTLS: false
		tls: {ca: *"ca.crt" | string, cert: "client.crt", key: "client.key", serverName: "127.0.0.1"}
	}
	nodes: ctlplane: {replicas: *3 | int, update: "rolling"}
	%s
}
`

// A world is a cloud with one cluster, "db".
type world struct {
	t     *testing.T
	dir   string
	cloud *sandbox.Cloud
	// crashed holds the IDs of the servers whose etcd is dead, and astray the names of those
	// whose etcd starts a cluster of its own.
	crashed, astray sync.Map

	mu     sync.Mutex
	writes []string
}

// newWorld returns one in which three voters are up and hold the key "canary".
func newWorld(t *testing.T) *world {
	t.Parallel()
	return newWorldWith(t, "")
}

// newWorldWith builds the cluster with more fields in its plan.
func newWorldWith(t *testing.T, more string) *world {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Fatalf("%v; install conda-forge's etcd, as .ci/run does", err)
	}
	w := &world{t: t, dir: t.TempDir(), cloud: sandbox.New(sandbox.Options{})}
	// Each node's etcd listens on the node's own address.
	w.cloud.AddSharedNetwork("loopback", netip.MustParsePrefix(fmt.Sprintf("127.%d.%d.0/24", 1+rand.N(250), rand.N(250))))
	authority := kubetest.NewAuthority(t)
	w.write("ca.crt", authority.Cert)
	for _, name := range []string{"server", "client"} {
		cert, key := authority.Issue(t, name, time.Now().Add(time.Hour))
		w.write(name+".crt", cert)
		w.write(name+".key", key)
	}
	var guests sync.WaitGroup
	guests.Go(w.runGuests)
	t.Cleanup(func() {
		guests.Wait()
		for _, server := range w.cloud.Servers() {
			if log, _ := os.ReadFile(w.logOf(server)); t.Failed() {
				t.Logf("the log of %s ends:\n%s", server.Name, log[max(len(log)-600, 0):])
			}
		}
	})
	w.converge(more)
	w.etcdctl(0, "put", "canary", "alive")
	w.took()
	return w
}

func (w *world) write(name string, content []byte) {
	w.t.Helper()
	w.must(os.WriteFile(filepath.Join(w.dir, name), content, 0o600))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start returns a new process, and the plan with more fields in its cluster.
func (w *world) start(more string) (*reconcile.Engine, reconcile.Revision) {
	w.t.Helper()
	w.write("plan.cue", fmt.Appendf(nil, planText, more))
	fleet := new(load.Loader).Load(w.t.Context(), load.Source{FS: os.DirFS(w.dir), Dir: "."})
	if len(fleet.Clusters) != 1 {
		w.t.Fatal(fleet.Problems)
	}
	return reconcile.New(reconcile.Options{
		Open: func(site *schema.Site) (providers.Provider, error) {
			return openstack.New(site, openstack.Options{Env: clouds.FromYAML(sandbox.CloudsYAML(sandbox.URL)), Transport: w.cloud.Transport()})
		},
		Inspector: guest.Checks{etcd.Check{}},
		OnWrite:   w.note,
	}), reconcile.Revision{Fleet: fleet}
}

func (w *world) note(write reconcile.Write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := write.Action; write.Err != nil {
		w.t.Logf("could not %s %s: %v", a.Verb, a.Key, write.Err)
	} else if a.Kind == providers.KindNode || a.Kind == planner.KindMember {
		w.writes = append(w.writes, fmt.Sprint(a.Verb, " ", a.Kind, " ", schema.NodeIndex(a.Name)))
	}
}

// took returns the writes to nodes and members since the last call.
func (w *world) took() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes := strings.Join(w.writes, ", ")
	w.writes = nil
	return writes
}

func (w *world) sync(more string, limit time.Duration) reconcile.ClusterReport {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), limit)
	defer cancel()
	engine, revision := w.start(more)
	return engine.Sync(ctx, revision).Clusters[0]
}

func (w *world) diff(more string) reconcile.ClusterReport {
	w.t.Helper()
	engine, revision := w.start(more)
	return engine.Diff(w.t.Context(), revision).Clusters[0]
}

// converge syncs more than once, as a member that a busy machine starves may end a sync with a hold.
func (w *world) converge(more string) {
	w.t.Helper()
	for tries := 1; ; tries++ {
		report := w.sync(more, 2*time.Minute)
		if report.Converged() {
			return
		}
		w.t.Logf("sync %d has left:\n%s", tries, told(report))
		if tries == 3 {
			w.t.FailNow()
		}
	}
}

// told returns all that a report tells the operator.
func told(report reconcile.ClusterReport) string {
	lines := slices.Concat(report.Errors, report.Failures, report.Notes)
	for _, a := range report.Actions {
		lines = append(lines, fmt.Sprintf("%s %s: %s %v", a.Verb, a.Key, a.Reason, a.Hold))
	}
	return strings.Join(lines, "\n")
}

func (w *world) server(index int) sandbox.Server {
	w.t.Helper()
	servers := w.cloud.Servers()
	i := slices.IndexFunc(servers, func(s sandbox.Server) bool { return s.Name == fmt.Sprint("db-ctlplane-", index) && !s.Deleting })
	if i < 0 {
		w.t.Fatalf("there is no node %d", index)
	}
	return servers[i]
}

// etcdctl asks one node, and does not rest on planctl's client.
func (w *world) etcdctl(index int, args ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), "etcdctl", append([]string{
		"--endpoints=" + memberFile(w.server(index))["ETCD_ADVERTISE_CLIENT_URLS"], "--dial-timeout=20s", "--command-timeout=20s",
		"--cert=client.crt", "--key=client.key", "--insecure-skip-tls-verify",
	}, args...)...)
	cmd.Dir, cmd.Env = w.dir, []string{}
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("etcdctl %s: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// status returns a node's member ID, and whether it leads.
func (w *world) status(index int) (id string, leads bool) {
	columns := strings.Split(w.etcdctl(index, "endpoint", "status"), ", ")
	return columns[1], columns[4] == "true"
}

// expectVoters demands that exactly these nodes exist, vote and have the canary.
func (w *world) expectVoters(indexes ...int) {
	w.t.Helper()
	var got, want []string
	for _, index := range indexes {
		want = append(want, fmt.Sprintf("db-ctlplane-%d started, learner: false", index))
		w.equal("the canary", w.etcdctl(index, "get", "canary", "--print-value-only"), "alive")
	}
	for line := range strings.SplitSeq(w.etcdctl(indexes[0], "member", "list"), "\n") {
		columns := strings.Split(line, ", ")
		got = append(got, fmt.Sprintf("%s %s, learner: %s", columns[2], columns[1], columns[5]))
	}
	slices.Sort(got)
	w.equal("the members", strings.Join(got, "\n"), strings.Join(want, "\n"))
	w.equal("the number of servers", fmt.Sprint(len(w.cloud.Servers())), fmt.Sprint(len(indexes)))
}

func (w *world) equal(what, got, want string) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) expectText(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}
