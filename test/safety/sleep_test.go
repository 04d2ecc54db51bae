package safety

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// The virtual clock starts at midnight.
const nightly = `sleep: [{start: "01:00", duration: "2h"}]`

func (w *world) serveSlowly() *process {
	return w.newProcess(reconcile.Options{Interval: 5 * time.Minute}).serve(w.head())
}

// roles shortens the writes further, to each run of one action on one set: "stop worker".
func roles(switches []string) []string {
	for i := range switches {
		switches[i], _, _ = strings.Cut(switches[i], "-")
	}
	return slices.Compact(switches)
}

func TestAClusterSleepsOnTimeAndItsChangesWait(t *testing.T) {
	edge := trio.and(nightly + "\n" + `nodes: worker: repair: after: "1m"`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		daemon, servers := w.serveSlowly(), w.look().guests
		time.Sleep(75 * time.Minute)
		equal(t, "the writes", roles(w.switches()), []string{"stop worker", "stop ctlplane"})

		daemon.revisions <- w.push(edge.workers(3))
		time.Sleep(90 * time.Minute)
		w.untouched(t)
		report := daemon.engine.Report()
		equal(t, "whether it is converged and asleep", report.Converged() && report.Clusters[0].Asleep, true)
		mentions(t, describe(report), "sleeps until Sat 2000-01-01 03:00 UTC", "worker goes from 2 to 3 nodes")

		time.Sleep(30 * time.Minute)
		equal(t, "the writes", roles(w.switches()), []string{"start ctlplane", "start worker", "create worker"})
		for _, g := range servers {
			equal(t, "whether "+g.Name+" is back", w.look().isReady(g.ID), true)
		}
		w.checkRest(daemon.engine.Report())
	})
}

func TestASleepLeavesAPersonsStopAlone(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		must(w.cloud.StopServer("edge-worker-1"))
		time.Sleep(time.Minute)
		w.build(trio.stopped())
		w.push(trio)
		held(t, w.sync(), "edge", planner.HoldUnhealthy, "did not stop it")
		equal(t, "whether it was switched", slices.ContainsFunc(w.switches(), func(s string) bool { return strings.HasSuffix(s, "worker-1") }), false)
	})
}

func TestAVotersChangeEndsBeforeASleep(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		next := trio.newVoterImage()
		w.push(next)
		p := w.newProcess(reconcile.Options{})
		p.faultAt = func(write string) fault { return map[string]fault{"add member edge-ctlplane-3": killAfter}[write] }
		p.sync(w.head()).wait()
		w.written()
		w.push(next.stopped())
		report := w.sync()
		equal(t, "the writes", roles(w.switches()), []string{"promote member ctlplane", "stop worker", "stop ctlplane"})
		w.checkRest(report)
		w.push(next)
		w.checkRest(w.sync())
	})
}

func TestAClusterThatIsPushedAsleepIsBuiltWhenItWakes(t *testing.T) {
	scenario(t, []plan{kubeadmLone.stopped()}, func(t *testing.T, w *world) {
		equal(t, "the servers", w.servers("edge"), nil)
		w.push(kubeadmLone)
		w.checkRest(w.sync())
	})
}

func TestAnApprovalOutlastsASleep(t *testing.T) {
	edge := plan{Workers: 2}.update("approved").and(nightly + "\n" + `windows: [{start: "04:00", duration: "1h"}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage())
		w.approve(w.diff().Clusters[0].Digest)
		daemon := w.serveSlowly()
		time.Sleep(270 * time.Minute)
		w.checkRest(daemon.engine.Report())
	})
}

func TestACertificateThatExpiresInASleepDrawsAWarning(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.build(kubeadmLone.stopped())
		report := w.diff()
		equal(t, "the warnings", report.Clusters[0].Warnings, nil)
		mentions(t, describe(report), "expires at")
		time.Sleep(340 * 24 * time.Hour)
		mentions(t, strings.Join(w.diff().Clusters[0].Warnings, "\n"), "before its sleep ends")
	})
}

func TestAnEarlierStageThatSleepsHoldsTheNext(t *testing.T) {
	sleeper := try.and(nightly)
	stagedScenario(t, soaked, []plan{sleeper, shop}, func(t *testing.T, w *world) {
		daemon := w.serveSlowly()
		time.Sleep(time.Hour)
		w.written()
		daemon.revisions <- w.push(sleeper.newWorkerImage(), shop.newWorkerImage())
		time.Sleep(90 * time.Minute)
		held(t, daemon.engine.Report(), "shop", planner.HoldStage, "try sleeps")
		w.untouched(t)
		time.Sleep(time.Hour)
		equal(t, "the clusters that rolled", w.rolled(), []string{"try", "shop"})
	})
}

func TestAPatternStopsNoClusterUnapproved(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.commit(repository{Root: `cluster: [_]: state: "stopped"`, Plans: []plan{trio}})
		held(t, w.syncAnd(t), "edge", planner.HoldApproval, "may not be meant")
	})
}
