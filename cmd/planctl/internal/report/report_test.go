package report

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func action(verb planner.Verb, kind providers.Kind, node, reason string, hold *planner.Hold) planner.Action {
	return planner.Action{Verb: verb, Key: providers.Key{Kind: kind, Name: node}, Node: node, Reason: reason, Hold: hold}
}

func observed(plan planner.Plan) reconcile.ClusterReport {
	return reconcile.ClusterReport{Plan: plan, Observed: true}
}

func result(clusters ...reconcile.ClusterReport) Result {
	return Result{Fleet: &schema.Fleet{Name: "acme"}, Report: reconcile.Report{Clusters: clusters}, Invocation: Invocation{Dir: "my plans"}}
}

func busyFleet() Result {
	turn := &planner.Hold{Code: planner.HoldBootstrap, Message: "workers wait for bootstrap to end"}
	approval := &planner.Hold{Code: planner.HoldApproval, Message: "a replacement needs approval"}
	replace := action(planner.Replace, "node", "edge-gpu-0", "its machine changed", approval)
	replace.Changes = []providers.Change{{Field: "image", From: "old", To: "new", Effect: providers.Recreate}}
	volume := action(planner.Delete, "volume", "edge-gpu-0", "goes with its node", approval)
	volume.Loses = []string{volume.Name}
	resize := action(planner.Update, "node", "edge-ctlplane-0", "flavor a -> b", approval)
	resize.Changes, resize.Outage = []providers.Change{{Field: "flavor", From: "a", To: "b", Effect: providers.Resize}}, true

	r := result(
		observed(planner.Plan{Cluster: "calm", Site: "east"}),
		observed(planner.Plan{
			Cluster: "edge", Site: "east", Digest: "0123abcd", Notes: []string{"a foreign VM is named edge-worker-9"},
			Actions: []planner.Action{
				action(planner.Create, "port", "edge-worker-0", "missing", turn),
				action(planner.Create, "node", "edge-worker-0", "missing", turn),
				action(planner.Create, "node", "edge-worker-1", "missing", turn),
				action(planner.Create, "port", "edge-worker-1", "runs before its node, so has its own line", nil),
				action(planner.Wait, "node", "edge-bootstrap", "building", nil),
				action(planner.Delete, "port", "edge-worker-7", "its node is gone", nil),
				replace, volume, resize,
			},
			Sets:   []planner.SetStatus{{Name: "ctlplane", Role: schema.RoleCtlplane, Desired: 2, Ready: 1}},
			Quorum: planner.QuorumStatus{Voters: 2, Ready: 1},
			Nodes: []planner.NodeStatus{
				{
					Name: "edge-ctlplane-0", Set: "ctlplane", Role: schema.RoleCtlplane, State: planner.NodeReady, Outdated: true,
					Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.4")}, Floating: netip.MustParseAddr("203.0.113.9"),
				},
				{Name: "edge-ctlplane-1", Set: "ctlplane", Role: schema.RoleCtlplane, State: planner.NodeFailed, Detail: "no valid host"},
			},
		}),
		reconcile.ClusterReport{Plan: planner.Plan{Cluster: "far", Site: "west"}},
	)
	r.Report.Sites = []reconcile.SiteReport{{Name: "spare", Err: errors.New("no route")}, {Name: "west", Err: errors.New("timed out")}}
	return r
}

func jsonOf(t *testing.T, document any) string {
	t.Helper()
	var out strings.Builder
	if err := WriteJSON(&out, document); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	r := busyFleet()
	checkGolden(t, map[string]string{
		"diff.txt": r.Diff(false), "diff.md": r.Markdown(), "status.txt": r.Status(false),
		"problems.txt": r.CloudProblems(), "status.json": jsonOf(t, r.StatusDocument()),
	})
}

func checkGolden(t *testing.T, texts map[string]string) {
	t.Helper()
	for name, got := range texts {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
			t.Errorf("%s (go test -update rewrites it): %v\n%s", name, err, diff)
		}
	}
}

func TestNoListIsNull(t *testing.T) {
	empty := result()
	for _, document := range []any{
		empty.DiffDocument(), empty.Validation(), Render(empty.Fleet, nil), busyFleet().StatusDocument(),
		Render(empty.Fleet, []*schema.Cluster{{Name: "gone", Absent: true}}),
	} {
		if text := jsonOf(t, document); strings.Contains(text, "null") {
			t.Errorf("null in %s", text)
		}
	}
}

func TestOnlyASiteInUseFailsACommand(t *testing.T) {
	for site, want := range map[string]bool{"east": true, "spare": false} {
		r := result(observed(planner.Plan{Cluster: "edge", Site: "east"}))
		r.Report.Sites = []reconcile.SiteReport{{Name: site, Err: errors.New("no route")}}
		if r.Failed() != want || r.Converged() == want {
			t.Errorf("with %s down: failed %t, converged %t", site, r.Failed(), r.Converged())
		}
	}
}

