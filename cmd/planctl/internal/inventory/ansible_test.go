package inventory

import (
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestAnsibleGolden(t *testing.T) {
	w := newWorld()
	w.Fleet.Clusters[0].Labels = map[string]string{"note": "{{ lookup('pipe','id') }}"}
	w.cluster("far").Nodes[2] = vm("far-worker-2", "worker", planner.NodeBuilding)
	inventory, warnings, err := Ansible(w.live(), false)
	check(t, err)
	checkGolden(t, "inventory.yml", inventory)
	if want := []string{"cluster far: node far-worker-2 has no address, and is not in the inventory"}; !slices.Equal(warnings, want) {
		t.Errorf("got the warnings %q, want %q", warnings, want)
	}
}

func noInventory(t *testing.T, w *world, why string) {
	t.Helper()
	if inventory, _, err := Ansible(w.live(), false); inventory != "" || err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("got the error %v, want %q, and the inventory\n%s", err, why, inventory)
	}
}

func TestNoInventoryIsPartial(t *testing.T) {
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			trouble.happen(w)
			noInventory(t, w, trouble.why)
		})
	}
}

func TestASiteThatANodeHasYetToLeaveIsNeeded(t *testing.T) {
	w := newWorld()
	w.Fleet.Cluster("shop").Set("edge").Site = ""
	w.cluster("shop").Usage = []planner.Usage{{Site: "east"}, planner.UnknownUsage("shop", "north")}
	w.northFails()
	noInventory(t, w, "cluster shop: site north does not answer")
}

func TestANamedClusterNeedsOnlyItsOwnSitesAndPlan(t *testing.T) {
	w := newWorld()
	w.shopIsInvalid()
	if inventory, _, err := Ansible(w.live().Only([]string{"far"}), true); err != nil || !strings.Contains(inventory, "far-worker-0") {
		t.Errorf("got %v and\n%s", err, inventory)
	}
	if _, _, err := Ansible(w.live().Only([]string{"shop"}), true); err == nil {
		t.Error("a cluster without a valid plan has an inventory")
	}
}

func TestADaemonThatTellsOfNoGapsGivesNoInventory(t *testing.T) {
	live := newWorld().live()
	live.Gaps = nil
	if _, _, err := Ansible(live.Only([]string{"far"}), true); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("got %v", err)
	}
}

func TestAHostsNameMeansOnlyThatHost(t *testing.T) {
	for _, name := range []string{"all", "localhost", "cluster_far", "far-[0:9]", "far-0:22", "far-{{ 1 }}", "far-0\n"} {
		w := newWorld()
		w.cluster("far").Nodes[0].Name = name
		noInventory(t, w, "is no name that planctl gives a node")
	}
	w := newWorld()
	w.cluster("far").Nodes[0].Name = "shop-edge-0"
	noInventory(t, w, "two clusters have a node named shop-edge-0")
}

func TestNoTwoLabelsShareAGroup(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 3; i++ {
		for _, next := range []string{"2", "d", "-", "_", "."} {
			texts = append(texts, texts[i]+next)
		}
	}
	labels := map[string][2]string{}
	for _, key := range texts[1:] {
		for _, value := range texts {
			name := labelGroup(key, value)
			if other, taken := labels[name]; taken {
				t.Fatalf("%q and %q are both %s", other, [2]string{key, value}, name)
			}
			labels[name] = [2]string{key, value}
		}
	}
}

func TestTheUserIsGivenOnlyWhereItIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*schema.Cluster, *planner.NodeStatus)
		want   string
	}{
		"Ignition with keys": {func(*schema.Cluster, *planner.NodeStatus) {}, "core"},
		"no keys":            {func(c *schema.Cluster, _ *planner.NodeStatus) { c.Sets[0].Machine.SSHKeys = nil }, ""},
		"cloud-init":         {func(c *schema.Cluster, _ *planner.NodeStatus) { c.Sets[0].Machine.Boot = schema.BootCloudInit }, ""},
		"adopted":            {func(_ *schema.Cluster, n *planner.NodeStatus) { n.Adopted = "old-vm" }, ""},
		"its set is gone":    {func(_ *schema.Cluster, n *planner.NodeStatus) { n.Set = "old" }, ""},
		"OpenShift":          {func(c *schema.Cluster, _ *planner.NodeStatus) { c.Assets, c.Sets[0].Machine.SSHKeys = "assets", nil }, "core"},
	} {
		w := newWorld()
		c.change(w.Fleet.Cluster("shop"), &w.cluster("shop").Nodes[0])
		if got := hostsOf(w.live())[1].User; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
