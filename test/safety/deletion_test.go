package safety

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

const prune = "fleet: prune: true\n"

func TestABrokenPlanDeletesNothingAndOthersGoOn(t *testing.T) {
	a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.commit(repository{Root: prune, Plans: []plan{a.and("nodes: {"), b.workers(2)}})
		w.sync()
		equal(t, "the writes", w.vmWrites(), []string{"POST servers b-worker-1"})
	})
}

func TestAFailedListingIsNoEmptyCloud(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		w.setQuirks(sandbox.Quirks{PageSize: 2})
		for _, listing := range []string{`servers/detail\?.*marker`, `ports\?.*marker`, `volumes/detail`, `GET /image/v2/images`} {
			remove := w.cloud.Intercept(sandbox.Always(listing, sandbox.Fault{Status: http.StatusInternalServerError}))
			if report := w.sync(); report.Sites[0].Err == nil {
				t.Errorf("with %s failing, the site has no error", listing)
			}
			remove()
			equal(t, "the writes", w.writes, nil)
		}
		w.checkRest(w.sync())
	})
}

func TestDeletesOverABudgetAreHeldAsAWhole(t *testing.T) {
	for _, c := range []struct {
		from, to int
		why      string
	}{
		{20, 2, "deletes 18 nodes of the cluster"},
		{24, 13, "deletes 11 nodes of the cluster"},
		{20, 10, ""},
		{10, 4, "deletes 6 of the 10 nodes of worker"},
		{12, 6, ""},
		{5, 0, ""},
	} {
		t.Run(fmt.Sprint(c.from, " to ", c.to), func(t *testing.T) {
			scenario(t, []plan{{Workers: c.from}}, func(t *testing.T, w *world) {
				w.push(plan{Workers: c.to})
				if c.why == "" {
					w.checkRest(w.sync())
					return
				}
				daemon := w.serve()
				time.Sleep(10 * time.Minute)
				digest := held(t, daemon.engine.Report(), "edge", planner.HoldBudget, c.why)
				daemon.kill()
				w.untouched(t)
				w.checkRest(w.approve(digest))
			})
		})
	}
}

func TestTheFleetsBudgetDoesNotTrickle(t *testing.T) {
	a, b := plan{Name: "a", Workers: 3}, plan{Name: "b", Workers: 3}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.commit(repository{Root: "fleet: budget: fleet: 3", Plans: []plan{a.workers(1), b.workers(1)}})
		digest := held(t, w.sync(), "a", planner.HoldBudget, "deletes 4 nodes of the fleet")
		w.untouched(t)
		w.approve(digest)
		held(t, w.sync(), "b", planner.HoldBudget)
		equal(t, "the servers", w.servers(""), []string{"a-ctlplane-0", "a-worker-0", "b-ctlplane-0", "b-worker-0", "b-worker-1", "b-worker-2"})
	})
}

func TestOneTeardownIsExemptAndSeveralCount(t *testing.T) {
	a, b := plan{Name: "a", Workers: 3}, plan{Name: "b", Workers: 3}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.commit(repository{Root: "fleet: budget: {cluster: 1, fleet: 3}", Plans: []plan{a.absent(), b.absent()}})
		held(t, w.sync(), "b", planner.HoldBudget, "deletes 8 nodes of the fleet")
		w.untouched(t)
		w.push(a, b)
		w.sync()
		w.push(a.absent(), b)
		w.checkRest(w.sync())
	})
}

func TestProtectionOutlivesThePlan(t *testing.T) {
	edge, other := plan{Workers: 1}, plan{Name: "other"}
	scenario(t, []plan{edge.and("protect: true"), other}, func(t *testing.T, w *world) {
		w.push(other)
		held(t, w.sync(), "edge", planner.HoldOrphan, `state: "absent"`)
		w.commit(repository{Root: prune, Plans: []plan{other}})
		held(t, w.sync(), "edge", planner.HoldProtected)
		w.push(edge.absent(), other)
		equal(t, "the digest", held(t, w.sync(), "edge", planner.HoldProtected), "")
		w.untouched(t)
		w.push(edge.absent().and("protect: false"), other)
		digest := held(t, w.sync(), "edge", planner.HoldApproval, "lifts its protection")
		w.untouched(t)
		w.checkRest(w.approve(digest))
	})
}

