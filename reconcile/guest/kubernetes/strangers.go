package kubernetes

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// leadsElsewhere reports whether the API is another cluster's: it has Nodes, and none that is
// or may be ours, although our voters have been Ready in Kubernetes. There every VM would
// look unready, and as if it had nothing to drain.
func (s *survey) leadsElsewhere() bool {
	joined := s.facts().Formed && slices.ContainsFunc(s.cluster.Sets, func(set *schema.NodeSet) bool {
		return set.Voter && set.Ready.Check == schema.CheckKubernetes
	})
	return joined && len(s.nodes) > 0 && len(s.nodeOf) == 0 && !slices.ContainsFunc(s.nodes, func(n node) bool {
		if owner := n.Metadata.Annotations[markOwner]; owner != "" {
			return owner == s.owner()
		}
		return slices.ContainsFunc(s.vms, n.isNamedAfter)
	})
}

func (n *node) isNamedAfter(vm providers.Object) bool { return hostOf(n.Metadata.Name) == hostName(vm) }

// namesake returns a Ready Node with the name of a VM that has no Node of its own, or nil.
// A kubelet is at work behind it, and that may be the VM's after all.
func (s *survey) namesake(vm providers.Object) *node {
	if s.nodeOf[vm.ID] != nil || !joins(vm.Mark.Role) || vm.Phase != providers.Ready {
		return nil
	}
	for i := range s.nodes {
		if n := &s.nodes[i]; n.isNamedAfter(vm) && n.ready() {
			return n
		}
	}
	return nil
}
