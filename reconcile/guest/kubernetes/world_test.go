//go:build lab

package kubernetes_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/guest/kubernetes"
	"github.com/planctl/planctl/reconcile/guest/openshift"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

type scenario struct {
	name string
	play func(*world)
}

// TestLabKubernetes runs the whole engine against the sandbox and real API servers. Nodes have no
// namespace, so the scenarios of one server take turns. They mostly wait, so the servers run side
// by side, whatever -parallel says.
func TestLabKubernetes(t *testing.T) {
	var servers sync.WaitGroup
	for name, scenarios := range map[string][]scenario{
		"plain": {
			{"readiness", readiness}, {"labels", labelsAndTaints}, {"vanished", vanishedVM}, {"unreachable", unreachableAPI},
			{"autoscaled", providerID}, {"another", anotherCluster}, {"unproven", unprovenNode},
			{"drain", drainAtBudget}, {"revert", drainReverted}, {"resize", resizeDrains}, {"install", postInstall}, {"storage", storageClasses},
		},
		"openshift": {
			{"csr", certificates}, {"domain", joinWithDomain},
			{"word", certificateOnAGuestsWord},
			{"late", lateCertificate}, {"sleep", certificateAfterASleep}, {"bootstrap", bootstrapEnd}, {"etcd", openShiftEtcd}, {"adopted", adoptedCluster},
		},
	} {
		servers.Go(func() {
			t.Run(name, func(t *testing.T) {
				api := kubetest.Start(t)
				for _, s := range scenarios {
					t.Run(s.name, func(t *testing.T) { s.play(newWorld(t, api)) })
				}
			})
		})
	}
	servers.Wait()
}

// A world is a cloud of its own with the cluster "c", and a plan that the test edits.
type world struct {
	*testing.T
	api     *kubetest.Server
	cloud   *sandbox.Cloud
	env     clouds.Env
	files   fstest.MapFS
	approve string
	wrap    func(guest.Inspector) guest.Inspector

	mu     sync.Mutex
	writes []string
}

const (
	nodes    = "/api/v1/nodes"
	patience = 2 * time.Minute
)

func newWorld(t *testing.T, api *kubetest.Server) *world {
	w := &world{T: t, api: api, files: fstest.MapFS{}}
	w.cloud = sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, ActionTime: -1, VolumeTime: -1, PendingTime: -1})
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	w.env = clouds.FromYAML(sandbox.CloudsYAML(server.URL))
	w.file("kubeconfig", string(api.Kubeconfig()))
	t.Cleanup(func() {
		for _, collection := range []string{nodes, pods, csrs} {
			api.Delete(t, collection)
		}
	})
	return w
}

func (w *world) file(name, content string) { w.files[name] = &fstest.MapFile{Data: []byte(content)} }

// plan sets the cluster's fields beyond the basic ones.
func (w *world) plan(format string, args ...any) {
	w.file("plan.cue", `package plans
fleet: name: "acme"
site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}
cluster: c: {
	site: "east", kubeconfig: "kubeconfig", protect: false
	machine: {image: "rhcos", flavor: "m1.medium"}
	nodes: ctlplane: {}
	`+fmt.Sprintf(format, args...)+"\n}\n")
}

func newCheck() *kubernetes.Check {
	return &kubernetes.Check{Distributions: []guest.Distribution{openshift.Distribution{}}, ApplyLimit: 30 * time.Second}
}

// engine is a new one each time, as after a kill.
func (w *world) engine() (*reconcile.Engine, reconcile.Revision) {
	w.Helper()
	fleet := new(load.Loader).Load(w.Context(), load.Source{FS: w.files, Dir: "."})
	if problems := fleet.Errors(); len(problems) > 0 {
		w.Fatal(problems)
	}
	var inspector guest.Inspector = guest.Checks{newCheck()}
	if w.wrap != nil {
		inspector = w.wrap(inspector)
	}
	return reconcile.New(reconcile.Options{
		Open: func(site *schema.Site) (providers.Provider, error) {
			return openstack.New(site, openstack.Options{Env: w.env})
		},
		Inspector: inspector, Approve: w.approve,
		OnWrite: func(write reconcile.Write) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if write.Err == nil {
				w.writes = append(w.writes, fmt.Sprint(write.Action.Verb, " ", write.Action.Key))
			}
		},
	}), reconcile.Revision{Fleet: fleet}
}

