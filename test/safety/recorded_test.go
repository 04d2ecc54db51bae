package safety

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// recorded words the history in edge's record, the newest first: each change's commit by its number, and what it did to nodes.
func (w *world) recorded(t *testing.T) (lines []string) {
	t.Helper()
	entries, err := clusterOf(t, w.diff(), "edge").Sighting.History()
	must(err)
	for _, e := range entries {
		line := strings.TrimLeft(e.Commit, "0")
		for _, tally := range e.Done {
			if tally.Kind == providers.KindNode {
				line += fmt.Sprintf(" %s %d", tally.Verb, tally.Count)
			}
		}
		for _, by := range e.Approvers {
			line += " by " + by
		}
		if e.Incomplete {
			line += " or more"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAChangeThatWaitsIsOneEntryAndARepairMeanwhileAnother(t *testing.T) {
	edge := plan{Workers: 2, Update: "approved"}.and(`windows: [{days: ["sun"], start: "00:00", duration: "1h"}]`)
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		changed := edge.newWorkerImage()
		w.push(changed)
		w.sync()
		equal(t, "the history while the change is held", w.recorded(t), []string{"1 created 3"})

		w.push(changed)
		must(w.cloud.DeleteServer(w.id("edge-worker-1")))
		digest := held(t, w.sync(), "edge", planner.HoldApproval)
		held(t, w.newProcess(reconcile.Options{Approve: digest, Approver: "ops"}).sync(w.head()).wait(), "edge", planner.HoldWindow)
		equal(t, "the history before the window", w.recorded(t), []string{"3 created 1", "1 created 3"})

		time.Sleep(24 * time.Hour)
		w.push(changed)
		w.checkRest(w.sync())
		equal(t, "the history", w.recorded(t), []string{"2 created 1 deleted 1 by ops", "3 created 1", "1 created 3"})
	})
}

func TestARepairIsAnEntryThoughNoWriteEndedTheChangeBefore(t *testing.T) {
	edge := plan{Workers: 1}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.workers(2))
		w.blind.Store(true)
		sync := w.newProcess(reconcile.Options{}).sync(w.head())
		time.Sleep(time.Minute)
		equal(t, "that the lease is given up", clusterOf(t, w.diff(), "edge").Sighting.Record.Lease == nil, true)
		w.blind.Store(false)
		w.checkRest(sync.wait())
		must(w.cloud.DeleteServer(w.id("edge-worker-1")))
		w.checkRest(w.sync())
		equal(t, "the history", w.recorded(t), []string{"2 created 1", "2 created 1", "1 created 2"})
	})
}

func TestAFaultNeitherHidesAChangeNorDoublesIt(t *testing.T) {
	edge := plan{Workers: 1}
	const takes, creates, last = "POST images planctl-record", "POST servers", "DELETE ports"
	for _, c := range []struct {
		at   string
		f    fault
		want string
	}{
		{takes, killBefore, "2 created 1 deleted 1"},
		{takes, killAfter, "2 created 1 deleted 1 or more"},
		{takes, lostReply, "2 created 1 deleted 1"},
		{creates, killAfter, "2 deleted 1 or more"},
		{creates, lostReply, "2 deleted 1 or more"},
		{last, killAfter, "2 created 1( deleted 1)? or more"},
	} {
		t.Run(string(c.f)+" "+c.at, func(t *testing.T) {
			scenario(t, []plan{edge}, func(t *testing.T, w *world) {
				w.push(edge.newWorkerImage())
				p, met := w.newProcess(reconcile.Options{}), false
				p.faultAt = func(write string) fault {
					if met || !strings.HasPrefix(write, c.at) {
						return ""
					}
					met = true
					return c.f
				}
				p.sync(w.head()).wait()
				time.Sleep(time.Minute)
				if c.f == killAfter {
					mentions(t, w.recorded(t)[0], "2 ", "or more")
				}
				w.checkRest(w.sync())
				got := strings.Join(w.recorded(t), "; ")
				if !met || !regexp.MustCompile("^"+c.want+"; 1 created 2$").MatchString(got) {
					t.Errorf("the history is %q, want %q; the fault was met: %t", got, c.want, met)
				}
			})
		})
	}
}

func TestALineInThePlansIsItsCommitsApproval(t *testing.T) {
	edge := plan{Workers: 1, Update: "approved"}
	scenario(t, []plan{edge}, func(t *testing.T, w *world) {
		w.push(edge.newWorkerImage())
		digest := held(t, w.sync(), "edge", planner.HoldApproval)
		w.noteApproval(digest)
		approving := w.push(edge.newWorkerImage().and(fmt.Sprintf("approve: %q", digest)))
		approving.Author = "ops \U0001F680"
		w.checkRest(w.newProcess(reconcile.Options{}).sync(approving).wait())
		equal(t, "the change", w.recorded(t)[0], "2 created 1 deleted 1 by ops \U0001F680, by a line in the plans")
	})
}
