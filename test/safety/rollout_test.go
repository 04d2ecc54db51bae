package safety

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestANewImageIsAReplacementThatNeedsApproval(t *testing.T) {
	edge := plan{Workers: 2, Update: "approved"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage())
		report := w.sync()
		digest := held(t, report, "edge", planner.HoldApproval, "replace node edge-worker-0: image rhcos -> rhcos-next")
		for _, a := range report.Clusters[0].Actions {
			equal(t, "whether "+a.String()+" loses a disk", len(a.Loses) > 0, true)
		}
		w.untouched(t)

		w.checkRest(w.approve(digest))
	})
}

func TestWorkersRollOneExtraAtATime(t *testing.T) {
	scenario(t, []plan{{Workers: 2}}, func(t *testing.T, w *world) {
		w.build(plan{Workers: 2}.newWorkerImage())
		equal(t, "the writes", w.vmWrites(), []string{
			"POST servers edge-worker-2", "DELETE servers/edge-worker-1",
			"POST servers edge-worker-1", "DELETE servers/edge-worker-0",
		})
	})
}

func TestSurgeAndUnavailableBoundARollout(t *testing.T) {
	for _, c := range []struct{ surge, unavailable int }{{0, 1}, {2, 0}, {1, 2}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			edge := plan{Workers: 4}.and(fmt.Sprintf("nodes: worker: {maxSurge: %d, maxUnavailable: %d}", c.surge, c.unavailable))
			scenario(t, []plan{edge}, func(t *testing.T, w *world) {
				w.lower("edge", 4-c.unavailable)
				p, most, fewest := w.newProcess(reconcile.Options{}), 0, 4
				p.faultAt = func(string) fault {
					now := w.snapshot()
					most, fewest = max(most, len(now.guests)-1), min(fewest, now.readyWorkers("edge"))
					return ""
				}
				w.checkRest(p.sync(w.push(edge.newWorkerImage())).wait())
				equal(t, "the most and the fewest workers", []int{most, fewest}, []int{4 + c.surge, 4 - c.unavailable})
			})
		})
	}
}

func TestABadNodeStopsTheRolloutAndRevertingUndoesIt(t *testing.T) {
	a, b := plan{Name: "a", Workers: 2}, plan{Name: "b", Workers: 2}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.push(a.brokenWorkers(), b.brokenWorkers())
		report := w.sync()
		held(t, report, "a", planner.HoldUnhealthy, "a-worker-2: not ready")
		held(t, report, "b", planner.HoldRollout, "rollout of a")
		w.sync()
		equal(t, "the writes", w.vmWrites(), []string{"POST servers a-worker-2"})

		w.build(a, b)
		equal(t, "the writes", w.vmWrites(), []string{"DELETE servers/a-worker-2"})
	})
}

func TestARolloutAddsNoNodeWhileAScaleDownHasSurplus(t *testing.T) {
	edge := plan{Workers: 8}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.brokenWorkers().workers(1))
		digest := held(t, w.sync(), "edge", planner.HoldBudget)
		w.untouched(t)

		held(t, w.approve(digest), "edge", planner.HoldUnhealthy, "not ready")
		writes := w.vmWrites()
		created := slices.IndexFunc(writes, func(write string) bool { return strings.HasPrefix(write, "POST") })
		equal(t, "the deletes before the first create, and all writes", []int{created, len(writes)}, []int{7, 8})
	})
}

func TestNoHeldDeleteMakesARolloutCreateWithoutEnd(t *testing.T) {
	edge := plan{Workers: 9}
	const seven = `[for i in [0, 1, 2, 3, 4, 5, 6] {"edge-worker-\(i)"}]`
	for name, more := range map[string]string{
		"a wide surge":  "nodes: worker: maxSurge: 3",
		"retired nodes": "nodes: worker: retire: " + seven,
		"repair":        `nodes: worker: repair: after: "1m"`,
		"a window":      `windows: [{start: "12:00", duration: "1h"}]`,
	} {
		for machine, next := range map[string]plan{"good": edge.newWorkerImage(), "bad": edge.brokenWorkers()} {
			t.Run(name+" and a "+machine+" machine", func(t *testing.T) {
				scenario(t, []plan{edge}, func(t *testing.T, w *world) {
					if errs := w.push(next.workers(3).and(more)).Fleet.Errors(); len(errs) > 0 {
						t.Fatal(errs)
					}
					w.serve()
					time.Sleep(4 * time.Minute)
					created := slices.DeleteFunc(w.vmWrites(), func(write string) bool { return !strings.HasPrefix(write, "POST") })
					if len(created) > 3 {
						t.Errorf("a set of 3 got %d new servers", len(created))
					}
				})
			})
		}
	}
}

