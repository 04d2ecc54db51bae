package safety

import (
	"slices"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

func (w *world) loseKeys() {
	for _, id := range w.keysObjects() {
		w.person().deleteImage(id)
	}
}

func TestARestoreStopsNothingWithoutRoomForItsCtlplane(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		w.cloud.SetQuota(sandbox.Project, "instances", 3) // with a foreign server
		held(t, w.restore(t, next), "edge", planner.HoldPreflight, "quota is short")
		w.untouched(t)
		w.cloud.SetQuota(sandbox.Project, "instances", 9)
		w.checkRestored(t, w.sync())
	})
}

func TestARestoreStopsNoVoterUnlessItCanStopAll(t *testing.T) {
	scenario(t, []plan{backedTrio}, func(t *testing.T, w *world) {
		next := backedTrio.restoring(w.backUpBetween())
		must(w.cloud.BreakServer("edge-arbiter-0", "its host is dead"))
		w.idle(0)
		held(t, w.restore(t, next), "edge", planner.HoldRestore, "cannot stop edge-arbiter-0")
		w.untouched(t)
		w.push(next.and(`force: ["edge-arbiter-0"]`))
		w.checkRestored(t, w.sync())
	})
}

func TestARestoreForLostKeysBacksUpFirst(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		w.loseKeys()
		w.written()
		report := w.restore(t, next)
		steps := w.steps()
		if i := slices.Index(steps, "store backup for restore"); i < 0 || i > slices.Index(steps, "POST servers/edge-ctlplane-0/action os-stop") {
			t.Errorf("the working etcd was not backed up before its stop: %q", steps)
		}
		w.checkRestored(t, report)
	})
}

func TestARestoreBringsBackKeysAndRecord(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		w.loseKeys()
		w.loseRecord()
		w.checkRestored(t, w.restore(t, next))
	})
}

func TestARestoreAsksAgainToGoWithoutTheBackupThatItShowed(t *testing.T) {
	scenario(t, []plan{backedTrio}, func(t *testing.T, w *world) {
		w.restoreUntil(t, "check backup", backedTrio.restoring(w.backUpBetween()))
		w.loseQuorum()
		digest := held(t, w.sync(), "edge", planner.HoldApproval, "cannot be backed up first")
		equal(t, "the steps", w.steps(), []string{"check backup"})
		w.checkRestored(t, w.approve(digest))
	})
}

func TestARecordLostInARestoreStartsNoSecondCluster(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		w.restoreUntil(t, "hand over to edge-ctlplane-1", next)
		w.loseRecord()
		w.push(backedLone)
		held(t, w.sync(), "edge", planner.HoldRestore, "two clusters")
		w.untouched(t)
		w.checkRestored(t, w.restore(t, next))
	})
}

func TestAMendedPlanStillHasToFitTheBackup(t *testing.T) {
	scenario(t, []plan{backedLone}, func(t *testing.T, w *world) {
		next := backedLone.restoring(w.backUpBetween())
		held(t, w.restore(t, next.brokenVoters()), "edge", planner.HoldFailed)
		w.written()
		w.push(next.and(`kubeadm: podCIDR: "10.245.0.0/16"`))
		held(t, w.sync(), "edge", planner.HoldRestore, "kubeadm.podCIDR")
		equal(t, "the steps", w.steps(), nil)
	})
}
