package safety

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

var (
	// shiftLone has one ctlplane and a worker, and shiftTrio two ctlplanes, an arbiter and a worker.
	shiftLone = plan{Install: true, Workers: 1}
	shiftTrio = plan{Install: true, Ctlplanes: 2, Arbiter: true, Workers: 1}
	// byHand is installed from assets that a person has made.
	byHand = plan{Assets: true, Ctlplanes: 3, Workers: 1}
)

// Writes by which an install has got to each step.
const (
	sealAssets   = "POST images planctl-keys.acme.edge"
	firstVM      = "POST servers edge-bootstrap"
	endBootstrap = "DELETE servers/edge-bootstrap"
	firstWorker  = "POST servers edge-worker-0"
	firstJoin    = "PATCH certificatesigningrequests/csr-edge-worker-0"
)

func (p plan) adding(manifest string) plan { return p.with(func(p *plan) { p.Manifest = manifest }) }

// killedOnceAllRun leaves bootstrap and the voters to themselves, before planctl has seen them at work.
func (w *world) killedOnceAllRun(p plan) {
	process, left := w.newProcess(reconcile.Options{}), len(p.founders())+1
	process.faultAt = func(write string) fault {
		if strings.HasPrefix(write, "POST servers ") {
			left--
		}
		if left == 0 {
			return killAfter
		}
		return ""
	}
	process.sync(w.push(p)).wait()
	w.idle(time.Minute)
}

// stalled leaves an install overdue at a step.
func (w *world) stalled(at stall, p plan) {
	w.push(p)
	w.shift.stall = at
	if at == inBootstrap {
		w.killedOnceAllRun(p)
	} else {
		w.killedAt(firstJoin, p)
	}
	w.idle(4 * time.Hour)
}

// vmIDs returns those of edge.
func (w *world) vmIDs() (ids []string) {
	for _, name := range w.servers("edge-") {
		ids = append(ids, w.id(name))
	}
	return ids
}

func TestWritersThatStartTogetherRunTheInstallerOnce(t *testing.T) {
	longOnly(t)
	scenario(t, nil, func(t *testing.T, w *world) {
		w.setQuirks(sandbox.Quirks{ListDelay: 2 * time.Second})
		revision := w.push(shiftLone)
		first, second := w.newProcess(reconcile.Options{}).sync(revision), w.newProcess(reconcile.Options{}).sync(revision)
		first.wait()
		w.checkRest(second.wait())
		equal(t, "the installer's runs", len(w.shift.runs), 1)
	})
}

func TestAWriterThatWakesWithAssetsOfItsOwnMixesNone(t *testing.T) {
	longOnly(t)
	t.Parallel()
	for _, write := range []string{runInstaller, sealAssets, firstVM} {
		t.Run(write, func(t *testing.T) {
			scenario(t, nil, func(_ *testing.T, w *world) {
				frozen := make(chan struct{}, 10)
				first := w.newProcess(reconcile.Options{})
				first.faultAt = func(name string) fault {
					if name != write {
						return ""
					}
					frozen <- struct{}{}
					return suspend
				}
				first.sync(w.push(shiftLone))
				<-frozen
				time.Sleep(4 * time.Minute) // It wakes in the middle of the other's install.
				w.sync()
				w.checkRest(first.wait())
			})
		})
	}
}

func TestTheInstallersRefusalHoldsUntilThePlanIsMended(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.push(shiftLone.adding(refusedManifest))
		digest := held(t, w.sync(), "edge", planner.HoldFailed, "a manifest is invalid")
		equal(t, "the runs", countOf(w.written(), runInstaller), 1)
		held(t, w.sync(), "edge", planner.HoldFailed, "a manifest is invalid")
		w.untouched(t)
		held(t, w.approve(digest), "edge", planner.HoldFailed, "a manifest is invalid")
		equal(t, "the writes of one approval", w.written(), []string{runInstaller})
		w.push(shiftLone.adding("mended"))
		w.checkRest(w.sync())
	})
}

func TestAnInstallFindsItsAssetsWithoutItsRecord(t *testing.T) {
	longOnly(t)
	t.Parallel()
	for _, write := range []string{endBootstrap, sealAssets, firstVM, firstWorker} {
		t.Run(write, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				recovers := func() {
					t.Helper()
					w.loseRecord()
					report := w.sync()
					if !report.Converged() {
						report = w.approve(held(t, report, "edge", planner.HoldNoRecord))
					}
					w.checkRest(report)
				}
				w.killedAt(write, shiftLone)
				w.idle(time.Minute)
				recovers()
				built := w.vmIDs()
				recovers()
				equal(t, "the VMs", w.vmIDs(), built)
				equal(t, "the installer's runs", len(w.shift.runs), 1)
			})
		})
	}
}

