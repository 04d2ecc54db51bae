package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func TestApprovingOneClusterDoesNotBringAnotherUnderTheBudget(t *testing.T) {
	a, b := plan{Name: "a", Workers: 1}, plan{Name: "b", Workers: 1}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.commit(repository{Root: "fleet: budget: fleet: 3", Plans: []plan{a.absent(), b.absent()}})
		report := w.diff()
		digest := held(t, report, "a", planner.HoldBudget)
		narrowed := w.newProcess(reconcile.Options{Approve: digest, Only: reconcile.Named("a")}).sync(w.head()).wait()
		w.untouched(t)
		held(t, narrowed, "a", planner.HoldBudget, "without --cluster")
		equal(t, "whether the approval needs the fleet", clusterOf(t, report, "a").Fleetwide, true)

		w.approve(digest)
		held(t, w.sync(), "b", planner.HoldBudget)
		equal(t, "the servers", w.servers(""), []string{"b-ctlplane-0", "b-worker-0"})
	})
}

func TestARenamedSetStaysUntilTheNewOneIsReady(t *testing.T) {
	withSet := func(name, flavor string) plan {
		return plan{}.behind("octavia").and("nodes: " + name + `: {role: "worker", replicas: 2, flavor: "` + flavor + `"}`)
	}
	scenario(t, []plan{withSet("blue", "m1.large")}, func(t *testing.T, w *world) {
		for _, flavor := range []string{"misspelt", brokenFlavor} {
			w.push(withSet("green", flavor))
			report := w.approve(clusterOf(t, w.diff(), "edge").Digest)
			equal(t, "the old nodes", w.servers("edge-blue"), []string{"edge-blue-0", "edge-blue-1"})
			equal(t, "the first members", w.members()[:2], w.servers("edge-blue"))
			mentions(t, describe(report), "delete node edge-blue-0")
		}
		w.push(withSet("pink", "m1.large"))
		digest := held(t, w.diff(), "edge", planner.HoldApproval, "set blue has left the plan")
		equal(t, "converged", w.approve(digest).Converged(), true)
		equal(t, "the servers", w.servers(""), []string{"edge-ctlplane-0", "edge-pink-0", "edge-pink-1"})
		equal(t, "the members", w.members(), w.servers(""))
	})
}

func TestOtherSetsRollWhileADroppedOneKeepsItsTraffic(t *testing.T) {
	edge := plan{Workers: 1}.behind("octavia")
	scenario(t, []plan{edge.and(`nodes: blue: {role: "worker", replicas: 1, image: "rhcos", flavor: "m1.large"}`)}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage())
		held(t, w.sync(), "edge", planner.HoldApproval, "set blue has left the plan")
		equal(t, "the servers", w.servers(""), []string{"edge-blue-0", "edge-ctlplane-0", "edge-worker-1"})
		equal(t, "the members", w.members(), w.servers(""))
	})
}

func TestNoNodeGoesWhileWhatItsSuccessorNeedsIsHeld(t *testing.T) {
	edge := trio.and(`nodes: worker: {maxSurge: 0, maxUnavailable: 1}, nodes: ctlplane: disks: [{sizeGiB: 1, keep: true}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.lower("edge", 1)
		w.push(edge.newWorkerImage().newVoterImage().and(`network: cidr: "10.9.0.0/24"`))
		report := w.sync()
		w.untouched(t)
		held(t, report, "edge", planner.HoldBlocked, "no successor can be built", "subnet edge")
	})
}

func TestOnlyProtectFalseLiftsProtection(t *testing.T) {
	scenario(t, []plan{plan{}.and("protect: true")}, func(t *testing.T, w *world) {
		w.build(plan{})
		w.push(plan{}.absent())
		held(t, w.sync(), "edge", planner.HoldProtected)
		w.build(plan{}.and("protect: false"))
		w.build(plan{}.absent())
	})
}

func TestPruningWaitsForTheFleetsWindow(t *testing.T) {
	other := plan{Name: "other"}
	scenario(t, []plan{{}, other}, func(t *testing.T, w *world) {
		w.commit(repository{Root: prune + `fleet: windows: [{start: "03:00", duration: "1h"}]`, Plans: []plan{other}})
		held(t, w.sync(), "edge", planner.HoldWindow)
		w.untouched(t)
		w.allowTeardown("edge")
		time.Sleep(3 * time.Hour)
		w.checkRest(w.sync())
	})
}

func TestADaemonStopsWhenAnEditLeadsItsSiteToAnotherProject(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		daemon := w.serve()
		time.Sleep(time.Minute)
		daemon.revisions <- w.commit(repository{Plans: []plan{{}}, Root: `site: east: openstack: cloud: "lab-small"`})
		time.Sleep(time.Minute)
		w.untouched(t)
		mentions(t, describe(daemon.engine.Report()), w.cloud.ProjectID(sandbox.Project), w.cloud.ProjectID(sandbox.SmallProject))

		daemon.revisions <- w.commit(repository{Plans: []plan{{}}})
		time.Sleep(time.Minute)
		w.checkRest(daemon.engine.Report())
	})
}

func TestASiteEditDoesNotForgetAnUnansweredCreate(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		until := time.Now().Add(25 * time.Second)
		w.setQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool { return item.Kind == "router" && time.Now().Before(until) }})
		w.cloud.Intercept(sandbox.Times(1, "POST .*/routers$", sandbox.Fault{Drop: true, AfterEffect: true}))
		w.push(plan{})
		daemon := w.serve()
		time.Sleep(10 * time.Second)
		daemon.revisions <- w.commit(repository{Plans: []plan{{}}, Root: `site: east: concurrency: 3`})
		time.Sleep(3 * time.Minute)
		equal(t, "the routers", w.inventory()["router"], 1)
		w.checkRest(daemon.engine.Report())
	})
}
