package report_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestJournalKeepsWhatHappenedAndStaysSmall(t *testing.T) {
	var journal report.Journal
	now := time.Unix(1e9, 0)
	see := func(state planner.NodeState, actions ...planner.Action) (texts []string) {
		r := reconcile.Report{Clusters: []reconcile.ClusterReport{{Observed: true, Plan: planner.Plan{
			Cluster: "edge", Actions: actions, Nodes: []planner.NodeStatus{{Name: "a", State: state}},
		}}}}
		journal.Compare(r, now)
		for _, event := range (report.Result{Fleet: &schema.Fleet{}, Report: r}).Live(&journal, now).Clusters[0].Events {
			texts = append(texts, event.Text)
		}
		return texts
	}
	start := planner.Action{Verb: planner.Update, Key: providers.Key{Kind: providers.KindNode, Name: "a"}, Reason: "start"}

	see(planner.NodeReady)
	see(planner.NodeStopped, start)
	for range 100 {
		journal.Write(reconcile.Write{Cluster: "edge", Action: start, Err: errors.New("no host")}, now)
	}
	want := []string{"could not update node a: no host", "went from converged to pending", "node a is stopped"}
	if diff := cmp.Diff(want, see(planner.NodeStopped, start)); diff != "" {
		t.Error(diff)
	}
	for range 100 {
		journal.Write(reconcile.Write{Cluster: "edge", Action: start}, now)
	}
	if events := see(planner.NodeReady); len(events) != 20 {
		t.Errorf("%d events are kept", len(events))
	}
	journal.Compare(reconcile.Report{}, now)
	if events := see(planner.NodeReady); len(events) != 0 {
		t.Errorf("a cluster that had left still has %q", events)
	}
}