func TestForeignTextCannotSteerATerminal(t *testing.T) {
	const evil = "x\x1b]0;title\a\u009b2J\x9b\u202e\r\nforged"
	held := action(planner.Delete, evil, evil, evil, &planner.Hold{Code: planner.HoldOrphan, Message: evil})
	retry := action(planner.Report, planner.KindInstall, evil, evil, held.Hold)
	retry.Loses = []string{evil}
	r := result(observed(planner.Plan{
		OpenShift: &planner.OpenShiftStatus{Version: evil, Target: evil, Detail: evil, Operators: []planner.Operator{{Name: evil, Message: evil}}},
		Cluster:   evil, Site: evil, Digest: evil, Errors: []string{evil}, Notes: []string{evil}, Actions: []planner.Action{held, retry},
		Nodes: []planner.NodeStatus{{Name: evil, Detail: evil}}, Endpoints: []providers.Endpoint{{Address: evil}},
	}))
	r.Fleet.Problems = []schema.Problem{{Message: evil}}
	rendering := Render(r.Fleet, []*schema.Cluster{{Name: evil, Sets: []*schema.NodeSet{{Replicas: 1, Machine: schema.Machine{Image: evil}}}}})
	var progress strings.Builder
	p := Progress{Out: &progress, Width: func() int { return 0 }}
	p.Run(func() reconcile.Report { return r.Report }, func() { p.Write(reconcile.Write{Action: held, Err: errors.New(evil)}) })

	for _, text := range []string{
		r.Diff(false), r.Markdown(), r.Status(false), r.CloudProblems(), PlanProblems(r.Fleet), rendering.Text(false), progress.String(),
		r.Synced(false, 0, 0), r.Live(new(Journal), time.Now()).Text(false, false),
	} {
		if !strings.Contains(text, "forged") || strings.Contains(text, "\nforged") || strings.ContainsAny(text, "\x1b\a\u009b\u202e\r") {
			t.Errorf("got %q", text)
		}
	}
}

func TestMarkdownKeepsTextInItsSpan(t *testing.T) {
	for text, want := range map[string]string{
		"@all <img>":     "`@all <img>`",
		"a`[x](y)`":      "`` a`[x](y)` ``",
		"`` and ` **b**": "``` `` and ` **b** ```",
	} {
		if got := code(text); got != want {
			t.Errorf("code(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestProgress(t *testing.T) {
	waiting := result(observed(planner.Plan{
		Sets:    []planner.SetStatus{{Desired: 3, Ready: 1}},
		Actions: []planner.Action{action(planner.Wait, "node", "edge-worker-0", "building", nil)},
	})).Report
	const writeText = "edge: + node edge-worker-0\n"
	for width, check := range map[int]func(string) bool{
		0: func(got string) bool {
			return got == writeText+"[10s] 1/3 nodes ready, 1 action left; node edge-worker-0: building\n"
		},
		15: func(got string) bool {
			return strings.Contains(got, eraseLine+writeText) && strings.Contains(got, eraseLine+"[3s] 1/3 nodes"+eraseLine) &&
				strings.HasSuffix(got, eraseLine)
		},
	} {
		t.Run(fmt.Sprint("width ", width), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				p := Progress{Out: &out, Width: func() int { return width }}
				writes := p.Run(func() reconcile.Report { return waiting }, func() {
					p.Write(reconcile.Write{Cluster: "edge", Action: action(planner.Create, "node", "edge-worker-0", "", nil)})
					time.Sleep(time.Minute)
				})
				if writes != 1 || !check(out.String()) {
					t.Errorf("%d writes, output %q", writes, out.String())
				}
			})
		})
	}
}

func TestProgressSaysThatARecordIsAwaited(t *testing.T) {
	cluster := observed(planner.Plan{Cluster: "edge", Actions: []planner.Action{action(planner.Create, "record", "edge", "", nil)}})
	cluster.AwaitsRecord = true
	want := "0/0 nodes ready, 1 action left; edge has resources but no record, which may still appear"
	if got := activity(result(cluster).Report); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProgressSaysWhatAnUpdateDid(t *testing.T) {
	var out strings.Builder
	p := Progress{Out: &out, Width: func() int { return 0 }}
	p.Run(func() reconcile.Report { return reconcile.Report{} }, func() {
		p.Write(reconcile.Write{Cluster: "edge", Action: action(planner.Update, "record", "edge", "teardown begins", nil)})
	})
	if want := "edge: ~ record edge  teardown begins\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestWaitingForATurnIsNotHeld(t *testing.T) {
	last := action(planner.Delete, "record", "edge", "teardown", &planner.Hold{Code: planner.HoldTurn, Message: "it goes last"})
	r := result(observed(planner.Plan{Cluster: "edge", Site: "east", Actions: []planner.Action{last}}))
	for got, want := range map[string]string{
		r.Diff(false):               "  later: it goes last\n",
		r.summary():                 " 0 held.",
		r.Markdown():                "**Later:** `it goes last`",
		r.Status(false):             "cluster edge on east: pending, 1 action\n",
		jsonOf(t, r.DiffDocument()): `"held": "it goes last"`,
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "(turn)") {
			t.Errorf("want %q and no (turn) in:\n%s", want, got)
		}
	}
}

func TestHoldsThatReadTheSameAreShownOnce(t *testing.T) {
	var actions []planner.Action
	for _, node := range []string{"edge-worker-0", "edge-worker-1"} {
		actions = append(actions, action(planner.Replace, "node", node, "new image", planner.ApprovalHold("needs approval", node)))
	}
	r := result(observed(planner.Plan{Cluster: "edge", Actions: actions}))
	for _, text := range []string{r.Diff(false), r.Markdown(), r.Status(false)} {
		if strings.Count(text, "needs approval") != 1 {
			t.Errorf("got:\n%s", text)
		}
	}
}
