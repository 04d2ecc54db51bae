package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestWhatTheRecordNamesIsNotMadeAgainHoweverLongListingsOmitIt(t *testing.T) {
	for _, kind := range []string{"load-balancer", "floating-ip", "server-group", "record-set"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
				before := w.inventory()
				w.omit(24*time.Hour, func(item sandbox.Item) bool { return item.Kind == kind })
				// A writer that lets go notes the IDs anew, and must keep those that it has not seen listed.
				for _, p := range []plan{fullCluster.and(`protect: true`), fullCluster} {
					w.push(p)
					held(t, w.sync(), "edge", planner.HoldUnhealthy, "the listing leaves it out")
					equal(t, "what the cloud holds", w.inventory(), before)
				}
				w.setQuirks(sandbox.Quirks{})
				w.checkRest(w.sync())
			})
		})
	}
}
