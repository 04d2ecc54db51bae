package safety

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestWritersThatStartTogetherMakeOneCluster(t *testing.T) {
	scenario(t, nil, func(_ *testing.T, w *world) {
		w.setQuirks(sandbox.Quirks{ListDelay: 2 * time.Second})
		revision := w.push(fullCluster)
		var writers []*process
		for range 3 {
			writers = append(writers, w.newProcess(reconcile.Options{}).sync(revision))
		}
		for _, p := range writers {
			p.wait()
		}
		w.checkRest(w.sync())
	})
}

func TestAKilledWritersLeaseIsToldAndLapses(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		first := w.newProcess(reconcile.Options{Holder: "planctl sync on ops-1"})
		first.faultAt = faultOn("POST servers edge-worker-0", killBefore)
		first.sync(w.push(plan{Workers: 1})).wait()
		w.written()

		second := w.newProcess(reconcile.Options{}).sync(w.head())
		time.Sleep(30 * time.Second)
		mentions(t, second.engine.Report().Clusters[0].LockedBy, "planctl sync on ops-1 until 00:0")
		w.untouched(t)
		time.Sleep(30 * time.Second)
		equal(t, "the writes", w.vmWrites(), []string{"POST servers edge-worker-0"})
	})
}

func TestACleanExitReleasesTheLease(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		first := w.newProcess(reconcile.Options{})
		first.faultAt = func(write string) fault {
			if write == "POST servers edge-worker-0" {
				first.stop()
			}
			return ""
		}
		first.sync(w.push(plan{Workers: 1})).wait()
		w.push(plan{Workers: 2})
		w.newProcess(reconcile.Options{}).sync(w.head())
		time.Sleep(5 * time.Second)
		equal(t, "the workers", w.servers("edge-worker"), []string{"edge-worker-0", "edge-worker-1"})
	})
}

func TestAStopDuringAnInspectionReleasesTheLease(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var created atomic.Bool
		looks := 0
		engine := reconcile.New(reconcile.Options{
			Inspector: guest.Checks{neverReady{probes{w}, func() {
				// The first ones after a write are waited for in any case.
				if created.Load() {
					if looks++; looks == 4 {
						stop()
					}
				}
			}}},
			OnWrite: func(write reconcile.Write) { created.CompareAndSwap(false, write.Action.Name == "edge-worker-0") },
			Open: func(site *schema.Site) (providers.Provider, error) {
				return openstack.New(site, openstack.Options{Env: w.credentials, Transport: w.cloud.Transport()})
			},
		})
		engine.Sync(ctx, w.push(plan{Workers: 1}))
		w.push(plan{Workers: 2})
		equal(t, "who holds the lease", w.diff().Clusters[0].LockedBy, "")
	})
}

// neverReady takes a second to find each VM unready.
type neverReady struct {
	probes
	begins func()
}

func (n neverReady) Inspect(_ context.Context, view planner.View) func(*planner.GuestState) {
	n.begins()
	time.Sleep(time.Second)
	return func(found *planner.GuestState) {
		for _, vm := range view.VMs() {
			found.Health[vm.ID] = planner.Health{Detail: "not yet"}
		}
	}
}

func TestAWriterThatLostTheLeaseWritesNoMore(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		// The first is suspended between its port and its server, while the second does the work.
		first := w.newProcess(reconcile.Options{})
		first.faultAt = faultOn("POST ports edge-worker-0", suspend)
		first.sync(w.push(plan{Workers: 1}))
		time.Sleep(5 * time.Second)
		w.checkRest(w.sync())
		w.written()
		first.wait()
		w.untouched(t)
	})
}

func TestAnOlderCommitDoesNotUndoANewerOne(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		old := w.head()
		fetches := make(chan struct{}, 10)
		daemon := w.newProcess(reconcile.Options{Refetch: func() { fetches <- struct{}{} }}).serve(old)
		w.build(plan{Workers: 2})
		w.written()

		held(t, w.newProcess(reconcile.Options{}).sync(old).wait(), "edge", planner.HoldStale, "fetch it")
		time.Sleep(5 * time.Minute)
		w.untouched(t)
		equal(t, "the daemon's fetches", len(fetches), 1)
		daemon.revisions <- w.head()
		time.Sleep(time.Minute)
		w.checkRest(daemon.engine.Report())
	})
}

func TestAFleetDoesNotTakeAllItsLeasesAtOnce(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		var plans []plan
		for i := range 10 {
			plans = append(plans, plan{Name: fmt.Sprint("c", i)})
		}
		w.commit(repository{Root: "site: east: concurrency: 1", Plans: plans})
		w.cloud.ResetRequests()
		report := w.sync()
		records := slices.IndexFunc(w.cloud.Writes(), func(r sandbox.Request) bool { return !strings.Contains(r.Path, "/images") })
		equal(t, "the records made before any other write", records, 4)
		w.checkRest(report)
	})
}
