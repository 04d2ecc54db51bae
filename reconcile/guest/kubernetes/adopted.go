package kubernetes

import (
	"cmp"
	"context"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// An adopted VM keeps its name, so Kubernetes and etcd know it by another than its node's.

// machineAnnotations link a Node to its Machine, in OpenShift and in Cluster API.
var machineAnnotations = []string{"machine.openshift.io/machine", "cluster.x-k8s.io/machine"}

// hostName returns the name that a VM goes by in Kubernetes.
func hostName(vm providers.Object) string { return asHost(cmp.Or(vm.Mark.Adopted, vm.Name)) }

func asHost(vmName string) string { return hostOf(strings.ToLower(vmName)) }

// nodeCalled returns the node of the voter that has, or had, a host name.
func (s session) nodeCalled(host string) string {
	for vmName, node := range s.facts().Adopted {
		if asHost(vmName) == host {
			return node
		}
	}
	return host
}

// runsOnAdopted goes by the UUID with which a VM's ID begins. On libvirt that proves nothing of
// a VM that planctl made, whose successors have the same.
func runsOnAdopted(n *node, vm providers.Object) bool {
	uuid, _, _ := strings.Cut(vm.ID, "/")
	return vm.Mark.Adopted != "" && strings.EqualFold(n.Status.NodeInfo.SystemUUID, uuid)
}

// adoptedNodes finds an adopted VM's Node whatever its name, as planctl did not choose that.
func adoptedNodes(nodes []node, vm providers.Object) (found []*node) {
	for i := 0; vm.Mark.Adopted != "" && i < len(nodes); i++ {
		if runsOnAdopted(&nodes[i], vm) {
			found = append(found, &nodes[i])
		}
	}
	return found
}

// Machines returns, by the VM's ID, the Machine of each VM that has one in the cluster.
func (k *Clusters) Machines(ctx context.Context, cluster *schema.Cluster, vms []providers.VM) (map[string]string, error) {
	s, err := k.open(planner.View{Name: cluster.Name, Cluster: cluster})
	if err != nil {
		return nil, err
	}
	nodes, _, err := list[node](ctx, s.client, request{path: nodesPath})
	machines := map[string]string{}
	for _, n := range nodes {
		for _, vm := range vms {
			same := hostOf(n.Metadata.Name) == asHost(vm.Name) || strings.EqualFold(n.Status.NodeInfo.SystemUUID, vm.ID)
			for _, key := range machineAnnotations {
				if machine := n.Metadata.Annotations[key]; same && machine != "" {
					machines[vm.ID] = machine
				}
			}
		}
	}
	return machines, err
}
