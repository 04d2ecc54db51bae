package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const repairsSoon = `nodes: worker: repair: after: "1m"`

func TestOpenShiftIsUpgradedByApprovalInItsWindow(t *testing.T) {
	edge := shiftTrio.update("approved").and(noonWindow).and(repairsSoon)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		built := w.vmIDs()
		w.push(edge.asking(lastRelease))
		held(t, w.sync(), "edge", planner.HoldBlocked, "it offers "+nextRelease)
		w.push(edge.asking(nextRelease))
		held(t, w.approve(held(t, w.sync(), "edge", planner.HoldApproval)), "edge", planner.HoldWindow)
		w.untouched(t)

		time.Sleep(12 * time.Hour)
		w.checkRest(w.sync())
		equal(t, "the VMs", w.vmIDs(), built)
		w.push(edge.asking(lastRelease))
		held(t, w.sync(), "edge", planner.HoldApproval)
	})
}

func TestAnUpgradeOfOpenShiftTakesItsTurn(t *testing.T) {
	longOnly(t)
	other := plan{Name: "other", Workers: 1}
	scenario(t, []plan{shiftTrio, other}, func(t *testing.T, w *world) {
		w.push(shiftTrio, other.brokenWorkers())
		w.sync()
		w.push(shiftTrio.asking(nextRelease), other.brokenWorkers())
		held(t, w.sync(), "edge", planner.HoldRollout)

		// The turn passes to the upgrade, which then keeps it.
		process := w.newProcess(reconcile.Options{})
		process.faultAt = faultOn(patchVersion, killAfter)
		process.sync(w.push(shiftTrio.asking(nextRelease), other)).wait()
		time.Sleep(time.Minute)
		w.push(shiftTrio.asking(nextRelease), other.newWorkerImage())
		w.checkRest(w.sync())
	})
}

func TestARequestThatOpenShiftRefusesIsWithdrawnWithThePlan(t *testing.T) {
	longOnly(t)
	scenario(t, []plan{shiftTrio}, func(t *testing.T, w *world) {
		w.inShift(func(s *shift) { s.refusing = true })
		w.push(shiftTrio.asking(nextRelease))
		held(t, w.sync(), "edge", planner.HoldBlocked, "the release cannot be verified")
		w.build(shiftTrio)
		equal(t, "the writes", w.written(), []string{patchVersion, patchVersion})
		w.checkRest(w.sync())

		w.upgradeByHand(nextRelease)
		w.idle(0)
		w.sync()
		equal(t, "a person's request", w.shift.cluster.request, nextRelease)
	})
}

func TestAnOpenShiftAheadOfItsPlanIsNotTakenBack(t *testing.T) {
	longOnly(t)
	scenario(t, []plan{shiftLone}, func(t *testing.T, w *world) {
		w.upgradeByHand(nextRelease)
		held(t, w.sync(), "edge", planner.HoldImmutable, `write version: "`+nextRelease)
		w.push(shiftLone.asking(nextRelease))
		w.checkRest(w.sync())
		w.untouched(t)
	})
}

// reboots holds what makes a cluster reboot its nodes. Each returns the plan that then fits.
var reboots = map[string]func(*world, plan) plan{
	"planctl's upgrade": func(_ *world, p plan) plan { return p.asking(nextRelease) },
	"a person's upgrade": func(w *world, p plan) plan {
		w.upgradeByHand(nextRelease)
		return p.asking(nextRelease)
	},
	"a machine config": func(w *world, p plan) plan {
		w.inShift(func(s *shift) { s.cluster.config++ })
		return p
	},
}

// besideReboots runs a test for clusters of both kinds, and for each cause of reboots. short names the case that the short run has, if any.
func besideReboots(t *testing.T, short string, test func(t *testing.T, w *world, edge plan, begin func(plan) plan)) {
	t.Helper()
	t.Parallel()
	for kind, edge := range map[string]plan{"install": shiftTrio, "assets": byHand} {
		for cause, begin := range reboots {
			if edge.Assets && cause == "planctl's upgrade" {
				continue
			}
			name, edge := kind+" and "+cause, edge.workers(2).and(repairsSoon)
			t.Run(name, func(t *testing.T) {
				if name != short {
					longOnly(t)
				}
				scenario(t, []plan{edge}, func(t *testing.T, w *world) {
					test(t, w, edge, func(p plan) plan { return begin(w, p) })
					w.checkRest(w.sync())
					equal(t, "whether the cluster is still at it", w.shift.cluster.busy(), false)
				})
			})
		}
	}
}

// serveUntilCalm runs a daemon until both it and the cluster have ended their work, for at most some hours.
func (w *world) serveUntilCalm() {
	daemon := w.newProcess(reconcile.Options{Interval: time.Minute}).serve(w.head())
	defer w.close()
	for range 4 * 60 {
		time.Sleep(time.Minute)
		if !w.look().upgrading && daemon.engine.Report().Converged() {
			return
		}
	}
	w.violate("planctl and the cluster wait for each other:\n%s", describe(daemon.engine.Report()))
}

func TestARolloutWaitsWhileOpenShiftRebootsItsNodes(t *testing.T) {
	besideReboots(t, "assets and a person's upgrade", func(_ *testing.T, w *world, edge plan, begin func(plan) plan) {
		w.push(begin(edge).newWorkerImage())
		w.serveUntilCalm()
	})
}

func TestANodeThatOpenShiftRebootsIsNotRepaired(t *testing.T) {
	besideReboots(t, "", func(t *testing.T, w *world, edge plan, begin func(plan) plan) {
		time.Sleep(time.Hour)
		built := w.vmIDs()
		w.inShift(func(s *shift) { s.workerRebootTime = 3 * time.Minute })
		w.push(begin(edge))
		w.serveUntilCalm()
		equal(t, "the VMs", w.vmIDs(), built)
	})
}

func TestANodeThatIsHalfDrainedDoesNotStallOpenShiftsReboots(t *testing.T) {
	besideReboots(t, "", func(_ *testing.T, w *world, edge plan, begin func(plan) plan) {
		edge = edge.newWorkerImage()
		process := w.newProcess(reconcile.Options{})
		process.faultAt = func(string) fault {
			if len(w.snapshot().inService) < len(w.shift.cluster.api.nodes()) {
				return killBefore
			}
			return ""
		}
		process.sync(w.push(edge)).wait()
		w.push(begin(edge))
		w.serveUntilCalm()
	})
}

func TestADeadWorkerDoesNotStallOpenShiftsReboots(t *testing.T) {
	besideReboots(t, "assets and a machine config", func(_ *testing.T, w *world, edge plan, begin func(plan) plan) {
		time.Sleep(time.Hour)
		w.sicken(true, "edge-worker-1")
		w.push(begin(edge))
		w.serveUntilCalm()
	})
}