func TestAnInstallGoesOnOnlyWithAKeyThatOpensItsAssets(t *testing.T) {
	longOnly(t)
	t.Parallel()
	for _, write := range []string{firstVM, endBootstrap} {
		t.Run(write, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				w.killedAt(write, shiftLone)
				w.idle(time.Minute)
				w.written()
				held(t, w.syncWith(nil), "edge", planner.HoldKeys, "--age-key")
				held(t, w.syncWith(otherKey()), "edge", planner.HoldKeys, "sealed for another age key")
				w.untouched(t)

				w.killedAt(firstJoin, shiftLone.sharedKeys())
				equal(t, "whether the other key has ended the install", w.syncWith(otherKey()).Converged(), true)
				w.checkRest(w.sync())
				equal(t, "the installer's runs", len(w.shift.runs), 1)
			})
		})
	}
}

func TestAPlanThatChangesBeforeAnyNodeGetsNewAssets(t *testing.T) {
	longOnly(t)
	scenario(t, nil, func(t *testing.T, w *world) {
		w.killedAt(sealAssets, shiftLone)
		w.push(shiftLone.adding("later").asking(nextRelease))
		w.checkRest(w.sync())
		equal(t, "the manifest that the cluster has", w.shift.cluster.run.asked.Manifest, "later")
		equal(t, "its releases", w.shift.cluster.history, []string{nextRelease})
	})
}

func TestAPlanThatChangesUnderAnInstallStartsOverOnlyIfApproved(t *testing.T) {
	longOnly(t)
	t.Parallel()
	changed := shiftLone.adding("later")
	t.Run("left alone", func(t *testing.T) {
		scenario(t, nil, func(t *testing.T, w *world) {
			w.killedOnceAllRun(shiftLone)
			w.push(changed)
			digest := held(t, w.diff(), "edge", planner.HoldFailed, "since it began: openshift.manifests", "First save the logs")
			w.checkRest(w.sync())
			built := w.vmIDs()
			w.approve(digest)
			equal(t, "the VMs after an approval that comes late", w.vmIDs(), built)
		})
	})
	t.Run("approved", func(t *testing.T) {
		scenario(t, nil, func(t *testing.T, w *world) {
			w.killedOnceAllRun(shiftLone)
			w.push(changed)
			w.checkRest(w.approve(held(t, w.diff(), "edge", planner.HoldFailed)))
			equal(t, "the manifest that the cluster has", w.shift.cluster.run.asked.Manifest, "later")
		})
	})
}

func TestOneApprovalIsOneMoreTry(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.stalled(inOperators, shiftLone)
		w.written()
		digest := held(t, w.sync(), "edge", planner.HoldFailed, "more than 3 hours", "must-gather")
		equal(t, "the writes to VMs", len(w.vmWrites()), 0)
		w.inShift(func(*shift) { w.checkBootstrapGone() })

		again := w.newProcess(reconcile.Options{Approve: digest})
		again.faultAt = faultOn(firstVM, killAfter)
		again.sync(w.head()).wait()
		w.inShift(func(s *shift) { s.stall = inBootstrap })
		if len(w.servers("edge-ctlplane")) == 0 {
			w.killedAt("POST servers edge-ctlplane-0", shiftLone)
		}
		w.idle(4 * time.Hour)
		w.written()
		next := held(t, w.approve(digest), "edge", planner.HoldFailed, "more than 2 hours")
		equal(t, "the writes of the old approval", len(w.vmWrites()), 0)
		w.checkRest(w.approve(next))
		equal(t, "the installer's runs", len(w.shift.runs), 3)
	})
}

func TestAnInstallThatPlanctlCannotSeeIsLeftAlone(t *testing.T) {
	t.Parallel()
	compact := shiftLone.workers(0)
	for _, write := range []string{endBootstrap, firstVM} {
		t.Run(write, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				if write == firstVM {
					w.killedOnceAllRun(compact)
				} else {
					w.killedAt(write, compact)
				}
				w.inShift(func(s *shift) { s.unreachable = true })
				w.idle(30 * time.Hour)
				equal(t, "whether the install has succeeded", w.shift.cluster.complete(), true)
				ctlplane := w.id("edge-ctlplane-0")
				report := w.sync()
				digest := clusterOf(t, report, "edge").Digest
				if write == firstVM {
					held(t, report, "edge", planner.HoldFailed, "its API does not answer planctl, so check that nobody uses the cluster")
				} else {
					held(t, report, "edge", planner.HoldStuck, "does not try the install again")
					w.approve(digest)
				}
				w.inShift(func(s *shift) { s.unreachable = false })
				w.approve(digest)
				w.checkRest(w.sync())
				equal(t, "the VMs", w.vmIDs(), []string{ctlplane})
			})
		})
	}
}

