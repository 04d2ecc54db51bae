package safety

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestANewFlavorResizesVotersInPlace(t *testing.T) {
	for _, edge := range []plan{trio, fullCluster} {
		t.Run(fmt.Sprint(edge.founders()), func(t *testing.T) {
			scenario(t, []plan{edge}, func(t *testing.T, w *world) {
				w.push(edge.newVoterFlavor())
				w.checkRest(w.sync())
				equal(t, "whether a server was made or deleted", strings.Contains(w.log.String(), "verb=replace"), false)
			})
		})
	}
}

func TestAVoterThatDoesNotComeBackStopsTheRest(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.push(trio.with(func(p *plan) { p.VoterFlavor = brokenFlavor }))
		held(t, w.sync(), "edge", planner.HoldUnhealthy)
		w.sync()
		equal(t, "the voters that are down", w.look().down("edge"), []string{"edge-ctlplane-2"})

		w.push(trio.with(func(p *plan) { p.VoterFlavor = "m1.large" }))
		w.checkRest(w.sync())
	})
}

func TestVotersChangeOnlyWhileTheOthersAreProvenReady(t *testing.T) {
	changes := map[string]plan{
		"resize": trio.newVoterFlavor(), "replace": trio.newVoterImage(), "grow": trio.with(func(p *plan) { p.Ctlplanes = 5 }),
	}
	for name, changed := range changes {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{trio}, func(t *testing.T, w *world) {
				w.push(changed)
				w.blind.Store(true)
				w.sync()
				w.untouched(t)

				w.blind.Store(false)
				w.sicken(true, "edge-ctlplane-0", "edge-ctlplane-1")
				report := w.sync()
				held(t, report, "edge", planner.HoldQuorum, "quorum is lost", "restore")
				w.untouched(t)

				w.sicken(false, "edge-ctlplane-0", "edge-ctlplane-1")
				w.checkRest(w.sync())
			})
		})
	}
}

func TestAStoppedVoterHoldsTheOthers(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		must(w.cloud.StopServer("edge-ctlplane-1"))
		time.Sleep(time.Second)
		w.push(trio.newVoterFlavor())
		held(t, w.sync(), "edge", planner.HoldQuorum, "voter edge-ctlplane-1 is stopped")
		w.untouched(t)
	})
}

func TestThreeToFiveAndBack(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.build(trio.with(func(p *plan) { p.Ctlplanes = 5 }))
		w.build(trio)
		equal(t, "the writes", w.vmWrites(), []string{
			"POST servers edge-ctlplane-3", "add member edge-ctlplane-3", "promote member edge-ctlplane-3",
			"POST servers edge-ctlplane-4", "add member edge-ctlplane-4", "promote member edge-ctlplane-4",
			"remove member edge-ctlplane-4", "DELETE servers/edge-ctlplane-4",
			"remove member edge-ctlplane-3", "DELETE servers/edge-ctlplane-3",
		})
	})
}

func TestWithoutMembershipVotersAreHeld(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.noEtcd = true
		for _, changed := range []plan{trio.newVoterImage(), trio.with(func(p *plan) { p.Ctlplanes = 5 }), {Workers: 2}} {
			w.push(changed)
			equal(t, "the digest", held(t, w.sync(), "edge", planner.HoldMembership), "")
		}
		w.push(trio)
		must(w.cloud.DeleteServer("edge-ctlplane-1"))
		time.Sleep(time.Second)
		held(t, w.sync(), "edge", planner.HoldMembership, "its VM has vanished")
		w.untouched(t)
	})
}

func TestAVanishedVoterLeavesEtcdBeforeItIsMadeAgain(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		must(w.cloud.DeleteServer("edge-ctlplane-1"))
		time.Sleep(time.Second)
		w.build(trio)
		equal(t, "the writes", w.vmWrites(), []string{
			"remove member edge-ctlplane-1", "POST servers edge-ctlplane-1", "add member edge-ctlplane-1", "promote member edge-ctlplane-1",
		})
	})
}

// killedAt pushes a plan, and kills its sync just after a write.
func (w *world) killedAt(write string, next ...plan) {
	p := w.newProcess(reconcile.Options{})
	p.faultAt = func(name string) fault {
		if name == write {
			return killAfter
		}
		return ""
	}
	p.sync(w.push(next...)).wait()
	if !p.dead.Load() {
		w.violate("the sync never came to %s", write)
	}
	time.Sleep(5 * time.Second)
	w.look() // A guest boots from when it is first seen on.
	time.Sleep(time.Minute)
}

