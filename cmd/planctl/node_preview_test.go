package main

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// kubeadm's lone voter can be replaced, so a refusal has to name what stands in the way now.
func TestARefusedReplacementOfKubeadmsLoneVoterNamesItsHold(t *testing.T) {
	vm := providers.Object{Key: providers.Key{Kind: providers.KindNode, Name: "edge-ctlplane-0"}}
	hold := &planner.Hold{Code: planner.HoldQuorum, Message: "etcd's members are unknown: no route"}
	cluster := reconcile.ClusterReport{Spec: &schema.Cluster{Kubeadm: new(schema.Kubeadm)}}
	cluster.Actions = []planner.Action{{Verb: planner.Replace, Key: vm.Key, Hold: hold}}
	cluster.Sighting.Record = new(providers.StoredRecord)
	cluster.Sighting.Record.Voters = []string{vm.Name}
	var preview requestPreview
	preview.after.Report.Clusters = []reconcile.ClusterReport{cluster}

	if err := preview.impossible([]providers.Object{vm}); err == nil || !strings.HasSuffix(err.Error(), hold.Message) {
		t.Errorf("the refusal is %v", err)
	}
}
