package kubernetes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/schema"
)

// isAnotherCluster reports whether the API is another cluster's: it has Nodes, and none that is
// or may be ours, although our voters have been Ready in Kubernetes. There every VM would
// look unready, and as if it had nothing to drain.
func (s *inspection) isAnotherCluster() bool {
	joined := s.view.State().Formed && slices.ContainsFunc(s.cluster.Sets, func(set *schema.NodeSet) bool {
		return set.Voter && set.Ready.Check == schema.CheckKubernetes
	})
	// Without a kubeconfig, the cluster's own CA has proven whose the API is.
	return joined && s.cluster.Kubeconfig != nil && len(s.nodes) > 0 && len(s.nodeOf) == 0 && !slices.ContainsFunc(s.nodes, func(n corev1.Node) bool {
		if owner := n.Annotations[markOwner]; owner != "" {
			return owner == s.owner()
		}
		return slices.ContainsFunc(s.vms, func(vm providers.Object) bool { return isNamedAfter(&n, vm) })
	})
}

func isNamedAfter(n *corev1.Node, vm providers.Object) bool {
	return guest.ShortName(n.Name) == guest.HostName(vm)
}

// unprovenNode returns a Ready Node with the name of a VM that has no Node of its own, or nil.
// A kubelet is at work behind it, and that may be the VM's after all.
func (s *inspection) unprovenNode(vm providers.Object) *corev1.Node {
	if s.nodeOf[vm.ID] != nil || !vm.Mark.Role.Joins() || vm.Phase != providers.Ready {
		return nil
	}
	for i := range s.nodes {
		if n := &s.nodes[i]; isNamedAfter(n, vm) && guest.IsNodeReady(n) {
			return n
		}
	}
	return nil
}