func TestOrphansGoOnlyWithPruneAWholeRepositoryAndTheBudget(t *testing.T) {
	edge, other := plan{Workers: 2}, plan{Name: "other"}
	scenario(t, []plan{edge, other}, func(t *testing.T, w *world) {
		w.push(other)
		held(t, w.sync(), "edge", planner.HoldOrphan)
		w.commit(repository{Root: prune, Plans: []plan{other.and("flavour: 1")}})
		w.sync()
		w.commit(repository{Root: prune + "fleet: budget: cluster: 2", Plans: []plan{other}})
		held(t, w.sync(), "edge", planner.HoldBudget)
		w.untouched(t)

		w.allowTeardown("edge")
		w.commit(repository{Root: prune, Plans: []plan{other}})
		w.checkRest(w.sync())
		equal(t, "the servers", w.servers(""), []string{"other-ctlplane-0"})
	})
}

func TestAPinnedSiteRefusesAnotherProject(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		ours, theirs := w.cloud.ProjectID(sandbox.Project), w.cloud.ProjectID(sandbox.SmallProject)
		w.commit(repository{Plans: []plan{{}}, Root: fmt.Sprintf(`site: east: openstack: {cloud: "lab-small", projectID: %q}`, ours)})
		mentions(t, describe(w.sync()), ours, theirs)
		equal(t, "the writes", w.writes, nil)
	})
}

func TestADaemonThatFindsItselfInAnotherProjectStops(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		daemon := w.serve()
		time.Sleep(time.Minute)
		w.misdirected.Store(true)
		w.cloud.ExpireTokens()
		time.Sleep(10 * time.Minute)
		mentions(t, describe(daemon.engine.Report()), w.cloud.ProjectID(sandbox.Project), w.cloud.ProjectID(sandbox.SmallProject))
		equal(t, "the writes", w.written(), nil)

		w.misdirected.Store(false)
		w.cloud.ExpireTokens()
		time.Sleep(time.Minute)
		w.checkRest(daemon.engine.Report())
	})
}

func TestAnotherFleetSurvivesATeardown(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		w.commit(repository{Fleet: "rival", Root: prune, Plans: []plan{plan{}.absent()}})
		equal(t, "converged", w.sync().Converged(), true)
		w.untouched(t)
	})
}

func TestRetiringANodeDeletesThatOneAndLeavesTheHole(t *testing.T) {
	scenario(t, []plan{{Workers: 5}}, func(t *testing.T, w *world) {
		retired := plan{Workers: 4}.and(`nodes: worker: retire: ["edge-worker-1"]`)
		w.build(retired)
		equal(t, "the writes", w.vmWrites(), []string{"DELETE servers/edge-worker-1"})
		w.build(retired.workers(5))
		equal(t, "the writes", w.vmWrites(), []string{"POST servers edge-worker-5"})
	})
}

func TestShrinkingTakesTheUnhealthyFirst(t *testing.T) {
	scenario(t, []plan{{Workers: 3}}, func(t *testing.T, w *world) {
		w.sicken(true, "edge-worker-0")
		w.build(plan{Workers: 2})
		equal(t, "the writes", w.vmWrites(), []string{"DELETE servers/edge-worker-0"})
	})
}

func TestARenameIsHeld(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		w.commit(repository{Root: prune, Plans: []plan{{Name: "rim"}}})
		report := w.sync()
		held(t, report, "edge", planner.HoldRename)
		digest := held(t, report, "rim", planner.HoldRename, "rename of edge")
		w.untouched(t)
		w.allowTeardown("edge")
		w.checkRest(w.approve(digest))
	})
}

func TestWhatCannotChangeIsHeld(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		w.push(plan{Workers: 1}.and(`network: cidr: "10.9.0.0/24"`))
		held(t, w.sync(), "edge", planner.HoldImmutable, "10.9.0.0/24", "undo the change")
		w.commit(repository{
			Root:  `site: west: openstack: {cloud: "lab-small", externalNetwork: "public"}`,
			Plans: []plan{plan{Workers: 1}.and(`site: "west"`)},
		})
		held(t, w.sync(), "edge", planner.HoldImmutable, "site east -> west")
		w.untouched(t)
	})
}

func TestPausedChangesNothing(t *testing.T) {
	scenario(t, []plan{{Workers: 1}}, func(t *testing.T, w *world) {
		w.push(plan{Workers: 2}.and("paused: true"))
		held(t, w.sync(), "edge", planner.HoldPaused)
		w.commit(repository{Root: "fleet: paused: true", Plans: []plan{plan{}.absent()}})
		held(t, w.sync(), "edge", planner.HoldPaused)
		w.untouched(t)
	})
}