func TestClustersRollInTurn(t *testing.T) {
	a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.build(a.newWorkerImage(), b.newWorkerImage())
		equal(t, "the writes", w.vmWrites(), []string{
			"POST servers a-worker-1", "DELETE servers/a-worker-0", "POST servers b-worker-1", "DELETE servers/b-worker-0",
		})
	})
}

func TestOnCreateChangesOnlyNewNodes(t *testing.T) {
	edge := plan{Workers: 1, Update: "onCreate"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.build(edge.newWorkerImage().workers(2))
		equal(t, "the writes", w.vmWrites(), []string{"POST servers edge-worker-1"})
		var outdated []string
		for _, n := range w.diff().Clusters[0].Nodes {
			if n.Outdated {
				outdated = append(outdated, n.Name)
			}
		}
		equal(t, "the outdated nodes", outdated, []string{"edge-worker-0"})
	})
}

func TestNothingRollsUntilThePlanSaysWhatReadyIs(t *testing.T) {
	edge := plan{Ctlplanes: 3, Workers: 1, Ready: "unstated"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage().newVoterFlavor())
		held(t, w.sync(), "edge", planner.HoldReadiness)
		w.untouched(t)
	})
}

func TestWhatTheMachineDoesNotDeclareReplacesNothing(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		must(w.cloud.DeleteImage("rhcos"))
		w.cloud.AddImage("rhcos")
		w.build(trio.and("// a comment\nmachine: {image: \"rhcos\"}\nnodes: worker: maxSurge: 1"))
		equal(t, "the writes", w.written(), nil)
	})
}

func TestAWindowHoldsWhatDisruptsAndLetsGrowthGoOn(t *testing.T) {
	// The virtual clock starts at midnight UTC on Saturday, 1 January 2000.
	edge := plan{Workers: 2}.and(`windows: [{days: ["sat"], start: "03:00", duration: "1h", timeZone: "Europe/Berlin"}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage().workers(3))
		daemon := w.serve()
		time.Sleep(110 * time.Minute)
		held(t, daemon.engine.Report(), "edge", planner.HoldWindow, "Sat 2000-01-01 03:00 CET")
		equal(t, "the writes", w.vmWrites(), []string{"POST servers edge-worker-2"})
		time.Sleep(20 * time.Minute)
		w.checkRest(daemon.engine.Report())
	})
}

func TestAnApprovalNamesItsActions(t *testing.T) {
	edge, other := plan{Workers: 2, Update: "approved"}, plan{Name: "other"}
	scenario(t, []plan{edge, other}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage(), other)
		digest := held(t, w.diff(), "edge", planner.HoldApproval)
		w.push(edge.newWorkerImage(), other.workers(1))
		equal(t, "the digest after an unrelated commit", held(t, w.sync(), "edge", planner.HoldApproval), digest)
		w.written()

		w.push(edge.newWorkerImage().brokenWorkers(), other.workers(1))
		held(t, w.approve(digest), "edge", planner.HoldApproval)
		w.untouched(t)

		w.push(edge, other.workers(1))
		must(w.cloud.DeleteServer(w.id("edge-worker-1")))
		time.Sleep(time.Minute)
		w.sync()
		w.written()
		w.push(edge.newWorkerImage(), other.workers(1))
		held(t, w.approve(digest), "edge", planner.HoldApproval)
		w.untouched(t)
	})
}

func TestAnApprovalInThePlanWorksOnce(t *testing.T) {
	edge := plan{Ctlplanes: 3, Update: "approved"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		// A resize there and back and there again is the same action on the same servers.
		approving := func(p plan) plan {
			w.push(p)
			return p.and(fmt.Sprintf("approve: %q", held(t, w.diff(), "edge", planner.HoldApproval)))
		}
		grown := approving(edge.newVoterFlavor())
		w.build(grown)
		w.build(approving(edge))
		w.written()
		w.push(grown)
		held(t, w.sync(), "edge", planner.HoldApproval)
		w.untouched(t)
	})
}

func TestAnApprovalLastsThroughAKillButNotAChangeOfPlan(t *testing.T) {
	edge := plan{Workers: 3, Update: "approved"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		killAt := func(options reconcile.Options, at string) {
			p := w.newProcess(options)
			p.faultAt = faultOn(at, killAfter)
			p.sync(w.head()).wait()
			equal(t, "whether it got as far as "+at, slices.Contains(w.written(), at), true)
		}
		w.push(edge.newWorkerImage())
		killAt(reconcile.Options{Approve: held(t, w.diff(), "edge", planner.HoldApproval)}, "DELETE servers/edge-worker-2")
		killAt(reconcile.Options{}, "DELETE servers/edge-worker-1")
		w.push(edge.newWorkerImage().workers(4))
		held(t, w.sync(), "edge", planner.HoldApproval, "replace node edge-worker-0")
	})
}

// faultOn meets each write of one name with a fault.
func faultOn(at string, f fault) func(string) fault {
	return func(write string) fault {
		if write == at {
			return f
		}
		return ""
	}
}
