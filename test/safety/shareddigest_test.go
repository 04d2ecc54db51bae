package safety

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

var (
	approving = rules{Stages: []stage{{Name: "prod", Approval: true, Concurrent: 2}}}
	bank      = shop.named("bank")
)

func plansOf(report reconcile.Report) (plans []planner.Plan) {
	for _, c := range report.Clusters {
		plans = append(plans, c.Plan)
	}
	return plans
}

// sharedDigest demands one for exactly these clusters.
func (w *world) sharedDigest(t *testing.T, clusters ...string) string {
	t.Helper()
	digest, covered := planner.SharedDigest(plansOf(w.diff()))
	equal(t, "the clusters of the shared digest", covered, clusters)
	return digest
}

func TestASharedDigestOutlivesAKillBetweenItsClusters(t *testing.T) {
	longOnly(t)
	stagedScenario(t, approving, []plan{bank, shop}, func(t *testing.T, w *world) {
		next := []plan{bank.newWorkerImage(), shop.newWorkerImage()}
		w.push(next...)
		digest := w.sharedDigest(t, "bank", "shop")
		w.consentTo(next...)
		first := w.newProcess(reconcile.Options{Approve: digest})
		first.faultAt = func(write string) fault {
			// Only one record comes to hold its approval.
			if write == "POST images planctl-record.acme.shop" {
				return slowReply
			}
			return faultOn("POST servers bank-worker-1", killAfter)(write)
		}
		first.sync(w.head()).wait()
		time.Sleep(2 * time.Minute)

		report := w.sync()
		equal(t, "whether bank has converged", clusterOf(t, report, "bank").Converged(), true)
		held(t, report, "shop", planner.HoldApproval)
		w.checkRest(w.approve(digest))
	})
}

func TestASharedDigestReleasesOnceAndNoClusterThatHasChanged(t *testing.T) {
	longOnly(t)
	stagedScenario(t, approving, []plan{bank, shop}, func(t *testing.T, w *world) {
		w.push(bank.newWorkerImage(), shop.newWorkerImage())
		inPlans := approving.with(func(r *rules) { r.Approve = w.sharedDigest(t, "bank", "shop") })
		w.consentTo(bank.newWorkerImage(), shop.newWorkerImage())
		w.commit(repository{Rules: inPlans, Plans: []plan{bank.newWorkerImage(), shop.newWorkerImage().newWorkerFlavor()}})
		held(t, w.sync(), "shop", planner.HoldApproval)
		equal(t, "the clusters that rolled", w.rolled(), []string{"bank"})

		w.push(bank, shop)
		w.consentTo(bank)
		w.approve(held(t, w.sync(), "bank", planner.HoldApproval))
		w.push(bank.newWorkerImage(), shop)
		held(t, w.sync(), "bank", planner.HoldApproval)
	})
}

func TestASharedDigestReleasesNoTeardownAndNoDiscardedDisk(t *testing.T) {
	t.Parallel()
	edge := plan{Stage: "prod", Store: firstStore}
	for name, grave := range map[string]repository{
		"teardown": {Plans: []plan{edge}, Stub: `cluster: edge: state: "absent"`},
		"disk":     {Plans: []plan{edge.with(func(p *plan) { p.Store = store{Discard: "edge-db-0-data"} })}},
	} {
		t.Run(name, func(t *testing.T) {
			longOnly(t)
			stagedScenario(t, approving, []plan{bank, edge, shop}, func(t *testing.T, w *world) {
				grave.Rules, grave.Plans = approving, append(grave.Plans, bank.newWorkerImage(), shop.newWorkerImage())
				w.extend(&commit{repository: grave, parent: w.tip})
				w.consentTo(grave.Plans[1:]...)
				digest := w.sharedDigest(t, "bank", "shop")

				// Nor does one that a person has put together with its part.
				plans := plansOf(w.diff())
				for i := range plans {
					plans[i].Shareable = true
				}
				widened, clusters := planner.SharedDigest(plans)
				equal(t, "the clusters that have a digest", clusters, []string{"bank", "edge", "shop"})
				w.approve(widened + "," + digest)
				writes := w.written()
				equal(t, "whether edge was written to", slices.ContainsFunc(writes, func(write string) bool { return strings.Contains(write, "edge") }), false)
				equal(t, "the servers that were made", countOf(writes, "POST servers bank-worker-1")+countOf(writes, "POST servers shop-worker-1"), 2)
			})
		})
	}
}
