package safety

import (
	"slices"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const closedWindow = `windows: [{start: "12:00", duration: "1h"}]`

func TestASetIsRebootedOneNodeAtATime(t *testing.T) {
	scenario(t, []plan{trio.and(closedWindow)}, func(t *testing.T, w *world) {
		w.ask(providers.RebootNode, false, trio.founders()...)
		w.checkRest(w.syncAnd(t, "stop ctlplane-0", "start ctlplane-0", "stop ctlplane-1", "start ctlplane-1", "stop ctlplane-2", "start ctlplane-2"))
	})
}

// syncAnd demands the writes of a sync to VMs and to etcd.
func (w *world) syncAnd(t *testing.T, switches ...string) reconcile.Report {
	t.Helper()
	report := w.sync()
	equal(t, "the writes", w.switches(), switches)
	return report
}

func TestANodeThatDoesNotComeBackStopsTheReboots(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.ask(providers.RebootNode, false, "edge-worker-0", "edge-worker-1")
		w.sicken(true, "edge-worker-1")
		held(t, w.syncAnd(t, "stop worker-1", "start worker-1"), "edge", planner.HoldUnhealthy, "not ready")
		w.syncAnd(t)
		w.sicken(false, "edge-worker-1")
		w.checkRest(w.syncAnd(t, "stop worker-0", "start worker-0"))
	})
}

func TestARebootKeepsTheQuorum(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.sicken(true, "edge-ctlplane-1")
		w.ask(providers.RebootNode, true, "edge-ctlplane-0")
		equal(t, "the digest", held(t, w.syncAnd(t), "edge", planner.HoldQuorum, "edge-ctlplane-1"), "")

		// With two down, only a reboot brings the quorum back, and a person has to say that they hang.
		w.sicken(true, "edge-ctlplane-0")
		digest := held(t, w.syncAnd(t), "edge", planner.HoldApproval, "hung for certain")
		w.approve(digest)
		equal(t, "the writes", w.switches(), []string{"stop ctlplane-0", "start ctlplane-0"})
	})
}

func TestALoneVoterIsRebootedOnApproval(t *testing.T) {
	scenario(t, []plan{kubeadmLone}, func(t *testing.T, w *world) {
		w.ask(providers.RebootNode, false, "edge-ctlplane-0")
		report := w.approve(held(t, w.syncAnd(t), "edge", planner.HoldApproval, "down meanwhile"))
		equal(t, "the writes", w.switches(), []string{"stop ctlplane-0", "start ctlplane-0"})
		w.checkRest(report)
	})
}

func TestARebootStartsAVoterThatIsOff(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		must(w.cloud.StopServer("edge-ctlplane-1"))
		must(w.cloud.StopServer("edge-ctlplane-2"))
		time.Sleep(time.Minute)
		w.ask(providers.RebootNode, false, "edge-ctlplane-1", "edge-ctlplane-2")
		w.checkRest(w.syncAnd(t, "start ctlplane-1", "start ctlplane-2"))
	})
}

func TestASetIsReplacedOneNodeAtATime(t *testing.T) {
	edge := plan{Workers: 3}.update("approved").and("nodes: worker: {maxSurge: 3, maxUnavailable: 0}\n" + closedWindow)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, w.servers("edge-worker")...)
		report := w.sync()
		writes := w.switches()
		equal(t, "the deletes", slices.DeleteFunc(slices.Clone(writes), func(s string) bool { return s[0] == 'c' }), []string{"delete worker-0", "delete worker-1", "delete worker-2"})
		for i, write := range writes {
			equal(t, write+" creates", write[0] == 'c', i%2 == 0)
		}
		w.checkRest(report)
	})
}

func TestAVoterIsReplacedOutsideItsWindow(t *testing.T) {
	scenario(t, []plan{trio.update("approved").and(closedWindow)}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, "edge-ctlplane-0")
		w.checkRest(w.syncAnd(t, "create ctlplane-3", "add member ctlplane-3", "promote member ctlplane-3", "remove member ctlplane-0", "delete ctlplane-0"))
	})
}

func TestASickWorkerIsReplacedBesideAnother(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		w.sicken(true, "edge-worker-0", "edge-worker-1")
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		w.syncAnd(t, "create worker-3", "delete worker-0")
	})
}

func TestARequestLetsNoChangePastItsApproval(t *testing.T) {
	edge := plan{Workers: 2}.update("approved")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, "edge-worker-0", "edge-worker-1")
		w.push(edge.newWorkerImage())
		held(t, w.syncAnd(t), "edge", planner.HoldApproval, "asked for by dana; image")
	})
}

func TestAWithdrawnReplacementCostsOnlyItsStandIn(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		w.syncAnd(t, "create worker-3", "delete worker-0")

		time.Sleep(time.Minute)
		w.ask(providers.ReplaceNode, false, "edge-worker-2")
		w.syncUntil("POST servers edge-worker-0")
		w.withdraw(providers.ReplaceNode, w.id("edge-worker-2"))
		w.checkRest(w.syncAnd(t, "create worker-0", "delete worker-0"))
	})
}

func TestARequestIsNotForASuccessor(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		must(w.cloud.DeleteServer(w.id("edge-worker-0")))
		time.Sleep(time.Minute)
		w.checkRest(w.syncAnd(t, "create worker-0"))
	})
}
