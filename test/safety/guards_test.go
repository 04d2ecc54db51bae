package safety

import (
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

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
		w.doom("edge")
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
