package safety

import (
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
)

// atRest starts a daemon that looks for drift too seldom to matter.
func (w *world) atRest(revision reconcile.Revision) *process {
	daemon := w.newProcess(reconcile.Options{Interval: time.Hour}).serve(revision)
	time.Sleep(time.Minute)
	w.cloud.ResetRequests()
	return daemon
}

func TestAPushTakesTheLeaseAndThenListsOnce(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.atRest(w.head()).revisions <- w.push(trio.workers(3))
		time.Sleep(time.Minute)
		var steps []string
		for _, r := range w.cloud.Requests() {
			for _, step := range []string{"POST /images", "GET /servers/detail", "POST /servers"} {
				if method, path, _ := strings.Cut(step, " "); r.Method == method && strings.HasSuffix(r.Path, path) {
					steps = append(steps, step)
				}
			}
		}
		equal(t, "the first steps", steps[:3], []string{"POST /images", "GET /servers/detail", "POST /servers"})
	})
}

func TestAPushIsNotCarriedOutOnAnOldObservation(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		daemon := w.atRest(w.head())
		must(w.cloud.DeleteServer(w.id("edge-worker-0")))
		daemon.revisions <- w.push(trio.workers(1))
		time.Sleep(10 * time.Minute)
		equal(t, "the number of writes to VMs", len(w.vmWrites()), 0)
		equal(t, "the workers", w.servers("edge-worker"), []string{"edge-worker-1"})
	})
}

func TestAPushThatIsHeldWritesOnlyTheRecord(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.atRest(w.head()).revisions <- w.push(trio.workers(3).and("paused: true"))
		time.Sleep(time.Minute)
		w.untouched(t)
	})
}

func TestAClusterThatAPushLeavesAloneFollowsIt(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		first := w.head()
		daemon := w.atRest(first)
		for _, paused := range []bool{false, true} {
			// As from a loader that has seen the cluster before.
			next, fleet := w.push(trio), *first.Fleet
			next.Fleet, fleet.Paused = &fleet, paused
			daemon.revisions <- next
			time.Sleep(time.Minute)
			edge := clusterOf(t, daemon.engine.Report(), "edge")
			equal(t, "the commit", edge.Commit, next.Commit)
			equal(t, "paused", edge.Paused, paused)
		}
	})
}
