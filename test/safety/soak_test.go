package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// inSoak runs a test at the start of shop's soak, when try has just taken a new image.
func inSoak(t *testing.T, test func(t *testing.T, w *world, try, shop plan)) {
	t.Helper()
	stagedScenario(t, soaked, []plan{try.inWest(), shop}, func(t *testing.T, w *world) {
		try, shop := try.inWest().newWorkerImage(), shop.newWorkerImage()
		w.push(try, shop)
		held(t, w.sync(), "shop", planner.HoldSoak, "try")
		equal(t, "the clusters that rolled", w.rolled(), []string{"try"})
		test(t, w, try, shop)
	})
}

// rollsAfter demands that a running daemon rolls shop after about that time, and not before.
func (w *world) rollsAfter(t *testing.T, d time.Duration) {
	t.Helper()
	w.written()
	time.Sleep(d - time.Minute)
	w.untouched(t)
	time.Sleep(2 * time.Minute)
	equal(t, "the clusters that rolled", w.rolled(), []string{"shop"})
}

func TestAFlapRestartsTheSoak(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, _, _ plan) {
		daemon := w.serve()
		time.Sleep(soakTime / 2)
		w.sicken(true, "try-worker-1")
		time.Sleep(time.Minute)

		// The next daemon never sees it ill.
		daemon.kill()
		w.sicken(false, "try-worker-1")
		w.serve()
		w.rollsAfter(t, soakTime)
	})
}

func TestAWorkerThatVanishesRestartsTheSoak(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, _, _ plan) {
		w.serve()
		time.Sleep(soakTime / 2)
		w.meddle(func() { must(w.cloud.DeleteServer(w.id("try-worker-1"))) })
		time.Sleep(time.Minute)
		equal(t, "the servers", len(w.servers("try-worker")), 1)
		w.rollsAfter(t, soakTime-30*time.Second)
	})
}

func TestTheSoakGoesOnThroughAScaleUpAndASilentSite(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, try, shop plan) {
		daemon := w.serve()
		time.Sleep(time.Minute)
		daemon.revisions <- w.push(try.workers(2), shop)
		time.Sleep(time.Minute)
		equal(t, "the servers", len(w.servers("try-worker")), 2)
		w.westDown.Store(true)
		time.Sleep(2 * time.Minute)
		w.westDown.Store(false)
		w.rollsAfter(t, soakTime-4*time.Minute)
	})
}

func TestAFurtherChangeRestartsTheSoak(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, try, shop plan) {
		daemon := w.serve()
		time.Sleep(soakTime - time.Minute)
		daemon.revisions <- w.push(try.newWorkerFlavor(), shop.newWorkerFlavor())
		time.Sleep(time.Minute)
		equal(t, "the clusters that rolled", w.rolled(), []string{"try"})
		w.rollsAfter(t, soakTime-30*time.Second)
	})
}

func TestReplicasThatLeadOneSiteEachShareTheSoak(t *testing.T) {
	longOnly(t)
	stagedScenario(t, soaked, []plan{try.inWest(), shop}, func(t *testing.T, w *world) {
		lead := func(site string) *process {
			sites := make(chan []string, 1)
			sites <- []string{site}
			return w.newProcess(reconcile.Options{Led: sites}).serve(w.head())
		}
		east, west := lead("east"), lead("west")
		time.Sleep(time.Minute)

		// The replica of the later stage hears of the push first.
		revision := w.push(try.inWest().newWorkerImage(), shop.newWorkerImage())
		east.revisions <- revision
		time.Sleep(time.Minute)
		w.untouched(t)
		west.revisions <- revision
		time.Sleep(soakTime / 2)
		equal(t, "the clusters that rolled", w.rolled(), []string{"try"})

		w.close()
		lead("east")
		w.rollsAfter(t, soakTime/2+30*time.Second)
	})
}

func TestASyncOfOneClusterKeepsItsStageAndSoak(t *testing.T) {
	stagedScenario(t, soaked, []plan{try, shop}, func(t *testing.T, w *world) {
		w.push(try.newWorkerImage(), shop.newWorkerImage())
		held(t, w.syncOnly("shop"), "shop", planner.HoldStage, "try")
		w.untouched(t)
		w.syncOnly("try")
		time.Sleep(soakTime - time.Minute)
		held(t, w.syncOnly("shop"), "shop", planner.HoldSoak, "try")
		time.Sleep(time.Minute)
		equal(t, "converged", w.syncOnly("shop").Converged(), true)
	})
}

func TestASoakIsSkippedOnce(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, tried, shipped plan) {
		digest, _ := planner.SkipSoak(plansOf(w.diff()))
		w.waiveSoak(shipped)
		equal(t, "converged", w.approve(digest).Converged(), true)

		w.push(tried.newWorkerFlavor(), shipped.newWorkerFlavor())
		held(t, w.approve(digest), "shop", planner.HoldSoak)

		// A revert needs no digest. The change that it undoes has to soak when it comes again.
		w.build(try.inWest(), shop)
		w.push(tried, shipped)
		held(t, w.approve(digest), "shop", planner.HoldSoak)
	})
}

func TestASkippedSoakDoesNotSkipTheEarlierStage(t *testing.T) {
	longOnly(t)
	inSoak(t, func(t *testing.T, w *world, _, shop plan) {
		digest, _ := planner.SkipSoak(plansOf(w.diff()))
		w.waiveSoak(shop)
		w.meddle(func() { w.sicken(true, "try-worker-1") })
		held(t, w.approve(digest), "shop", planner.HoldStage, "try-worker-1")
		w.untouched(t)
	})
}
