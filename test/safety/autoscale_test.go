package safety

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func (p plan) within(least, most int) plan {
	return p.with(func(p *plan) { p.Bounds = schema.Bounds{Min: least, Max: most} })
}

func TestTurningAutoscalingOnOrOffShrinksNothingUnasked(t *testing.T) {
	edge := plan{Workers: 4}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.within(0, 3))
		held(t, w.syncAnd(t), "edge", planner.HoldApproval, "more nodes than its max")
		w.push(edge.within(0, 9))
		w.checkRest(w.syncAnd(t))

		w.push(edge.workers(3))
		digest := held(t, w.syncAnd(t), "edge", planner.HoldApproval, "no longer autoscaled")
		w.checkRest(w.approve(digest))
		w.push(edge.workers(2))
		w.checkRest(w.syncAnd(t, "delete worker-2"))
	})
}

func TestALowerMaxIsNotUndoneByAHigherOne(t *testing.T) {
	scenario(t, []plan{elastic}, func(t *testing.T, w *world) {
		w.scale(3)
		w.sync()
		w.written()
		w.push(elastic.workers(2).within(1, 2))
		w.syncAnd(t, "delete worker-2")
		w.push(elastic.workers(2))
		w.checkRest(w.syncAnd(t))
	})
}

func TestTheAutoscalersDeletesNeedNoApprovalAndLeaveKeptDisks(t *testing.T) {
	edge := plan{}.within(0, 9).and(closedWindow + "\nprotect: true\n" + `nodes: worker: disks: [{name: "data", sizeGiB: 1, keep: true}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.scale(8)
		w.sync()
		w.scale(0, w.servers("edge-worker")...)
		report := w.sync()
		equal(t, "the disks that are retained", len(report.Clusters[0].Retained), 8)
		equal(t, "the volumes", w.inventory()["volume"], 8)
		w.checkRest(report)
	})
}

func TestTheAutoscalerCannotDeleteAVoter(t *testing.T) {
	scenario(t, []plan{trio.within(2, 9)}, func(t *testing.T, w *world) {
		w.scale(2, "edge-ctlplane-0")
		w.checkRest(w.syncAnd(t))
	})
}

func TestAScalingStepKeepsApprovalsAndFailures(t *testing.T) {
	edge := elastic.update("approved").and(`windows: [{start: "02:00", duration: "1h"}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage().workers(3))
		w.approve(w.diff().Clusters[0].Digest)
		w.setQuirks(buildEnds("edge-worker-1", sandbox.NoValidHost))
		w.scale(2)
		w.sync()
		w.scale(3)
		report := w.sync()
		held(t, report, "edge", planner.HoldFailed, "failed 3 times")
		held(t, report, "edge", planner.HoldWindow)
		equal(t, "the tries", countOf(w.written(), "POST servers edge-worker-1"), 3)

		w.setQuirks(sandbox.Quirks{})
		w.approve(report.Clusters[0].Digest)
		time.Sleep(2 * time.Hour)
		w.checkRest(w.sync())
	})
}

func TestTurningAutoscalingOnInMidReplacementKeepsTheSize(t *testing.T) {
	edge := plan{Workers: 3}.and(`nodes: worker: disks: [{name: "data", sizeGiB: 1, keep: true}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.lower("edge", 0)
		w.ask(providers.ReplaceNode, false, "edge-worker-0")
		w.syncUntil("DELETE servers/edge-worker-0")
		w.push(edge.within(1, 9))
		w.syncAnd(t, "delete worker-0", "create worker-0")
	})
}

// A lossy transport loses the answer to the first swap of a record, after it has let something else happen.
type lossy struct {
	http.RoundTripper
	meanwhile func()
}

func (l *lossy) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(r)
	if err != nil || l.meanwhile == nil || r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/images") {
		return response, err
	}
	l.meanwhile()
	l.meanwhile = nil
	return nil, errors.Join(errors.New("connection reset"), response.Body.Close())
}

func TestAnIncreaseWhoseAnswerIsLostCountsOnce(t *testing.T) {
	scenario(t, []plan{elastic}, func(t *testing.T, w *world) {
		transport := &lossy{w.cloud.Transport(), func() { w.pause("edge", true) }}
		site, err := openstack.New(w.head().Fleet.Sites["east"], openstack.Options{Env: w.credentials, Transport: transport})
		must(err)
		defer site.Close()
		record, err := reconcile.EditRecord(t.Context(), site, "acme", "edge", func(_ *providers.StoredRecord, next *providers.State) error {
			next.Counts["worker"] += 3
			return nil
		})
		must(err)
		equal(t, "the count", record.Counts["worker"], 4)
	})
}
