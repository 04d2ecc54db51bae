package safety

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile/planner"
)

const keptDisk = `machine: disks: [{name: "data", sizeGiB: 5, keep: true}, {name: "scratch", sizeGiB: 1}]`

// volumeIDs returns the IDs of the volumes whose names have a suffix, by name.
func (w *world) volumeIDs(suffix string) map[string]string {
	ids := map[string]string{}
	for _, item := range w.cloud.Inventory() {
		if item.Kind == "volume" && strings.HasSuffix(item.Name, suffix) && w.foreign[item.ID] == "" {
			ids[item.Name] = item.ID
		}
	}
	return ids
}

func TestKeptDisksOutliveARollout(t *testing.T) {
	edge := trio.and(keptDisk)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		names, data, scratch := w.servers("edge-"), w.volumeIDs("-data"), w.volumeIDs("-scratch")
		w.lower("edge", 1)
		w.build(edge.newWorkerImage())
		equal(t, "the writes", w.vmWrites(), []string{
			"DELETE servers/edge-worker-1", "POST servers edge-worker-1", "DELETE servers/edge-worker-0", "POST servers edge-worker-0",
		})
		w.build(edge.newWorkerImage().newVoterImage())
		equal(t, "the servers", w.servers("edge-"), names)
		equal(t, "the number of kept disks", len(data), 5)
		equal(t, "the kept disks", w.volumeIDs("-data"), data)
		for name, id := range w.volumeIDs("-scratch") {
			if id == scratch[name] {
				t.Errorf("%s was not made anew", name)
			}
		}

		w.build(edge.newWorkerImage().newVoterImage().workers(1))
		equal(t, "the kept disks after a scale-down", w.volumeIDs("-data"), data)
	})
}

func TestKeptDisksOutliveVanishedServers(t *testing.T) {
	for _, name := range []string{"a worker", "a voter", "a voter that left etcd"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{trio.and(keptDisk)}, func(t *testing.T, w *world) {
				data, node := w.volumeIDs("-data"), "edge-ctlplane-1"
				if name == "a worker" {
					node = "edge-worker-1"
				}
				must(w.cloud.DeleteServer(w.id(node)))
				if name == "a voter that left etcd" {
					delete(w.etcd["edge"], node)
				}
				w.checkRest(w.sync())
				equal(t, "the kept disks", w.volumeIDs("-data"), data)
			})
		})
	}
}

func TestDisksWithoutARecordHoldTheCluster(t *testing.T) {
	scenario(t, []plan{trio.and(keptDisk)}, func(t *testing.T, w *world) {
		scratch := w.volumeIDs("-scratch")
		for _, name := range w.servers("edge-") {
			must(w.cloud.DeleteServer(w.id(name)))
		}
		for _, item := range w.cloud.Inventory() {
			if strings.HasPrefix(item.Name, "planctl-record") {
				w.person().send("DELETE", "/image/v2/images/"+item.ID, "")
			}
		}
		held(t, w.sync(), "edge", planner.HoldNoRecord)
		equal(t, "the disks", w.volumeIDs("-scratch"), scratch)
	})
}

func TestADiskCanBecomeAKeptOneAndGrow(t *testing.T) {
	disk := func(fields string) plan {
		return plan{Workers: 1}.and(fmt.Sprintf("nodes: worker: disks: [{%s}]", fields))
	}
	scenario(t, []plan{disk("sizeGiB: 5")}, func(t *testing.T, w *world) {
		before := w.volumeIDs("-disk1")
		w.lower("edge", 0)
		w.build(disk("sizeGiB: 5, keep: true"))
		equal(t, "the disks", w.volumeIDs("-disk1"), before)
		w.written()
		w.push(disk(`sizeGiB: 9, type: "fast", keep: true`))
		report := w.sync()
		writes := w.written()
		equal(t, "the number of writes", len(writes), 1)
		mentions(t, writes[0], "edge-worker-0-disk1/action")
		mentions(t, strings.Join(clusterOf(t, report, "edge").Notes, "\n"), "stays as it is", "not fast")
		w.checkRest(report)
	})
}

func TestARootVolumeThatNovaLeftNeverBootsAgain(t *testing.T) {
	edge := plan{Workers: 1}.and("machine: rootVolume: sizeGiB: 20")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		const root = "edge-worker-0-root"
		before := w.volumeIDs("-root")
		w.setQuirks(sandbox.Quirks{LeavesVolumes: true})
		must(w.cloud.DeleteServer(w.id("edge-worker-0")))
		equal(t, "whether the diff tells of the loss", slices.ContainsFunc(clusterOf(t, w.diff(), "edge").Actions, func(a planner.Action) bool {
			return a.Name == root && a.Verb == planner.Replace && len(a.Loses) > 0
		}), true)
		w.checkRest(w.sync())
		if w.volumeIDs("-root")[root] == before[root] {
			t.Error("the new server boots from the old volume")
		}

		// The only voter is not made again, and what is left of it may hold etcd's data.
		w.written()
		must(w.cloud.DeleteServer(w.id("edge-ctlplane-0")))
		held(t, w.sync(), "edge", planner.HoldQuorum)
		w.untouched(t)

		w.build(edge.absent())
		equal(t, "what the cloud holds", w.inventory(), map[string]int{})
	})
}