func TestAnInstallIsNotOfferedAgainToAClusterThatHasLostItsRecordAndItsAPI(t *testing.T) {
	longOnly(t)
	scenario(t, []plan{shiftLone}, func(t *testing.T, w *world) {
		built := w.vmIDs()
		time.Sleep(30 * time.Hour)
		w.loseRecord()
		w.inShift(func(s *shift) { s.unreachable = true })
		report := w.approve(held(t, w.sync(), "edge", planner.HoldNoRecord))
		held(t, report, "edge", planner.HoldStuck, "does not try the install again")
		w.inShift(func(s *shift) { s.unreachable = false })
		w.checkRest(w.sync())
		equal(t, "the VMs", w.vmIDs(), built)
	})
}

func TestAnInstallThatLosesANodeInBootstrapIsTriedAgain(t *testing.T) {
	longOnly(t)
	t.Parallel()
	for name, reason := range map[string]string{"edge-ctlplane-1": "it has lost edge-ctlplane-1", "edge-bootstrap": "it has lost its bootstrap node"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				w.push(shiftTrio)
				w.shift.stall = inBootstrap
				w.serve()
				time.Sleep(2 * time.Minute)
				w.close()
				w.vanish(name)
				w.checkRest(w.approve(held(t, w.diff(), "edge", planner.HoldFailed, reason)))
			})
		})
	}
}

func TestAnInstallThatSucceedsAfterItsRetryIsApprovedStays(t *testing.T) {
	longOnly(t)
	scenario(t, nil, func(t *testing.T, w *world) {
		w.stalled(inOperators, shiftLone)
		built := w.vmIDs()
		process := w.newProcess(reconcile.Options{Approve: held(t, w.diff(), "edge", planner.HoldFailed)})
		process.faultAt = func(write string) fault {
			if strings.HasPrefix(write, "DELETE servers/") {
				return killBefore
			}
			return ""
		}
		process.sync(w.head()).wait()
		w.inShift(func(s *shift) { s.stall = "" })
		w.idle(time.Minute)
		w.checkRest(w.sync())
		equal(t, "the VMs", w.vmIDs(), built)
	})
}

func TestNoNodeBootsFromAssetsThatHaveExpired(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		process := w.newProcess(reconcile.Options{})
		process.faultAt = func(write string) fault {
			if strings.HasPrefix(write, "POST servers ") {
				return killAfter
			}
			return ""
		}
		process.sync(w.push(shiftTrio)).wait()
		w.idle(25 * time.Hour)
		w.checkRest(w.approve(held(t, w.sync(), "edge", planner.HoldFailed, "approve to delete")))
	})
}

func TestALaterWorkerGetsTheClustersOwnPointer(t *testing.T) {
	scenario(t, []plan{shiftLone}, func(t *testing.T, w *world) {
		w.renewPointers()
		w.inShift(func(s *shift) { s.unreachable = true })
		w.push(shiftLone.workers(2))
		held(t, w.diff(), "edge", planner.HoldUnknown, "which Ignition config")
		w.inShift(func(s *shift) { s.unreachable = false })
		w.checkRest(w.sync())
	})
}

func TestLiveNodesStayWithWhatHasInstalledThem(t *testing.T) {
	longOnly(t)
	t.Parallel()
	const endpoint = `loadBalancer: kind: "octavia", dns: zone: "example.com"`
	ways := map[string]plan{
		"install": shiftLone.with(func(p *plan) { p.Ctlplanes = 3 }),
		"assets":  byHand,
		"kubeadm": plan{Kubeadm: true, Ctlplanes: 3, Workers: 1}.and(endpoint),
	}
	for _, from := range slices.Sorted(maps.Keys(ways)) {
		t.Run(from, func(t *testing.T) {
			scenario(t, []plan{ways[from]}, func(t *testing.T, w *world) {
				for _, to := range slices.DeleteFunc(slices.Sorted(maps.Keys(ways)), func(way string) bool { return way == from }) {
					w.push(ways[to].workers(2))
					held(t, w.sync(), "edge", planner.HoldImmutable, "tear the cluster down")
					w.untouched(t)
				}
				w.push(ways[from].workers(2))
				w.checkRest(w.sync())
			})
		})
	}
}
