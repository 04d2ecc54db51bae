package safety

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func buildEnds(name string, outcome sandbox.BuildOutcome) sandbox.Quirks {
	return sandbox.Quirks{BuildOutcome: func(server string) sandbox.BuildOutcome {
		if server == name {
			return outcome
		}
		return sandbox.Boots
	}}
}

func countOf(writes []string, write string) int {
	return len(slices.DeleteFunc(slices.Clone(writes), func(w string) bool { return w != write }))
}

func TestAFailedCreateIsRetriedWithinBoundsAndLeavesNothing(t *testing.T) {
	edge := plan{}.and("machine: rootVolume: sizeGiB: 20")
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		before := w.inventory()
		w.setQuirks(buildEnds("edge-worker-0", sandbox.NoValidHost))
		w.push(edge.workers(1))
		daemon := w.serve()
		time.Sleep(time.Hour)
		held(t, daemon.engine.Report(), "edge", planner.HoldFailed, "No valid host", "failed 3 times")
		daemon.kill()
		w.sync()
		equal(t, "the tries", countOf(w.written(), "POST servers edge-worker-0"), 3)
		equal(t, "the ports", w.inventory()["port"], before["port"]+1)

		w.build(edge)
		equal(t, "what the cloud holds", w.inventory(), before)
	})
}

func TestAStuckServerIsNamedAndOthersGoOn(t *testing.T) {
	a, b := plan{Name: "a"}, plan{Name: "b"}
	scenario(t, []plan{a, b}, func(t *testing.T, w *world) {
		w.setQuirks(buildEnds("a-worker-0", sandbox.Undeletable))
		w.push(a.workers(1), b.workers(1))
		report := w.sync()
		held(t, report, "a", planner.HoldStuck, "a-worker-0")
		equal(t, "whether b converged", clusterOf(t, report, "b").Converged(), true)
		equal(t, "whether the node is stuck", clusterOf(t, report, "a").Nodes[1].Stuck, true)

		w.push(a, b.workers(1))
		held(t, w.sync(), "a", planner.HoldStuck, "a-worker-0")
		equal(t, "the servers", w.servers("a-"), []string{"a-ctlplane-0", "a-worker-0"})
	})
}

func TestSoftDeletedServersDoNotBlockATeardown(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		w.setQuirks(sandbox.Quirks{SoftDelete: 24 * time.Hour})
		w.build(fullCluster.absent())
		equal(t, "what the cloud holds", w.inventory(), map[string]int{})
	})
}

