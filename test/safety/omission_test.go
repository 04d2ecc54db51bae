package safety

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// omit leaves some items out of the listings for a while.
func (w *world) omit(duration time.Duration, omitted func(sandbox.Item) bool) {
	until := time.Now().Add(duration)
	w.setQuirks(sandbox.Quirks{Unlisted: func(item sandbox.Item) bool { return time.Now().Before(until) && omitted(item) }})
}

// allOf picks the server, ports and volumes of the nodes whose names have a prefix.
func allOf(prefix string) func(sandbox.Item) bool {
	return func(item sandbox.Item) bool {
		return slices.Contains([]string{"server", "port", "volume"}, item.Kind) && strings.HasPrefix(nodeName.FindString(item.Name), prefix)
	}
}

func TestAServerThatAListingOmitsIsNotMadeAgain(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.omit(time.Minute, func(item sandbox.Item) bool { return item.Kind == "server" && strings.HasSuffix(item.Name, "-1") })
		report := w.sync()
		w.untouched(t)
		w.checkRest(report)
	})
}

func TestANodeThatListingsOmitWhollyIsNotMadeAgain(t *testing.T) {
	for _, prefix := range []string{"edge-ctlplane-0", "edge-worker-0", "edge-"} {
		t.Run(prefix, func(t *testing.T) {
			scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
				w.omit(2*time.Hour, allOf(prefix))
				report := w.sync()
				w.untouched(t)
				w.checkRest(report)

				w.serve()
				time.Sleep(time.Hour)
				w.untouched(t)
			})
		})
	}
}

func TestWhatNodesShareIsNotMadeAgainWhenListingsOmitIt(t *testing.T) {
	scenario(t, []plan{fullCluster}, func(t *testing.T, w *world) {
		w.omit(time.Minute, func(item sandbox.Item) bool {
			shared := []string{"router", "load-balancer", "floating-ip", "server-group", "record-set"}
			return slices.Contains(shared, item.Kind) || item.Kind == "port" && !nodeName.MatchString(item.Name)
		})
		before := w.inventory()
		report := w.sync()
		equal(t, "what the cloud holds", w.inventory(), before)
		w.checkRest(report)
	})
}

func TestATeardownTakesWhatListingsOmit(t *testing.T) {
	edge := fullCluster.and(`nodes: worker: {floatingIP: true, networks: ["storage"]}`)
	for _, kind := range []string{"record-set", "floating-ip", "server", "port", "volume"} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, w *world) {
				w.cloud.AddSharedNetwork("storage", netip.MustParsePrefix("10.9.0.0/24"))
				w.build(edge)
				w.omit(time.Hour, func(item sandbox.Item) bool { return item.Kind == kind })
				w.build(edge.absent())
				equal(t, "what the cloud holds", w.inventory(), map[string]int{})
			})
		})
	}
}

func TestAHeldNodeKeepsThePartsThatListingsOmit(t *testing.T) {
	scenario(t, []plan{plan{}.and(`nodes: extra: {role: "worker", replicas: 6, image: "rhcos", flavor: "m1.large", floatingIP: true}`)}, func(t *testing.T, w *world) {
		w.omit(time.Hour, func(item sandbox.Item) bool { return item.Kind == "floating-ip" })
		w.push(plan{})
		held(t, w.sync(), "edge", planner.HoldBudget)
		equal(t, "the floating IPs", w.inventory()["floating-ip"], 6)
	})
}

// No record names the servers of a writer that was killed before it first let go.
func TestAVoterThatAnswersInEtcdHasNotVanished(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		first := w.newProcess(reconcile.Options{})
		first.faultAt = func(string) fault {
			if now := w.snapshot(); now.readyWorkers("edge") == trio.Workers && strings.Contains(w.log.String(), "quorum has formed") {
				return killBefore
			}
			return ""
		}
		first.sync(w.push(trio)).wait()
		time.Sleep(time.Minute)
		w.written()

		w.omit(time.Hour, allOf("edge-ctlplane-1"))
		held(t, w.sync(), "edge", planner.HoldMembership, "edge-ctlplane-1", "answers")
		w.untouched(t)
		time.Sleep(time.Hour)
		w.checkRest(w.sync())
	})
}

func TestAJoiningVoterThatAnswersInEtcdIsNotLost(t *testing.T) {
	scenario(t, []plan{trio}, func(t *testing.T, w *world) {
		w.killedAt("add member edge-ctlplane-3", trio.newVoterImage())
		w.written()
		w.omit(time.Hour, allOf("edge-ctlplane-3"))
		held(t, w.sync(), "edge", planner.HoldMembership, "edge-ctlplane-3", "answers")
		w.untouched(t)
	})
}

// The record names a server until the writer lets go, long after its delete.
func TestAServerThatIsGoneIsAskedForOnceAtMost(t *testing.T) {
	scenario(t, []plan{{Workers: 2}}, func(t *testing.T, w *world) {
		ids, asked := []string{w.id("edge-worker-0"), w.id("edge-worker-1")}, []int{0, 0}
		must(w.cloud.DeleteServer(ids[0]))
		time.Sleep(5 * time.Second)
		w.cloud.Intercept(func(r sandbox.Request) sandbox.Fault {
			for i, id := range ids {
				if r.String() == "GET /compute/v2.1/servers/"+id {
					asked[i]++
				}
			}
			return sandbox.Fault{}
		})
		w.build(plan{})
		equal(t, "the requests for the servers that a person and planctl deleted", asked, []int{1, 0})
	})
}

// A second record has a lease of its own, and so lets in a second writer.
func TestARecordThatListingsOmitIsNotMadeAgain(t *testing.T) {
	scenario(t, nil, func(t *testing.T, w *world) {
		first := w.newProcess(reconcile.Options{})
		first.faultAt = func(write string) fault {
			if strings.HasPrefix(write, "POST networks") {
				first.stop()
			}
			return ""
		}
		first.sync(w.push(fullCluster)).wait()

		// After a few seconds nothing at all shows of the cluster.
		later := time.Now().Add(5 * time.Second)
		w.omit(25*time.Second, func(item sandbox.Item) bool {
			return strings.HasPrefix(item.Name, "planctl-record") || time.Now().After(later) && strings.HasPrefix(item.Name, "edge")
		})
		second := w.newProcess(reconcile.Options{}).sync(w.head())
		time.Sleep(20 * time.Second)
		equal(t, "whether it says that it waits", second.engine.Report().Clusters[0].AwaitsRecord, true)
		report := second.wait()
		equal(t, "the records made", strings.Count(w.log.String(), "verb=create kind=record"), 1)
		w.checkRest(report)
	})
}
