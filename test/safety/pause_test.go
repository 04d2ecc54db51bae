package safety

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// pauseAndWait is planctl pause, and returns how long that takes.
func (w *world) pauseAndWait() time.Duration {
	began := time.Now()
	w.onSite(func(site providers.Provider) {
		must(reconcile.AwaitWriter(context.Background(), site, w.pause("edge", true), 0, func(string) {}))
	})
	return time.Since(began)
}

func TestAPauseStopsAWriterInMidBatch(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		w.commit(repository{Root: "site: east: concurrency: 1", Plans: []plan{{}}})
		w.sync()
		w.push(plan{Workers: 9})
		daemon := w.serve()
		for len(w.servers("edge-worker")) == 0 {
			time.Sleep(latency / 2)
		}
		w.written()
		if took := w.pauseAndWait(); took > 15*time.Second {
			t.Errorf("the writer let go after %s", took)
		}
		// Those of the second in which the record is not read again.
		if writes := w.written(); len(writes) > int(time.Second/latency)+1 {
			t.Errorf("the writer went on with %q", writes)
		}
		// Having let go, it may yet delete the record's earlier copy.
		time.Sleep(time.Second)
		w.untouched(t)
		time.Sleep(10 * time.Minute)
		held(t, daemon.engine.Report(), "edge", planner.HoldPaused, "paused by dana at 2000-01-01", "a bad push", "planctl resume edge")
		w.push(plan{Workers: 8})
		w.sync()
		equal(t, "the writes, even to the record", w.writes, nil)

		daemon.kill()
		w.pause("edge", false)
		w.checkRest(w.sync())
	})
}

func TestAPauseSurvivesEveryWriteOfARollout(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 3 * time.Second, 6 * time.Second, 11 * time.Second, 17 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			scenario(t, []plan{trio}, func(t *testing.T, w *world) {
				w.push(trio.newVoterImage().newWorkerImage())
				daemon := w.serve()
				time.Sleep(after)
				w.pauseAndWait()
				w.written()
				time.Sleep(5 * time.Minute)
				w.untouched(t)
				held(t, w.diff(), "edge", planner.HoldPaused, "a bad push")
				daemon.kill()
				w.pause("edge", false)
				w.checkRest(w.sync())
			})
		})
	}
}

func TestEditsDoNotProlongADeadWritersLease(t *testing.T) {
	scenario(t, []plan{elastic}, func(t *testing.T, w *world) {
		w.scale(2)
		p := w.newProcess(reconcile.Options{})
		p.faultAt = func(write string) fault {
			return map[bool]fault{true: killBefore}[strings.HasPrefix(write, "POST ports")]
		}
		p.sync(w.head()).wait()
		w.serve()
		for count := 3; count < 8; count++ {
			time.Sleep(15 * time.Second)
			w.scale(count)
		}
		if len(w.servers("edge-worker")) == 1 {
			t.Error("the lease has not lapsed in 75 seconds")
		}
	})
}

func TestABrakeOnAnEarlierStageLetsNothingPast(t *testing.T) {
	stagedScenario(t, ordered, []plan{try, shop}, func(t *testing.T, w *world) {
		w.pause("try", true)
		w.push(try.newWorkerImage(), shop.newWorkerImage())
		held(t, w.sync(), "shop", planner.HoldStage, "try is held (paused)")
		w.untouched(t)
	})
}
