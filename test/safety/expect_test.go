package safety

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// trio has three ctlplanes and two workers, and no bootstrap.
var trio = plan{Ctlplanes: 3, Workers: 2}

// scenario runs a test, beside others, in a world that holds the plans' clusters.
func scenario(t *testing.T, plans []plan, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		if len(plans) > 0 {
			w.build(plans...)
			w.written()
		}
		test(t, w)
	})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

func clusterOf(t *testing.T, report reconcile.Report, name string) reconcile.ClusterReport {
	t.Helper()
	i := slices.IndexFunc(report.Clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == name })
	if i < 0 {
		t.Fatalf("the report lacks %s:\n%s", name, describe(report))
	}
	return report.Clusters[i]
}

// held demands a hold with a code and words in a cluster, and returns the cluster's digest.
func held(t *testing.T, report reconcile.Report, cluster string, code planner.HoldCode, words ...string) string {
	t.Helper()
	c := clusterOf(t, report, cluster)
	i := slices.IndexFunc(c.Actions, func(a planner.Action) bool { return a.Hold != nil && a.Hold.Code == code })
	if i < 0 {
		t.Fatalf("nothing of %s is held for %s:\n%s", cluster, code, describe(report))
	}
	mentions(t, describe(reconcile.Report{Clusters: []reconcile.ClusterReport{c}}), words...)
	return c.Digest
}

// untouched demands that nothing but records was written since the writes were last taken.
func (w *world) untouched(t *testing.T) {
	t.Helper()
	equal(t, "the writes", w.written(), nil)
}

// vmWrites takes the writes, and returns those to VMs and to etcd.
func (w *world) vmWrites() []string {
	return slices.DeleteFunc(w.written(), func(write string) bool {
		return !strings.Contains(write, " servers") && !strings.Contains(write, " member ") || strings.Contains(write, "/metadata")
	})
}

// servers returns the names of the fleet's servers that have a prefix.
func (w *world) servers(prefix string) (names []string) {
	for _, g := range w.look().guests {
		if strings.HasPrefix(g.Name, prefix) {
			names = append(names, g.Name)
		}
	}
	return names
}

func (w *world) id(name string) string {
	for _, g := range w.look().guests {
		if g.Name == name {
			return g.ID
		}
	}
	panic("no server is called " + name)
}

// sicken makes nodes fail their readiness checks, or pass them again.
func (w *world) sicken(sick bool, names ...string) {
	for _, name := range names {
		id := w.id(name)
		w.mu.Lock()
		w.sick[id] = sick
		w.mu.Unlock()
	}
}

// lower lets planctl leave a cluster with fewer ready workers than its plan has.
func (w *world) lower(cluster string, floor int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.floor[cluster] = floor
}

func (w *world) allowTeardown(clusters ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, cluster := range clusters {
		w.tearingDown[cluster] = true
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (p plan) workers(n int) plan     { return p.with(func(p *plan) { p.Workers = n }) }
func (p plan) and(fields string) plan { return p.with(func(p *plan) { p.More += fields + "\n" }) }
func (p plan) absent() plan           { return p.with(func(p *plan) { p.Absent = true }) }
func (p plan) newWorkerImage() plan   { return p.with(func(p *plan) { p.WorkerImage = "rhcos-next" }) }
func (p plan) newVoterImage() plan    { return p.with(func(p *plan) { p.VoterImage = "rhcos-next" }) }
func (p plan) newVoterFlavor() plan   { return p.with(func(p *plan) { p.VoterFlavor = "m1.xlarge" }) }
func (p plan) update(how string) plan { return p.with(func(p *plan) { p.Update = how }) }
func (p plan) brokenWorkers() plan    { return p.with(func(p *plan) { p.WorkerFlavor = brokenFlavor }) }
