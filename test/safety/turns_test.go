package safety

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestWritersDoNotStartMoreRolloutsThanAllowed(t *testing.T) {
	a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}
	// The lag is how much later a's writer starts than b's.
	for lag := -3 * latency; lag <= 6*latency; lag += latency {
		t.Run(fmt.Sprint(lag), func(t *testing.T) {
			scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
				// These rollouts never end, so whoever takes a turn keeps it.
				revision := w.push(a.brokenWorkers(), b.brokenWorkers())
				var writers []*process
				for name, delay := range map[string]time.Duration{"a": time.Second + lag, "b": time.Second} {
					p := w.newProcess(reconcile.Options{Only: reconcile.Named(name)})
					writers = append(writers, p.run(syncTimeout, func(ctx context.Context) {
						time.Sleep(delay)
						p.engine.Sync(ctx, revision)
					}))
				}
				for _, p := range writers {
					p.wait()
				}
				writes := w.vmWrites()
				equal(t, "the number of rollouts", len(writes), 1)
				waiting := slices.DeleteFunc([]string{"a", "b"}, func(name string) bool { return strings.Contains(writes[0], name+"-worker") })
				held(t, w.diff(), waiting[0], planner.HoldRollout)
			})
		})
	}
}

func TestADeadWritersClaimLapses(t *testing.T) {
	a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		revision := w.push(a.newWorkerImage(), b.newWorkerImage())
		dead := w.newProcess(reconcile.Options{Only: reconcile.Named("b")})
		dead.faultAt = faultOn("POST images planctl-record.acme.b", killAfter)
		dead.sync(revision).wait()
		w.written()
		writer := w.newProcess(reconcile.Options{Only: reconcile.Named("a")}).sync(revision)
		time.Sleep(30 * time.Second)
		w.untouched(t)
		equal(t, "whether a has converged", writer.wait().Converged(), true)
	})
}
