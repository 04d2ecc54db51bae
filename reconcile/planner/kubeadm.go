package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A kubeadm cluster begins with its keys and its endpoint. Then one ctlplane runs init, and may be
// made again until planctl has collected the CAs from it: nobody can have used the cluster before.
// That ends the first creation. The other voters are added as to any running cluster.

const rebuild = "undo the change, or tear the cluster down and build it again"

// planKubeadm sees to what the nodes of such a cluster rest on.
func (p *nodePlan) planKubeadm() {
	state := &p.state.Kubeadm
	built := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.vm.Mark.Nonce != "" })
	switch {
	case p.cluster.Kubeadm == nil && (built || state.Initialized):
		p.hold = hold(HoldImmutable, "it was built with kubeadm, and the plan no longer has that block: %s", rebuild)
	case p.cluster.Kubeadm == nil:
		*state, p.state.Keys, p.state.API = providers.Kubeadm{}, providers.KeysReference{}, providers.API{}
		p.dropKeys("the plan has no kubeadm block")
	case p.hasKubernetesVMs() && !built:
		p.hold = hold(HoldImmutable, "its nodes were built without the kubeadm block, and planctl lacks their keys: %s", rebuild)
	default:
		if !p.view.Forecast {
			p.keysHold = p.planKeys()
		}
		p.dropInitChanges()
		p.planSettings()
		p.planRenewals()
	}
}

func (p *nodePlan) hasKubernetesVMs() bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.vm != nil && n.role.Joins() })
}

// initializes reports whether this is a kubeadm cluster whose CAs planctl does not have yet.
func (p *nodePlan) initializes() bool {
	return p.cluster.Kubeadm != nil && !p.state.Kubeadm.Initialized
}

// dropInitChanges forgets the differences in what only kubeadm init reads, once that has run.
func (p *nodePlan) dropInitChanges() {
	for _, n := range p.nodes {
		n.changes = slices.DeleteFunc(n.changes, func(c providers.Change) bool { return c.Field == schema.InitInput && !p.initializes() })
	}
}

// noteAPI stores where the endpoint is. The nodes' address for it is in their configs and certificates.
func (p *nodePlan) noteAPI(sites []desired) {
	state := &p.state
	for _, want := range sites {
		switch api := want.API; {
		case p.cluster.Kubeadm == nil || p.cluster.Absent || want.site.Name != p.cluster.Site || !api.Known():
		case state.API.Known() && api.Internal != state.API.Internal && p.hasKubernetesVMs():
			p.hold = hold(HoldImmutable, "the nodes know the API at %s, and the endpoint would be at %s: %s", state.API.Internal, api.Internal, rebuild)
		default:
			state.API = api
			if backup := p.view.Guest.Backup; backup != nil && backup.API.Known() && backup.API.Public != api.Public {
				p.notes = append(p.notes, fmt.Sprintf("the API was at %s and is now at %s, so its clients need a new kubeconfig", backup.API.Public, api.Public))
			}
		}
	}
}
