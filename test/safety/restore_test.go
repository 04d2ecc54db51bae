package safety

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func (p plan) restoring(backup string) plan { return p.with(func(p *plan) { p.Restore = backup }) }

// backUpBetween stores the object "before", takes a backup, and stores "after".
func (w *world) backUpBetween() string {
	w.store("before")
	defer w.store("after")
	return w.backUp()
}

func (w *world) loseQuorum()    { w.vanish("edge-ctlplane-0", "edge-arbiter-0") }
func (w *world) loseCtlplanes() { w.vanish(w.servers("edge-ctlplane")...) }

// loseSite leaves the plans, the age key and the backups.
func (w *world) loseSite() {
	w.close()
	w.newCloud()
	w.setQuirks(sandbox.Quirks{ChoosesFloatingIPs: true})
	w.idle(0)
}

// approveRestore pushes a plan, and starts the process that is given its approval.
func (w *world) approveRestore(t *testing.T, next plan, faultAt func(string) fault) reconcile.Report {
	t.Helper()
	w.push(next)
	p := w.newProcess(reconcile.Options{Approve: held(t, w.diff(), "edge", planner.HoldApproval, "a restore always needs approval")})
	p.faultAt = faultAt
	return p.sync(w.head()).wait()
}

func (w *world) restore(t *testing.T, next plan) reconcile.Report {
	t.Helper()
	return w.approveRestore(t, next, faultOn("", ""))
}

// restoreUntil kills the process after a write, and lets the guests go on.
func (w *world) restoreUntil(t *testing.T, write string, next plan) {
	t.Helper()
	w.approveRestore(t, next, faultOn(write, killAfter))
	if !slices.Contains(w.written(), write) {
		t.Fatalf("the restore never came to %s", write)
	}
	w.idle(time.Minute)
}

func (w *world) checkRestored(t *testing.T, report reconcile.Report) {
	t.Helper()
	w.checkRest(report)
	equal(t, "the objects", w.stored(), []string{"before"})
}

func TestARestoreAfterALostQuorumKeepsTheWorkers(t *testing.T) {
	scenario(t, []plan{backedTrio}, func(t *testing.T, w *world) {
		next, worker := backedTrio.restoring(w.backUpBetween()), w.id("edge-worker-0")
		w.loseQuorum()
		time.Sleep(5 * time.Hour)
		w.push(next)
		digest := held(t, w.sync(), "edge", planner.HoldApproval, "5 hours old", "delete node edge-ctlplane-1", "delete port edge-ctlplane-0")
		w.untouched(t)

		report := w.approve(digest)
		equal(t, "the first steps", w.steps()[:5], []string{
			"check backup", "POST servers/edge-ctlplane-1/action os-stop", "POST servers edge-ctlplane-2", "hand over to edge-ctlplane-2", "DELETE servers/edge-ctlplane-1",
		})
		w.checkRestored(t, report)
		equal(t, "the worker", w.id("edge-worker-0"), worker)
	})
}

func TestARestoreOfASoundClusterBacksItUpFirst(t *testing.T) {
	edge := backedLone.and(noonWindow)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		report := w.restore(t, edge.restoring(w.backUpBetween()))
		equal(t, "the steps", w.steps(), []string{
			"check backup", "store backup for restore", "POST servers/edge-ctlplane-0/action os-stop",
			"POST servers edge-ctlplane-1", "hand over to edge-ctlplane-1", "DELETE servers/edge-ctlplane-0",
		})
		w.checkRestored(t, report)
	})
}

func TestARestoreOntoAnEmptySiteHasTheSameCAs(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup, old := w.backUpBetween(), w.kube.api
		w.loseSite()
		w.checkRestored(t, w.restore(t, backedLone.restoring(backup)))
		equal(t, "the endpoint", w.kube.api.endpoint, old.endpoint)
		equal(t, "the CAs", w.kube.api.pki, old.pki)
	})
}

