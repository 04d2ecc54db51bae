package safety

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

const west = `site: west: openstack: {cloud: "lab-small", externalNetwork: "public"}`

func (w *world) records() (names []string) {
	for _, item := range w.cloud.Inventory() {
		if strings.HasPrefix(item.Name, "planctl-record.") {
			names = append(names, item.Project)
		}
	}
	return names
}

func TestATombstoneGoesAfterItsTimeWhereverTheClusterLivesThen(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		old := w.head()
		w.build(plan{}.absent())
		held(t, w.newProcess(reconcile.Options{}).sync(old).wait(), "edge", planner.HoldStale, "torn down")
		w.commit(repository{Root: west, Plans: []plan{plan{Ready: `"running"`}.and(`site: "west"`)}})
		w.etcd["edge"] = etcd{}
		equal(t, "converged", w.sync().Converged(), true)
		equal(t, "the projects with a record", w.records(), []string{sandbox.Project, sandbox.SmallProject})
		time.Sleep(planner.TombstoneLife)
		equal(t, "converged", w.sync().Converged(), true)
		equal(t, "the projects with a record", w.records(), []string{sandbox.SmallProject})
	})
}

func TestARetainedDiskThatAListingOmitsIsNotMadeAgain(t *testing.T) {
	edge := plan{Store: firstStore}
	fewer := edge.with(func(p *plan) { p.Store.Replicas = 1 })
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		disks := w.volumeIDs("-data")
		w.build(fewer)
		w.omit(time.Minute, func(item sandbox.Item) bool { return item.Name == "edge-db-1-data" })
		equal(t, "what is retained", clusterOf(t, w.sync(), "edge").Retained, []planner.RetainedDisk{{Name: "edge-db-1-data", SizeGiB: 1}})
		w.build(edge)
		equal(t, "the disks", w.volumeIDs("-data"), disks)
		equal(t, "the number of volumes", w.inventory()["volume"], 2)
		equal(t, "whether the node has it", slices.ContainsFunc(w.look().guests, func(g vm) bool {
			return slices.Contains(g.Volumes, disks["edge-db-1-data"])
		}), true)
	})
}
