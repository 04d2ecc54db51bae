package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

func clusterAction(verb planner.Verb, kind providers.Kind, name, reason string, hold *planner.Hold) planner.Action {
	return planner.Action{Verb: verb, Key: providers.Key{Kind: kind, Name: name}, Reason: reason, Hold: hold}
}

func openShiftFleet() Result {
	retry := clusterAction(planner.Report, planner.KindInstall, "late", "it has taken more than 2 hours. First save the logs: openshift-install gather bootstrap",
		&planner.Hold{Code: planner.HoldFailed, Message: "approve to delete its 2 VMs and install again"})
	window := &planner.Hold{Code: planner.HoldWindow, Message: "waits for the window"}
	retry.Loses = []string{"late-bootstrap", "late-ctlplane-0"}
	return result(
		observed(planner.Plan{Cluster: "done", Site: "east", OpenShift: &planner.OpenShiftStatus{Phase: planner.PhaseInstalled, Version: "4.22.3"}}),
		observed(planner.Plan{
			Cluster: "fresh", Site: "east", OpenShift: &planner.OpenShiftStatus{Phase: planner.PhasePreparing, Target: "4.22.3"},
			Actions: []planner.Action{clusterAction(planner.Create, planner.KindAssets, "fresh", "run openshift-install 4.22.3", nil)},
		}),
		observed(planner.Plan{
			Cluster: "late", Site: "east", Digest: "0123abcd",
			OpenShift: &planner.OpenShiftStatus{Phase: planner.PhaseFailed, Target: "4.22.3", Operators: []planner.Operator{{Name: "etcd", Message: "no quorum"}}},
			Actions:   []planner.Action{retry, action(planner.Wait, "node", "late-ctlplane-0", "not ready", nil)},
		}),
		observed(planner.Plan{
			Cluster: "next", Site: "east", Actions: []planner.Action{clusterAction(planner.Wait, planner.KindUpgrade, "4.22.4", "106 of 900 done", nil)},
			OpenShift: &planner.OpenShiftStatus{
				Phase: planner.PhaseUpgrading, Version: "4.22.3", Target: "4.22.4", Detail: "106 of 900 done",
				Operators: []planner.Operator{{Name: "console", Message: "route not admitted"}, {Name: "dns", Available: true}},
			},
		}),
		observed(planner.Plan{
			Cluster: "soon", Site: "east",
			OpenShift: &planner.OpenShiftStatus{Phase: planner.PhaseInstalled, Version: "4.22.3", Target: "4.22.4", Detail: window.Message},
			Actions:   []planner.Action{clusterAction(planner.Create, planner.KindUpgrade, "4.22.4", "from 4.22.3", window)},
		}),
	)
}

func TestOpenShiftGolden(t *testing.T) {
	r := openShiftFleet()
	live := r.Live(new(Journal), time.Unix(0, 0))
	live.Source.Location = "plans"
	checkGolden(t, map[string]string{
		"openshift-diff.txt": r.Diff(false), "openshift-diff.md": r.Markdown(), "openshift-status.txt": r.Status(false),
		"openshift-synced.txt": r.Synced(false, 1, time.Hour), "openshift-server.txt": live.Text(false, false),
		"openshift.json": jsonOf(t, each(r.StatusDocument().Clusters, func(c clusterDocument) *openShiftDocument { return c.OpenShift })),
	})
}

func TestAnOldPhaseIsNotShown(t *testing.T) {
	r := openShiftFleet()
	for i := range r.Report.Clusters {
		r.Report.Clusters[i].Observed = false
	}
	if text := r.Status(false) + jsonOf(t, r.Live(new(Journal), time.Now())); strings.Contains(text, "upgrading") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAPhaseIsAnEvent(t *testing.T) {
	var journal Journal
	for i, phase := range []planner.OpenShiftPhase{planner.PhaseBootstrapping, planner.PhaseInstalling, planner.PhaseInstalling, planner.PhaseFailed} {
		status := &planner.OpenShiftStatus{Phase: phase, Target: "4.22.3", Detail: fmt.Sprint(i, " done")}
		journal.Compare(result(observed(planner.Plan{Cluster: "edge", OpenShift: status})).Report, time.Time{})
	}
	want := []Event{{Text: "OpenShift 4.22.3: failed; 3 done", Bad: true}, {Text: "OpenShift 4.22.3: installing; 1 done"}}
	if _, got := journal.lookup("edge", ""); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// installAt is an install whose detail changes with each poll, and whose API is down now and then.
func installAt(since time.Duration) reconcile.Report {
	polls := int(since / (10 * time.Second))
	status := &planner.OpenShiftStatus{Phase: planner.PhaseInstalling, Target: "4.22.3", Detail: fmt.Sprint(polls, " done")}
	console := planner.Operator{Name: "console", Message: fmt.Sprint("no route at poll ", polls)}
	switch {
	case since < 2*time.Minute:
		status.Phase = planner.PhaseBootstrapping
	case since >= 12*time.Minute:
		status = &planner.OpenShiftStatus{Phase: planner.PhaseInstalled, Version: "4.22.3"}
	case polls%7 == 0:
	case since < 4*time.Minute:
		status.Operators = []planner.Operator{console, {Name: "dns"}}
	default:
		status.Operators = []planner.Operator{console}
	}
	wait := clusterAction(planner.Wait, planner.KindInstall, "edge", status.Detail, nil)
	return result(
		observed(planner.Plan{Cluster: "done", OpenShift: &planner.OpenShiftStatus{Phase: planner.PhaseInstalled}}),
		observed(planner.Plan{Cluster: "edge", OpenShift: status, Actions: []planner.Action{wait}}),
	).Report
}

func TestProgressFollowsAnInstall(t *testing.T) {
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		p, began := Progress{Out: &out, Width: func() int { return 0 }}, time.Now()
		p.Run(func() reconcile.Report { return installAt(time.Since(began)) }, func() { time.Sleep(12 * time.Minute) })
	})
	var told []string
	for line := range strings.Lines(out.String()) {
		if !strings.HasPrefix(line, "[") {
			told = append(told, line)
		}
	}
	const want = `edge: OpenShift 4.22.3: bootstrapping; 0 done
edge: OpenShift 4.22.3: installing; 12 done
edge: waits for 2 operators: console, dns
edge: waits for 1 operator: console
edge: operator console is unavailable: no route at poll 54
edge: OpenShift 4.22.3: installed
`
	if strings.Join(told, "") != want || strings.Count(out.String(), "\n") > 40 {
		t.Errorf("72 polls gave:\n%s", out.String())
	}
}