func TestAVolumeOrGroupWithAnUnknownOutcomeIsMadeOnce(t *testing.T) {
	for _, request := range []string{`POST /volume/.*/volumes$`, `POST /volume/.*/metadata$`, `POST /compute/.*/os-server-groups$`} {
		t.Run(request, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				w.cloud.Intercept(sandbox.Times(1, request, sandbox.Fault{Drop: true, AfterEffect: true}))
				w.push(plan{}.and("machine: rootVolume: sizeGiB: 20"))
				w.checkRest(w.sync())
				equal(t, "the volumes and groups", []int{w.inventory()["volume"], w.inventory()["server-group"]}, []int{1, 1})
			})
		})
	}
}

func TestAVolumeThatShowsLateLeavesNoTwin(t *testing.T) {
	for name, disks := range map[string]string{"plain": `[{name: "data", sizeGiB: 5}]`, "kept": `[{name: "data", sizeGiB: 5, keep: true}]`} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				first := ""
				w.omit(slowReplyTime, func(item sandbox.Item) bool {
					if item.Kind == "volume" && first == "" {
						first = item.ID
					}
					return item.ID == first
				})
				w.cloud.Intercept(sandbox.Times(1, `POST /volume/.*/volumes$`, sandbox.Fault{Drop: true, AfterEffect: true}))
				edge := plan{}.and("machine: disks: " + disks)
				w.build(edge)
				equal(t, "the volumes while one is not listed", w.inventory()["volume"], 2)
				time.Sleep(slowReplyTime)
				w.written()

				report := w.sync()
				equal(t, "the writes", w.written(), []string{"DELETE " + w.cloud.ProjectID(sandbox.Project) + "/volumes/edge-ctlplane-0-data"})
				equal(t, "whether the unused one is left", w.volumeIDs("-data")["edge-ctlplane-0-data"] == first, false)
				w.checkRest(report)
				w.checkLeaks(edge)
			})
		})
	}
}

func TestATwinVolumeThatMayHoldDataIsReported(t *testing.T) {
	const rootMark = "planctl/1 fleet=acme cluster=edge set=ctlplane node=edge-ctlplane-0 suffix=-root"
	for name, twin := range map[string]struct {
		after   time.Duration
		sizeGiB int
		used    string
	}{"used": {0, 20, "true"}, "larger": {0, 21, ""}, "younger": {time.Hour, 20, ""}} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{plan{}.and("machine: rootVolume: sizeGiB: 20")}, func(t *testing.T, w *world) {
				time.Sleep(twin.after)
				first := w.volumeIDs("-root")["edge-ctlplane-0-root"]
				second := w.person().create("/volume/v3/"+w.cloud.ProjectID(sandbox.Project)+"/volumes", "volume",
					`"size": %d, "metadata": {"planctl": %q, "planctl:used": %q}`, twin.sizeGiB, rootMark, twin.used)
				time.Sleep(5 * time.Second)
				held(t, w.sync(), "edge", planner.HoldDuplicate, first, second)
				w.untouched(t)
			})
		})
	}
}

func TestAVolumeThatMayNotBeDeletedIsNamedAndTheRestGoes(t *testing.T) {
	edge := plan{}.and(`machine: disks: [{sizeGiB: 1}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		remove := w.cloud.Intercept(sandbox.Always(`DELETE /volume/`, sandbox.Fault{Status: http.StatusForbidden}))
		w.push(edge.absent())
		mentions(t, describe(w.sync()), "could not delete volume edge-ctlplane-0-disk1")
		equal(t, "what is left", w.inventory(), map[string]int{"image": 1, "volume": 1})
		remove()
		w.checkRest(w.sync())
	})
}

func TestQuotaThatRunsOutHalfWayLeavesAClusterThatCanBeDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		edge := trio.and("machine: rootVolume: sizeGiB: 20")
		w.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
			if r.String() == "POST /compute/v2.1/servers" {
				w.cloud.SetQuota(sandbox.Project, "instances", 1)
			}
			return sandbox.Fault{}
		})
		w.push(edge)
		held(t, w.sync(), "edge", planner.HoldPreflight, "instances: needs ")
		time.Sleep(time.Minute)
		w.build(edge.absent())
		equal(t, "what the cloud holds", w.inventory(), map[string]int{})
	})
}
