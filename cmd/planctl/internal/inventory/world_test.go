package inventory

import (
	"errors"
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	check(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

// A world is what an engine reports of two clusters. far is on the site west, and shop on east, but for shop-edge-0.
type world struct{ report.Result }

func newWorld() *world {
	keys := []string{"ssh-ed25519 AAAA"}
	fleet := &schema.Fleet{Name: "acme", Clusters: []*schema.Cluster{
		{Name: "far", Site: "west", Stage: "dev", Sets: []*schema.NodeSet{{Name: "worker", Role: schema.RoleWorker}}},
		{Name: "shop", Site: "east", Stage: "prod", Labels: map[string]string{"example.com/team": "web-2", "pci": "no"}, Sets: []*schema.NodeSet{
			{Name: "ctlplane", Role: schema.RoleCtlplane, Machine: schema.Machine{SSHKeys: keys}},
			{Name: "edge", Role: schema.RoleWorker, Site: "north", Machine: schema.Machine{SSHKeys: keys, Boot: schema.BootCloudInit}},
		}},
	}}
	w := &world{report.Result{Fleet: fleet}}
	for _, name := range []string{"east", "north", "west"} {
		w.Report.Sites = append(w.Report.Sites, reconcile.SiteReport{Name: name, Observed: time.Unix(1, 0)})
	}
	w.Report.Clusters = []reconcile.ClusterReport{
		{Observed: true, Spec: fleet.Clusters[0], Plan: planner.Plan{Cluster: "far", Site: "west", Nodes: []planner.NodeStatus{
			vm("far-worker-0", "worker", planner.NodeStopped, "2001:db8::7"),
			vm("far-worker-1", "worker", planner.NodeDeleting, "2001:db8::8"),
			{Name: "far-worker-2", Set: "worker", State: planner.NodeAbsent},
		}}},
		{Observed: true, Spec: fleet.Clusters[1], Plan: planner.Plan{Cluster: "shop", Site: "east", Nodes: []planner.NodeStatus{
			vm("shop-ctlplane-0", "ctlplane", planner.NodeReady, "192.0.2.4", "2001:db8::4"),
			vm("shop-edge-0", "edge", planner.NodeUnready, "198.51.100.5"),
		}}},
	}
	ctlplane := &w.cluster("shop").Nodes[0]
	ctlplane.Role, ctlplane.Floating = schema.RoleCtlplane, netip.MustParseAddr("203.0.113.9")
	return w
}

func vm(name, set string, state planner.NodeState, addresses ...string) planner.NodeStatus {
	node := planner.NodeStatus{Name: name, ID: "id-" + name, Set: set, Role: schema.RoleWorker, State: state}
	node.Site = map[string]string{"worker": "west", "ctlplane": "east", "edge": "north"}[set]
	for _, address := range addresses {
		node.Addresses = append(node.Addresses, netip.MustParseAddr(address))
	}
	return node
}

func (w *world) live() report.Live { return w.Live(new(report.Journal), time.Time{}) }

func (w *world) cluster(name string) *reconcile.ClusterReport {
	return &w.Report.Clusters[slices.IndexFunc(w.Report.Clusters, func(c reconcile.ClusterReport) bool { return c.Cluster == name })]
}

func (w *world) westFails() {
	w.Report.Sites[2].Err, w.cluster("far").Observed = errors.New("503"), false
}

// northFails leaves shop observed, and its node there without a VM.
func (w *world) northFails() {
	w.Report.Sites[1].Err = errors.New("503")
	w.cluster("shop").Nodes[1] = planner.NodeStatus{Name: "shop-edge-0", Set: "edge", State: planner.NodeUnknown}
}

func (w *world) shopIsInvalid() {
	w.Fleet.Clusters, w.Fleet.Problems = w.Fleet.Clusters[:1], []schema.Problem{{Message: "misspelt"}}
	w.cluster("shop").Observed, w.cluster("shop").Spec = false, nil
}

func (w *world) shopIsHidden() {
	w.shopIsInvalid()
	w.Report.Clusters = w.Report.Clusters[:1]
}
