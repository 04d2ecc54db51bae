package safety

import (
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
)

// These tests ask for a second thing while a first is under way.

// syncUntil kills a sync after the first write that has this text, and waits out its lease.
func (w *world) syncUntil(write string) {
	p := w.newProcess(reconcile.Options{})
	p.faultAt = func(made string) fault { return map[bool]fault{true: killAfter}[strings.Contains(made, write)] }
	p.sync(w.head()).wait()
	w.idle(time.Minute)
}

func TestARebootCostsNoWorkerWhileAnotherIsReplaced(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		w.syncUntil("POST servers edge-worker-3")
		w.sicken(true, "edge-worker-1")
		w.ask(providers.RebootNode, true, "edge-worker-1")
		w.syncAnd(t, "create worker-3", "stop worker-1", "start worker-1")
		w.sicken(false, "edge-worker-1")
		w.checkRest(w.syncAnd(t, "delete worker-0"))
	})
}

func TestAHungVoterIsRebootedWhileAnotherIsReplaced(t *testing.T) {
	for _, at := range []string{"add member edge-ctlplane-3", "promote member edge-ctlplane-3"} {
		t.Run(at, func(t *testing.T) {
			scenario(t, []plan{trio}, func(t *testing.T, w *world) {
				time.Sleep(time.Hour)
				w.ask(providers.ReplaceNode, false, "edge-ctlplane-0")
				w.syncUntil(at)
				w.switches()
				w.sicken(true, "edge-ctlplane-1")
				w.ask(providers.RebootNode, true, "edge-ctlplane-1")
				w.syncAnd(t, "stop ctlplane-1", "start ctlplane-1")
				w.sicken(false, "edge-ctlplane-1")
				w.checkRest(w.sync())
				equal(t, "the voters", w.servers("edge-ctlplane"), []string{"edge-ctlplane-1", "edge-ctlplane-2", "edge-ctlplane-3"})
			})
		})
	}
}

func TestAHungVoterIsReplacedInMidRollout(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.push(trio.newVoterImage())
		w.syncUntil("add member edge-ctlplane-3")
		hung := w.id("edge-ctlplane-1")
		w.sicken(true, "edge-ctlplane-1")
		w.ask(providers.ReplaceNode, true, "edge-ctlplane-1")
		w.sync()
		for _, name := range w.servers("edge-ctlplane") {
			equal(t, name+" is the hung VM", w.id(name) == hung, false)
		}
	})
}

func TestAStandInTakesThePlaceOfANodeThatHasRecovered(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		w.syncAnd(t, "create worker-3", "delete worker-0")
		time.Sleep(time.Hour)
		w.sicken(true, "edge-worker-2")
		w.ask(providers.RebootNode, false, "edge-worker-1")
		w.ask(providers.ReplaceNode, false, "edge-worker-2")
		w.syncUntil("POST servers edge-worker-0")
		w.sicken(false, "edge-worker-2")
		w.checkRest(w.syncAnd(t, "create worker-0", "delete worker-2", "stop worker-1", "start worker-1"))
	})
}

func TestAHungVoterGoesAheadOfOneThatIsBeingDrained(t *testing.T) {
	scenario(t, []plan{kubeadmTrio}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		w.ask(providers.RebootNode, false, "edge-ctlplane-0")
		w.syncUntil("edge-ctlplane-0")
		w.sicken(true, "edge-ctlplane-1")
		w.idle(2 * time.Minute)
		w.ask(providers.RebootNode, true, "edge-ctlplane-1")
		w.syncAnd(t, "stop ctlplane-1", "start ctlplane-1")
	})
}

func TestARebootThatCannotRunHoldsUpNothing(t *testing.T) {
	scenario(t, []plan{plan{Workers: 3}.and(`nodes: worker: repair: after: "1m"`)}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		must(w.cloud.BreakServer("edge-worker-1", "its host has died"))
		w.ask(providers.RebootNode, true, "edge-worker-1", "edge-worker-2")
		time.Sleep(time.Hour)
		w.checkRest(w.syncAnd(t, "delete worker-1", "create worker-1", "stop worker-2", "start worker-2"))
	})
}
