package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A tally counts the requests that a fleet's life takes.
type tally struct{ createWrites, createReads, idle, idleInPages, addWrites, addReads int }

const pageSize = 10

// plansOf returns the benchmark's plans for a fleet.
func plansOf(size fleetSize) fstest.MapFS {
	files := fstest.MapFS{"fleet.cue": {Data: []byte(sharedPlan)}}
	for i := range size.clusters {
		files[clusterName(i)+"/plan.cue"] = &fstest.MapFile{Data: fmt.Appendf(nil, clusterPlan, clusterName(i), size.nodes-3)}
	}
	return files
}

// converge runs a sync in this process, and returns its requests.
func converge(t *testing.T, cloud *sandbox.Cloud, loader *load.Loader, files fstest.MapFS) []sandbox.Request {
	cloud.ResetRequests()
	engine := reconcile.New(reconcile.Options{Open: func(site *schema.Site) (providers.Provider, error) {
		env := clouds.FromYAML(sandbox.CloudsYAML(sandbox.URL))
		return openstack.New(site, openstack.Options{Env: env, Transport: cloud.Transport()})
	}})
	fleet := loader.Load(t.Context(), load.Source{FS: files, Dir: "."})
	if report := engine.Sync(t.Context(), reconcile.Revision{Fleet: fleet}); !fleet.Whole || !report.Converged() {
		t.Fatalf("not converged: %v, %+v", fleet.Problems, report.Sites)
	}
	return cloud.Requests()
}

// count runs the benchmark's fleet on a virtual clock.
func count(t *testing.T, size fleetSize) (n tally) {
	files := plansOf(size)
	synctest.Test(t, func(t *testing.T) {
		cloud, loader := sandbox.New(sandbox.Options{}), new(load.Loader)
		sync := func() (writes, reads int) {
			for _, r := range converge(t, cloud, loader, files) {
				switch {
				case strings.HasPrefix(r.Path, "/image/") && (r.IsWrite() || r.Query.Has("planctl_cluster") || !strings.HasSuffix(r.Path, "/images")):
					// A cluster's record is swapped a few times, however many nodes it has.
				case r.IsWrite():
					writes++
				default:
					reads++
				}
			}
			return writes, reads
		}
		n.createWrites, n.createReads = sync()
		sync()
		n.idle = len(cloud.Requests())
		cloud.SetQuirks(sandbox.Quirks{PageSize: pageSize})
		sync()
		n.idleInPages = len(cloud.Requests())
		cloud.SetQuirks(sandbox.Quirks{})
		maps.Copy(files, plansOf(fleetSize{1, size.nodes + 1}))
		n.addWrites, n.addReads = sync()
	})
	t.Logf("%v: %+v", size, n)
	return n
}

func TestRequestsFollowPagesNotNodes(t *testing.T) {
	one, tall, wide := count(t, fleetSize{1, 10}), count(t, fleetSize{1, 100}), count(t, fleetSize{10, 10})
	if one.idle > 25 || tall.idle != one.idle || wide.idle != one.idle {
		t.Errorf("with nothing to change: %d, %d and %d requests, want the same, and at most 25", one.idle, tall.idle, wide.idle)
	}
	if more, want := tall.idleInPages-one.idleInPages, 2*90/pageSize; more != want {
		t.Errorf("90 more servers and ports take %d more requests, want %d pages", more, want)
	}
	if tall.createWrites != one.createWrites+2*90 || wide.createWrites != 10*one.createWrites {
		t.Errorf("creating takes %d, %d and %d writes, want 2 for each node and the same for each cluster", one.createWrites, tall.createWrites, wide.createWrites)
	}
	// One poll serves all that are building. How many polls there are depends on how the clusters interleave.
	if tall.createReads > 2*one.createReads || wide.createReads > 5*one.createReads {
		t.Errorf("creating takes %d, %d and %d reads", one.createReads, tall.createReads, wide.createReads)
	}
	for _, n := range []tally{one, tall, wide} {
		if n.addWrites != 2 || n.addReads > 2*one.addReads {
			t.Errorf("one more worker takes %d writes and %d reads, and %d reads in the smallest fleet", n.addWrites, n.addReads, one.addReads)
		}
	}
}

func TestASlowSiteIsPolledLessWhileManyNodesBuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sandbox.New(sandbox.Options{BuildTime: 2 * time.Minute, Quirks: sandbox.Quirks{Latency: time.Second}})
		// One write at a time, and a look at the record before it, so that a build ends every few seconds.
		files, polls := plansOf(fleetSize{1, 100}), 0
		files["site.cue"] = &fstest.MapFile{Data: []byte("package plans\nsite: east: concurrency: 1\n")}
		for _, r := range converge(t, cloud, new(load.Loader), files) {
			if strings.HasSuffix(r.Path, "/servers/detail") {
				polls++
			}
		}
		if polls > 60 {
			t.Errorf("the servers were listed %d times, want at most 60", polls)
		}
	})
}

func TestAServerDoesNotWaitForTheOtherNodesPorts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const concurrency = 16
		cloud := sandbox.New(sandbox.Options{Quirks: sandbox.Quirks{Latency: latency}})
		idle, most := 0, 0
		for _, r := range converge(t, cloud, new(load.Loader), plansOf(fleetSize{1, 100})) {
			if r.IsWrite() && strings.HasSuffix(r.Path, "/ports") {
				idle++
			} else if r.IsWrite() && strings.HasSuffix(r.Path, "/servers") {
				idle--
			}
			most = max(most, idle)
		}
		if most > 3*concurrency {
			t.Errorf("%d ports were waiting for their servers, want at most %d", most, 3*concurrency)
		}
	})
}

func TestSeries(t *testing.T) {
	for want, s := range map[string]series{"": nil, "13": {13, 13}, "2 (0.123 to 1234)": {1234, 0.1234, 2}, "2.5 (1 to 9)": {9, 1, 2, 3}} {
		if s.String() != want {
			t.Errorf("%v is shown as %q, want %q", []float64(s), s, want)
		}
	}
}

func TestWritesOnASlowSiteShareTheirLookForAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, looks := sandbox.New(sandbox.Options{Quirks: sandbox.Quirks{Latency: 2 * time.Second}}), 0
		for _, r := range converge(t, cloud, new(load.Loader), plansOf(fleetSize{1, 100})) {
			if r.Query.Has("planctl_cluster") {
				looks++
			}
		}
		if looks > 60 {
			t.Errorf("the record was read %d times for 200 writes, want at most 60", looks)
		}
	})
}