func TestAVoterThatDiesWhileAnotherJoinsIsReplaced(t *testing.T) {
	for _, write := range []string{"POST ports", "POST servers", "add member", "promote member"} {
		t.Run(write, func(t *testing.T) {
			scenario(t, []plan{trio}, func(t *testing.T, w *world) {
				next := trio.newVoterImage()
				w.killedAt(write+" edge-ctlplane-3", next)
				must(w.cloud.DeleteServer("edge-ctlplane-0"))
				w.checkRest(w.sync())
				w.checkLeaks(next)
			})
		})
	}
}

func TestAVoterThatIsDroppedInMidResizeLeavesEtcdFirst(t *testing.T) {
	five := plan{Ctlplanes: 5}
	resized := five.newVoterFlavor()
	for name, next := range map[string]plan{
		"retired": resized.and(`nodes: ctlplane: retire: ["edge-ctlplane-4"]`),
		"surplus": resized.with(func(p *plan) { p.Ctlplanes = 3 }),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{five}, func(t *testing.T, w *world) {
				w.killedAt("POST servers/edge-ctlplane-4/action resize", resized)
				w.sicken(true, "edge-ctlplane-4")
				held(t, w.sync(), "edge", planner.HoldUnhealthy)
				w.written()
				w.push(next)
				report := w.sync()
				equal(t, "the first writes", w.vmWrites()[:2], []string{"remove member edge-ctlplane-4", "DELETE servers/edge-ctlplane-4"})
				w.checkRest(report)
			})
		})
	}
}

func TestALearnerThatIsAddedLateGetsTimeToCatchUp(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.killedAt("POST servers edge-ctlplane-3", trio.newVoterImage())
		time.Sleep(time.Hour)
		w.checkRest(w.sync())
	})
}

func TestALearnerThatNeverCatchesUpIsReported(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.killedAt("POST servers edge-ctlplane-3", trio.newVoterImage())
		w.sicken(true, "edge-ctlplane-3")
		held(t, w.sync(), "edge", planner.HoldStuck, "it has not caught up")
		held(t, w.diff(), "edge", planner.HoldStuck, "it has not caught up")
	})
}

func TestAVMStaysWhileEtcdKeepsItsMember(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.refusesRemoval.Store(true)
		w.push(trio.newVoterImage())
		equal(t, "converged", w.sync().Converged(), false)
		equal(t, "the number of ctlplanes", len(w.servers("edge-ctlplane")), 4)
		w.refusesRemoval.Store(false)
		w.checkRest(w.sync())
	})
}

func TestALoneVoterIsNeverReplaced(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		w.push(plan{}.newVoterImage())
		equal(t, "the digest", held(t, w.sync(), "edge", planner.HoldQuorum, "never replaced"), "")
		w.untouched(t)
	})
}

func TestAnOutageAlwaysNeedsApproval(t *testing.T) {
	for _, edge := range []plan{{Ctlplanes: 1}, {Ctlplanes: 2, More: "fencing: true"}} {
		t.Run(fmt.Sprint(edge.founders()), func(t *testing.T) {
			scenario(t, []plan{edge}, func(t *testing.T, w *world) {
				w.push(edge.newVoterFlavor())
				report := w.sync()
				digest := held(t, report, "edge", planner.HoldApproval, "down meanwhile")
				equal(t, "outage", report.Clusters[0].Actions[0].Outage, true)
				w.untouched(t)
				w.checkRest(w.approve(digest))
			})
		})
	}
}

func TestBootstrapNeverReturns(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		w.sicken(true, fullCluster.founders()...)
		w.push(fullCluster.with(func(p *plan) { p.Until = "manual" }))
		w.sync()
		w.untouched(t)
	})
}

func TestNodesWithoutARecordHoldTheCluster(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		for _, item := range w.cloud.Inventory() {
			if strings.HasPrefix(item.Name, "planctl-record") {
				w.person().send("DELETE", "/image/v2/images/"+item.ID, "")
			}
		}
		w.push(fullCluster.workers(1))
		digest := held(t, w.sync(), "edge", planner.HoldNoRecord)
		w.untouched(t)
		w.checkRest(w.approve(digest))
	})
}