func TestARestoreOntoASiteThatRefusesTheOldAddressNeedsAnotherApproval(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUpBetween()
		w.loseSite()
		w.setQuirks(sandbox.Quirks{})
		digest := held(t, w.restore(t, backedLone.restoring(backup)), "edge", planner.HoldApproval, "approve a new address")
		w.checkRestored(t, w.approve(digest))
	})
}

func TestARestoreHappensOnce(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		w.loseCtlplanes()
		w.checkRestored(t, w.restore(t, next))
		w.store("since")

		w.build(next.workers(2))
		w.loseRecord()
		w.checkRest(w.approve(held(t, w.sync(), "edge", planner.HoldNoRecord)))
		equal(t, "the objects", w.stored(), []string{"before", "since"})

		w.build(backedLone.workers(2))
		w.checkRestored(t, w.restore(t, next.workers(2)))
	})
}

func TestABadBackupIsRefusedWithNothingStopped(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUp()
		refused := func(report reconcile.Report, words string) {
			t.Helper()
			held(t, report, "edge", planner.HoldRestore, words, "docs/how-to/recover.md")
			w.untouched(t)
		}
		w.push(backedLone.restoring("edge-19990101-000000"))
		refused(w.sync(), "edge-19990101-000000")
		w.push(backedLone.restoring(backup).and(`kubeadm: podCIDR: "10.245.0.0/16"`))
		refused(w.sync(), "kubeadm.podCIDR")

		file := w.backupFiles("*.age")[0]
		content, err := os.ReadFile(file)
		must(err)
		content[len(content)-1]++
		must(os.WriteFile(file, content, 0o600))
		refused(w.restore(t, backedLone.restoring(backup)), "damaged")
		content[len(content)-1]--
		must(os.WriteFile(file, content, 0o600))
		held(t, w.sync(), "edge", planner.HoldApproval, "a restore always needs approval")
		w.untouched(t)

		w.push(backedLone)
		w.checkRest(w.sync())
	})
}

func TestATeardownLeavesTheBackupsWhichNoOtherClusterTakes(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUp()
		files := w.backupFiles("*")
		w.build(backedLone.absent())
		equal(t, "the backups", w.backupFiles("*"), files)

		w.build(backedLone)
		w.tearingDown["edge"] = false
		w.written()
		w.push(backedLone.restoring(backup))
		held(t, w.sync(), "edge", planner.HoldRestore, "another cluster")
		w.untouched(t)
	})
}

func TestARestoreThatIsDroppedGoesBackToTheOldVoters(t *testing.T) {
	t.Parallel()
	for write, needsApproval := range map[string]bool{"POST servers/edge-ctlplane-0/action os-stop": false, "hand over to edge-ctlplane-1": true} {
		t.Run(write, func(t *testing.T) {
			scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
				old := w.id("edge-ctlplane-0")
				w.restoreUntil(t, write, backedLone.restoring(w.backUpBetween()))
				w.push(backedLone)
				report := w.sync()
				if needsApproval {
					digest := held(t, report, "edge", planner.HoldApproval, "the plan no longer has restore")
					equal(t, "the steps", w.steps(), nil)
					report = w.approve(digest)
				}
				w.checkRest(report)
				equal(t, "the ctlplane and the objects", append(w.stored(), w.id("edge-ctlplane-0")), []string{"after", "before", old})
			})
		})
	}
}

func TestAnotherBackupHalfWayNeedsAnotherApproval(t *testing.T) {
	t.Parallel()
	for _, write := range []string{"POST servers edge-ctlplane-1", "hand over to edge-ctlplane-1"} {
		t.Run(write, func(t *testing.T) {
			scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
				earlier := backedLone.restoring(w.backUpBetween())
				w.restoreUntil(t, write, backedLone.restoring(w.backUp()))
				w.push(earlier)
				digest := held(t, w.sync(), "edge", planner.HoldApproval)
				equal(t, "the steps", w.steps(), nil)
				w.checkRestored(t, w.approve(digest))
			})
		})
	}
}

