package planner_test

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// test/safety has the restore itself. Its cloud has neither pins nor a second host.
func TestWhatARestoreLeavesOnPinnedHosts(t *testing.T) {
	const backup, rebuilt = "edge-20300101-000000", "edge-ctlplane-3"
	w := newWorld(t)
	w.setFile("fleet.cue", `fleet: name: "acme"
site: east: libvirt: uri: "qemu+ssh://east.invalid/system"
site: west: libvirt: uri: "qemu+ssh://west.invalid/system"
cluster: edge: {
	site: "east", kubeadm: {}, backup: to: "/backups", restore: "`+backup+`"
	machine: {image: "/one.qcow2", cpus: 2, memoryMiB: 4096, kubernetesVersion: "1.34.3"}
	network: existing: "br0"
	loadBalancer: {kind: "external", apiAddress: "192.0.2.1"}
	nodes: {worker: replicas: 0, ctlplane: {replicas: 3, pins: "edge-ctlplane-2": site: "west"}}
}`)
	fleet := w.load()
	cluster := fleet.Cluster("edge")
	mark := providers.Mark{Set: "ctlplane", Node: rebuilt, Role: schema.RoleCtlplane, Nonce: "n", Inputs: cluster.Set("ctlplane").Machine.Inputs}
	record := new(providers.StoredRecord)
	record.State = providers.State{Voters: []string{rebuilt}, Formed: true, Kubeadm: providers.Kubeadm{
		Initialized: true, Settings: planner.KubeadmSettings(cluster.Kubeadm),
		Restore: &providers.Restore{
			Backup: backup, Settings: planner.KubeadmSettings(cluster.Kubeadm), Checked: true, Node: rebuilt, Tried: []string{rebuilt},
			Before: providers.BeforeRestore{Voters: []string{"edge-ctlplane-2"}},
		},
	}}
	cluster.Force = []string{"edge-ctlplane-2"}
	view := planner.View{
		Fleet: fleet, Name: "edge", Cluster: cluster, Now: w.now, Forecast: true,
		Sites: []planner.SiteView{{Name: "west", Down: true}, {Name: "east", Record: record, Expander: &w.site, Objects: []providers.Object{
			{Key: providers.Key{Kind: providers.KindNode, Name: rebuilt}, ID: "vm", Phase: providers.Ready, Mark: mark},
		}}},
		Guest: planner.GuestState{
			Health: map[string]planner.Health{"vm": {Ready: true}}, Joins: map[string]planner.Join{"vm": {Registered: true}},
			Etcd: &planner.Etcd{Members: []planner.Member{{Node: rebuilt, Healthy: true}}, NodesJoin: true},
		},
	}
	pass := func() string {
		plans := planner.Guard([]*planner.Proposal{planner.Propose(view)}, planner.FleetView{Fleet: fleet})
		if next := plans[0].Actions[0].State; next != nil {
			record.State = *next
		}
		return strings.Join(describe(plans), "\n")
	}

	if diff := pass(); record.Kubeadm.Restore != nil || record.Kubeadm.Restored != backup {
		t.Fatalf("an old voter on a dead host keeps the restore open:\n%s", diff)
	}
	diff := pass()
	for _, want := range []string{"create node edge-ctlplane-0", "report node edge-ctlplane-2: site west does not answer", "replace node " + rebuilt + ": pin"} {
		if !strings.Contains(diff, want) {
			t.Errorf("the diff lacks %q:\n%s", want, diff)
		}
	}
	view.Sites[1].Objects, view.Guest = nil, planner.GuestState{}
	if diff := pass(); strings.Contains(diff, "handover") {
		t.Errorf("the backup is restored a second time:\n%s", diff)
	}
}
