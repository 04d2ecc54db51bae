package report_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

var monday = time.Date(2030, 1, 7, 8, 0, 0, 0, time.FixedZone("CET", 3600))

const (
	untilMonday = "until Mon 2030-01-07 07:00 UTC"
	pausedByAnn = "paused by ann at 2030-01-07 07:00 UTC: a bad image"
)

func (f *trial) pauseMid() {
	f.mid.Paused, f.mid.Pause = true, &providers.Pause{By: "ann", At: monday, Reason: "a bad image"}
}

func TestASleepNeedsNobody(t *testing.T) {
	f, journal := newTrial(), new(report.Journal)
	f.dev.Sets, f.dev.Quorum = []planner.SetStatus{{Desired: 1}}, planner.QuorumStatus{Voters: 1, Formed: true}
	power := []planner.Action{{Verb: planner.Update, Key: providers.Key{Kind: planner.KindPower}}}
	var dev report.LiveCluster
	for _, step := range []struct {
		asleep  bool
		wakes   time.Time
		ready   int
		actions []planner.Action
		want    string
	}{
		{ready: 1, want: "converged, 1/1 nodes ready, 1/1 voters ready\n"},
		{asleep: true, wakes: monday, actions: power, want: "pending, going to sleep " + untilMonday + ", 0/1 nodes ready"},
		{asleep: true, wakes: monday, want: "converged, asleep " + untilMonday + "\n"},
		{asleep: true, actions: power, want: "pending, waking, 0/1 nodes ready"},
		{ready: 1, want: "converged, 1/1 nodes ready"},
	} {
		f.dev.Asleep, f.dev.Wakes, f.dev.Actions = step.asleep, step.wakes, step.actions
		f.dev.Sets[0].Ready, f.dev.Quorum.Ready = step.ready, step.ready
		f.dev.Nodes = []planner.NodeStatus{{Name: "a", State: []planner.NodeState{planner.NodeStopped, planner.NodeReady}[step.ready]}}
		journal.Compare(f.Report, monday)
		result := report.Result{Fleet: f.Fleet, Report: f.Report}
		live := result.Live(journal, monday)
		for _, text := range []string{result.Status(false), live.Text(false, true)} {
			if !strings.Contains(text, "cluster dev on east: "+step.want) {
				t.Errorf("no %q in\n%s", step.want, text)
			}
		}
		if dev = live.Clusters[0]; dev.Attention != "" || dev.LacksVoter() {
			t.Errorf("%s: it lacks a voter or needs a person: %q", step.want, dev.Attention)
		}
	}
	var events []string
	for _, event := range slices.Backward(dev.Events) {
		if !strings.HasPrefix(event.Text, "went from") {
			events = append(events, event.Text)
		}
	}
	if diff := cmp.Diff([]string{"going to sleep " + untilMonday, "asleep " + untilMonday, "waking", "node a is ready", "awake"}, events); diff != "" {
		t.Error(diff)
	}
}

func TestRequestsAreEventsOnce(t *testing.T) {
	f, journal := newTrial(), new(report.Journal)
	journal.Compare(f.Report, monday)
	f.pauseMid()
	f.mid.Requests = []providers.NodeRequest{{Op: providers.KeepNode, Node: "a"}, {Op: providers.RebootNode, Node: "b", By: "bo", At: monday, Force: true}}
	journal.Compare(f.Report, monday)
	f.mid.Pause = nil
	journal.Compare(f.Report, monday)
	var events []string
	for _, event := range slices.Backward(report.Result{Fleet: f.Fleet, Report: f.Report}.Live(journal, monday).Clusters[1].Events) {
		events = append(events, event.Text)
	}
	want := []string{pausedByAnn, "request: reboot b by force, asked for by bo at 2030-01-07 07:00 UTC", "went from converged to paused", "resumed"}
	if diff := cmp.Diff(want, events); diff != "" {
		t.Error(diff)
	}
}

func TestAVerdictTellsOfSleepsAndPauses(t *testing.T) {
	f := newTrial()
	says := func(wants ...string) {
		t.Helper()
		text := report.Answer{Verdict: report.Judge(f.Revision, f.Report, f.VerdictOptions)}.Text(false, "")
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
	f.dev.Asleep, f.dev.Wakes = true, monday
	says("converged: 3 clusters converged; cluster dev: it is asleep " + untilMonday + ", and any change waits for that\n")
	f.pauseMid()
	says("(and 1 more asleep or paused)\n", "mid      converged  it was "+pausedByAnn)
	waits(f.mid, planner.HoldImmutable, time.Time{})
	says("held: cluster mid: immutable; also, it was " + pausedByAnn)
}
