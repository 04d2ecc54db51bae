package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
)

func TestAFreezeStopsDisruptionAndNothingElse(t *testing.T) {
	longOnly(t)
	edge := plan{Workers: 2}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.commit(repository{Rules: rules{Frozen: true}, Plans: []plan{edge.workers(3).newWorkerImage()}})
		held(t, w.sync(), "edge", planner.HoldFreeze, "2000-02-01")
		equal(t, "the writes", w.vmWrites(), []string{"POST servers edge-worker-2"})
		for _, next := range []plan{edge.workers(1), edge.absent()} {
			w.push(next)
			held(t, w.sync(), "edge", planner.HoldFreeze)
			w.untouched(t)
		}

		w.push(edge.newWorkerImage())
		time.Sleep(time.Until(time.Date(2000, 1, 31, 23, 59, 0, 0, time.UTC)))
		held(t, w.sync(), "edge", planner.HoldFreeze)
		time.Sleep(time.Minute)
		w.checkRest(w.sync())
	})
}

func TestARetiredNodeWaitsForAWindowOrAFreezeOnlyWhileItLives(t *testing.T) {
	t.Parallel()
	for code, r := range map[planner.HoldCode]repository{
		planner.HoldFreeze: {Rules: rules{Frozen: true}},
		planner.HoldWindow: {Root: "fleet: " + noonWindow},
	} {
		t.Run(string(code), func(t *testing.T) {
			longOnly(t)
			scenario(t, []plan{trio}, func(t *testing.T, w *world) {
				r.Plans = []plan{trio.and(`nodes: worker: retire: ["edge-worker-0"], nodes: ctlplane: retire: ["edge-ctlplane-0"]`)}
				w.commit(r)
				held(t, w.sync(), "edge", code)
				for _, node := range []string{"edge-worker-0", "edge-ctlplane-0"} {
					equal(t, "the servers", w.servers(node), []string{node})
					must(w.cloud.BreakServer(w.id(node), "host down"))
				}
				w.checkRest(w.sync())
			})
		})
	}
}