func TestRepairReplacesAWorkerThatStaysUnready(t *testing.T) {
	edge := plan{Workers: 3}.and(`nodes: worker: repair: after: "5m"` + "\n" + `windows: [{start: "12:00", duration: "1h"}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		daemon := w.serve()
		time.Sleep(10 * time.Minute)
		w.sicken(true, "edge-worker-1")
		time.Sleep(4 * time.Minute)
		w.untouched(t)
		time.Sleep(4 * time.Minute)
		equal(t, "the writes", w.vmWrites(), []string{"DELETE servers/edge-worker-1", "POST servers edge-worker-1"})
		w.checkRest(daemon.engine.Report())
	})
}

func TestRepairHoldsInDoubt(t *testing.T) {
	repaired := plan{Workers: 3}.and(`nodes: worker: repair: after: "1m"`)
	for name, c := range map[string]struct {
		plan   plan
		damage func(w *world)
		words  string
	}{
		"repair is off":  {plan{Workers: 3}, func(w *world) { w.sicken(true, "edge-worker-1") }, "not ready"},
		"too many":       {repaired, func(w *world) { w.sicken(true, "edge-worker-1", "edge-worker-2") }, "2 nodes of worker are unready"},
		"unknown health": {repaired, func(w *world) { w.blind.Store(true) }, "cannot be checked"},
		"stopped":        {repaired, func(w *world) { must(w.cloud.StopServer("edge-worker-1")) }, "did not stop it"},
		"broken voter":   {repaired, func(w *world) { must(w.cloud.BreakServer("edge-ctlplane-0", "host down")) }, "host down"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{c.plan}, func(t *testing.T, w *world) {
				c.damage(w)
				daemon := w.serve()
				time.Sleep(20 * time.Minute)
				held(t, daemon.engine.Report(), "edge", planner.HoldUnhealthy, c.words)
				w.untouched(t)
			})
		})
	}
}

func TestACreateWithAnUnknownOutcomeMakesOneServer(t *testing.T) {
	for name, f := range map[string]sandbox.Fault{
		"503":        {Status: http.StatusServiceUnavailable, AfterEffect: true},
		"dropped":    {Drop: true, AfterEffect: true},
		"never made": {Status: http.StatusGatewayTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, []plan{{}}, func(t *testing.T, w *world) {
				w.setQuirks(sandbox.Quirks{ListDelay: 20 * time.Second})
				w.cloud.Intercept(sandbox.Times(1, `POST /compute/v2.1/servers$`, f))
				w.push(plan{Workers: 1})
				w.checkRest(w.sync())
			})
		})
	}
}

// Nothing names these when they are new, so only the writer's own memory keeps it from a second create.
func TestAnUnansweredCreateIsGivenTimeToShow(t *testing.T) {
	for kind, collection := range map[string]string{
		"network": "networks", "router": "routers", "port": "ports", "security-group": "security-groups",
		"volume": "volumes", "server-group": "os-server-groups",
	} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				until := time.Now().Add(20 * time.Second)
				w.setQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool {
					return item.Kind == kind && item.Project != "" && time.Now().Before(until)
				}})
				w.cloud.Intercept(sandbox.Times(1, "POST .*/"+collection+"$", sandbox.Fault{Drop: true, AfterEffect: true}))
				edge := plan{}.and("machine: rootVolume: sizeGiB: 20")
				w.push(edge)
				w.checkRest(w.sync())
				w.checkLeaks(edge)
			})
		})
	}
}

// A busy Neutron goes on with a create when its client has left, and lists the port only at the end.
func TestASlowCreateLeavesOnePort(t *testing.T) {
	const create = "POST ports edge-worker-0"
	for f, want := range map[fault]struct{ creates, deletes int }{slowReply: {1, 0}, lostReply: {2, 1}} {
		t.Run(string(f), func(t *testing.T) {
			scenario(t, []plan{{}}, func(t *testing.T, w *world) {
				until, first := time.Now().Add(slowReplyTime), ""
				w.setQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool {
					if item.Kind == "port" && item.Name == "edge-worker-0" && first == "" {
						first = item.ID
					}
					return item.ID == first && time.Now().Before(until)
				}})
				edge := plan{Workers: 1}
				w.push(edge)
				p := w.newProcess(reconcile.Options{})
				p.faultAt = func(write string) fault {
					if write == create && countOf(w.writes, create) == 0 {
						return f
					}
					return ""
				}
				p.sync(w.head()).wait()
				time.Sleep(time.Until(until))
				report, writes := w.sync(), w.written()
				w.checkRest(report)
				w.checkLeaks(edge)
				equal(t, "the creates", countOf(writes, create), want.creates)
				equal(t, "the deletes", countOf(writes, "DELETE ports/edge-worker-0"), want.deletes)
			})
		})
	}
}

func TestDuplicatesAreReportedAndNoneIsPicked(t *testing.T) {
	scenario(t, []plan{{Workers: 2}}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour) // of two made together, the one that lost the port is deleted
		first := w.id("edge-worker-1")
		second := w.person().clone(w.cloud, first)
		time.Sleep(5 * time.Second)
		w.push(plan{Workers: 2}.newWorkerImage().update("approved"))
		held(t, w.sync(), "edge", planner.HoldDuplicate, first, second)
		w.untouched(t)
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	scenario(t, []plan{{}}, func(t *testing.T, w *world) {
		var asked []time.Time
		w.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
			if r.String() != "POST /compute/v2.1/servers" {
				return sandbox.Fault{}
			}
			asked = append(asked, time.Now())
			if len(asked) > 1 {
				return sandbox.Fault{}
			}
			return sandbox.Fault{Status: http.StatusTooManyRequests, RetryAfter: 7 * time.Second}
		})
		w.build(plan{Workers: 1})
		if len(asked) != 2 || asked[1].Sub(asked[0]) < 7*time.Second {
			t.Errorf("the server was asked for at %v", asked)
		}
	})
}

func TestARefusedDeleteIsNamedAndTheRestCompletes(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		remove := w.cloud.Intercept(sandbox.Always(`DELETE /network/v2.0/networks/`, sandbox.Fault{Status: http.StatusForbidden}))
		w.push(fullCluster.absent())
		mentions(t, describe(w.sync()), "could not delete network")
		equal(t, "what is left", slices.Sorted(maps.Keys(w.inventory())), []string{"image", "network"})
		remove()
		w.checkRest(w.sync())
	})
}