func TestARestoringNodeThatFailsIsFollowedByAnother(t *testing.T) {
	t.Parallel()
	t.Run("before it has the backup", func(t *testing.T) {
		scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
			next := backedLone.restoring(w.backUpBetween())
			held(t, w.restore(t, next.brokenVoters()), "edge", planner.HoldFailed, "too few CPUs")
			w.push(next)
			w.checkRestored(t, w.sync())
		})
	})
	t.Run("with its API up", func(t *testing.T) {
		scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
			next := backedLone.restoring(w.backUpBetween())
			w.kube.failsLate = true
			held(t, w.restore(t, next), "edge", planner.HoldFailed, "kube-scheduler")
			w.kube.failsLate = false
			w.push(next.and(`nodes: ctlplane: retire: ["edge-ctlplane-1"]`))
			w.checkRestored(t, w.sync())
		})
	})
	t.Run("and vanishes", func(t *testing.T) {
		scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
			w.restoreUntil(t, "hand over to edge-ctlplane-1", backedLone.restoring(w.backUpBetween()))
			w.vanish("edge-ctlplane-1")
			w.checkRestored(t, w.sync())
		})
	})
}

func TestARestoreMeetsWorkersThatHaveChangedSinceTheBackup(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUpBetween()
		w.build(backedLone.newWorkerImage())
		worker := w.id("edge-worker-1")
		w.loseCtlplanes()
		w.written()
		report := w.restore(t, backedLone.newWorkerImage().restoring(backup))
		once := []string{"DELETE nodes/edge-worker-0", "POST servers/edge-worker-1/action os-stop", "POST servers/edge-worker-1/action os-start"}
		for _, write := range once {
			equal(t, "the count of "+write, countOf(w.writes, write), 1)
		}
		w.checkRestored(t, report)
		equal(t, "the worker", w.id("edge-worker-1"), worker)
	})
}

func TestARestoreUndoesAnUpgrade(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUpBetween()
		w.build(backedLone.at(nextMinor))
		w.checkRestored(t, w.restore(t, backedLone.restoring(backup)))
	})
}

func TestAnOldVoterThatIsStartedByHandIsStoppedAgain(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		w.restoreUntil(t, "POST servers edge-ctlplane-1", backedLone.restoring(w.backUpBetween()))
		w.person().send(http.MethodPost, "/compute/v2.1/servers/"+w.id("edge-ctlplane-0")+"/action", `{"os-start": null}`)
		w.idle(0)
		w.checkRestored(t, w.sync())
	})
}

func TestARestoreEndsAnUpgradeThatHasLostItsQuorum(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUpBetween()
		w.killedAt("POST token of edge-ctlplane-1", backedLone.at(nextMinor))
		w.idle(0)
		w.vanish("edge-ctlplane-0")
		w.checkRestored(t, w.restore(t, backedLone.at(nextMinor).restoring(backup)))
	})
}

// A Node's provider ID cannot change, and a cloud controller deletes one whose server is gone.
func TestAWorkerDoesNotKeepTheRestoredNodeOfItsNamesake(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		backup := w.backUpBetween()
		w.vanish("edge-worker-0")
		w.build(backedLone)
		w.checkRestored(t, w.restore(t, backedLone.restoring(backup)))
		equal(t, "the provider ID", w.kube.api.node("edge-worker-0").Spec.ProviderID, "openstack:///"+w.id("edge-worker-0"))
	})
}

func TestARestoreBehindABalancerLeaksNothing(t *testing.T) {
	edge := backedLone.with(func(p *plan) { p.Full = true })
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		backup, inventory := w.backUpBetween(), w.inventory()
		w.checkRestored(t, w.restore(t, edge.restoring(backup)))
		equal(t, "what the cloud holds", w.inventory(), inventory)
	})
}
