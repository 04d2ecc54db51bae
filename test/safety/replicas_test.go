package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestADryRunReportsDriftAndWritesNothing(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		w.cloud.ResetRequests()
		revision := w.push(plan{Workers: 2}, plan{Name: "new"})
		daemon := w.newProcess(reconcile.Options{DryRun: true, QuotaInterval: time.Minute}).serve(revision)
		time.Sleep(3 * time.Minute)
		for _, name := range []string{"edge", "new"} {
			cluster := clusterOf(t, daemon.engine.Report(), name)
			equal(t, name+" has work to do", cluster.Active(), true)
		}
		daemon.stop()
		daemon.wait()
		equal(t, "the requests that write", len(w.cloud.Writes()), 0)
	})
}

func TestAReplicaWritesOnlyWhileItLeadsAndHandsOverInMidRollout(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		revision := w.push(plan{Workers: 3}.newWorkerImage())
		firstLeads, secondLeads := make(chan []string, 1), make(chan []string, 1)
		handedOver := make(chan struct{})
		first := w.newProcess(reconcile.Options{Led: firstLeads, Interval: time.Hour})
		first.faultAt = func(write string) fault {
			if write == "POST servers edge-worker-3" {
				firstLeads <- nil
				close(handedOver)
			}
			return ""
		}
		first.serve(revision)
		second := w.newProcess(reconcile.Options{Led: secondLeads, Interval: time.Hour}).serve(revision)
		time.Sleep(time.Minute)
		w.untouched(t)

		site := []string{revision.Fleet.Clusters[0].Site}
		firstLeads <- site
		<-handedOver
		time.Sleep(10 * time.Second)
		equal(t, "the first's writes", w.vmWrites(), []string{"POST servers edge-worker-3"})

		// The first has released the cluster's lease, so the second need not wait for it to lapse.
		secondLeads <- site
		time.Sleep(5 * time.Second)
		equal(t, "the second's lock", second.engine.Report().Clusters[0].LockedBy, "")
		time.Sleep(10 * time.Minute)
		w.checkRest(second.engine.Report())
	})
}

func TestAReplicaSeesAnothersRolloutBeforeItStartsOne(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		push := func(plans ...plan) reconcile.Revision {
			return w.commit(repository{Plans: plans, Root: `site: west: openstack: {cloud: "lab", externalNetwork: "public"}`})
		}
		a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}.and(`site: "west"`)
		push(a, b)
		w.checkRest(w.sync())

		leads := make(chan []string, 1)
		leads <- []string{"east"}
		replica := w.newProcess(reconcile.Options{Led: leads, Interval: 24 * time.Hour}).serve(push(a, b.brokenWorkers()))
		time.Sleep(time.Minute)
		w.sync() // It takes the turn for b, and keeps it.
		w.written()

		replica.revisions <- push(a.newWorkerImage(), b.brokenWorkers())
		time.Sleep(time.Minute)
		equal(t, "the writes", w.vmWrites(), nil)
		held(t, replica.engine.Report(), "a", planner.HoldRollout, "the rollout of b")
	})
}