// text has a line for each action, node, note and error.
func text(report reconcile.Report) string {
	var out strings.Builder
	for _, c := range report.Clusters {
		for _, a := range c.Actions {
			fmt.Fprintf(&out, "%s %s: %s", a.Verb, a.Key, a.Reason)
			if a.Hold != nil {
				fmt.Fprintf(&out, " [%s] %s", a.Hold.Code, a.Hold.Message)
			}
			out.WriteString("\n")
		}
		for _, n := range c.Nodes {
			fmt.Fprintf(&out, "%s is %s\n", n.Name, n.State)
		}
		for _, note := range c.Notes {
			fmt.Fprintln(&out, "note:", note)
		}
		for _, err := range slices.Concat(c.Errors, c.Failures) {
			fmt.Fprintln(&out, "error:", err)
		}
	}
	return out.String()
}

func shows(report reconcile.Report, patterns ...string) bool {
	return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile("(?m)" + p).MatchString(text(report)) })
}

// diff checks that the diff has some lines.
func (w *world) diff(patterns ...string) reconcile.Report {
	w.Helper()
	engine, revision := w.engine()
	report := engine.Diff(w.Context(), revision)
	if !shows(report, patterns...) {
		w.Fatalf("the diff lacks one of %q:\n%s", patterns, text(report))
	}
	return report
}

// sync lets a sync end by itself, and checks that its report has some lines.
func (w *world) sync(patterns ...string) reconcile.Report {
	w.Helper()
	engine, revision := w.engine()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	report := engine.Sync(ctx, revision)
	if ctx.Err() != nil {
		w.Fatalf("the sync does not end:\n%s", text(report))
	}
	if !shows(report, patterns...) {
		w.Fatalf("the sync ended without one of %q:\n%s", patterns, text(report))
	}
	return report
}

// syncUntil stops a sync once its report has some lines. Other writes may or may not be made by then.
func (w *world) syncUntil(patterns ...string) reconcile.Report {
	w.Helper()
	engine, revision := w.engine()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
			if shows(engine.Report(), patterns...) {
				cancel()
			}
		}
	}()
	report := engine.Sync(ctx, revision)
	if !shows(report, patterns...) {
		w.Fatalf("the sync ended without one of %q:\n%s", patterns, text(report))
	}
	return report
}

// converge syncs, and checks that the diff is then empty.
func (w *world) converge() {
	w.Helper()
	if report := w.sync(); !report.Converged() {
		w.Fatalf("not converged:\n%s", text(report))
	}
	if report := w.diff(); !report.Converged() {
		w.Fatalf("the diff after a sync is not empty:\n%s", text(report))
	}
}

// create syncs until some VMs are on.
func (w *world) create(names ...string) {
	w.Helper()
	var waits []string
	for _, name := range names {
		waits = append(waits, "^wait node "+name+": not ready")
	}
	w.syncUntil(waits...)
}

// build creates VMs, has them join, and converges.
func (w *world) build(names ...string) {
	w.Helper()
	w.create(names...)
	for _, name := range names {
		w.join(name)
	}
	w.converge()
	w.writes = nil
}

func (w *world) vm(name string) (vm sandbox.Server) {
	for _, server := range w.cloud.Servers() {
		if server.Name == name {
			vm = server
		}
	}
	return vm
}

func (w *world) status(name string) planner.NodeStatus {
	all := w.diff().Clusters[0].Nodes
	return all[slices.IndexFunc(all, func(n planner.NodeStatus) bool { return n.Name == name })]
}

// join does what the kubelet of a VM would.
func (w *world) join(name string) { w.register(name, w.vm(name).ID, "True") }

func (w *world) register(name, uuid, ready string) {
	w.Helper()
	w.api.Create(w, nodes, `{metadata: {name: %s}, status: {nodeInfo: {systemUUID: %q}, conditions: [{type: Ready, status: %q}]}}`, name, uuid, ready)
}

func (w *world) setReady(name, status string) {
	w.Helper()
	w.api.Patch(w, nodes+"/"+name+"/status", `{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, status)
}

func (w *world) equal(what, got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("%s is %q, want %q", what, got, want)
	}
}

func (w *world) expect(what string, holds bool) {
	w.Helper()
	if !holds {
		w.Fatalf("not so: %s; the writes were %q", what, w.writes)
	}
}

// wrote checks that some writes were made in this order, and forgets all writes.
func (w *world) wrote(inOrder ...string) {
	w.Helper()
	rest := w.writes
	for _, write := range inOrder {
		i := slices.Index(rest, write)
		if i < 0 {
			w.Fatalf("the writes lack %q, or have it too early: %q", write, w.writes)
		}
		rest = rest[i+1:]
	}
	w.writes = nil
}
