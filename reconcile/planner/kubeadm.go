package planner

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/internal/clusterkeys"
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
		*state = providers.Kubeadm{}
	case p.hasKubernetesVMs() && !built:
		p.hold = hold(HoldImmutable, "its nodes were built without the kubeadm block, and planctl lacks their keys: %s", rebuild)
	default:
		if !p.view.Forecast {
			p.keysHold = p.planKubeadmKeys()
		}
		p.dropInitChanges()
		p.planSettings()
		p.planRenewals()
	}
}

// planKubeadmKeys finds the keys in force, and makes their successor if one is due. It returns why the cluster cannot go on.
func (p *nodePlan) planKubeadmKeys() *Hold {
	first := p.state.Keys.ID == ""
	current, found, why := p.findKeys(func(keys clusterkeys.Keys) bool { return keys.Assets == nil })
	if !found {
		if first && p.view.AgeKey == nil {
			p.createKeys(nil, nil, "sealed with age")
		}
		return why
	}
	complete := current != nil && current.Keys.PKI != nil
	if first && complete && !p.hasKubernetesVMs() {
		p.discardKeys()
		return nil
	}
	if current != nil {
		p.keys, p.state.Kubeadm.Initialized = &current.Keys, p.state.Kubeadm.Initialized || complete
	}
	switch collected := p.view.Guest.Collected; {
	case current == nil && p.hasKubernetesVMs(), !complete && (p.state.Formed || p.state.Kubeadm.Initialized):
		return p.lostKeysHold()
	case !complete && p.sealHold() != nil:
		return p.sealHold()
	case current == nil:
		p.createKeys(nil, nil, "sealed with age")
	case !complete && collected != nil:
		p.createKeys(collected, current, "the CAs that "+collected.First.Node+" has made, sealed with age")
	default:
		p.reseal(current)
	}
	return nil
}

func (p *nodePlan) hasKubernetesVMs() bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.vm != nil && (n.role.Joins() || n.role == schema.RoleBootstrap) })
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

// noteAPI stores where the endpoint is. With kubeadm, the nodes' address for it is in their configs and certificates.
func (p *nodePlan) noteAPI(sites []desired) {
	state := &p.state
	for _, want := range sites {
		switch api := want.API; {
		case !p.cluster.HasKeys() || p.cluster.Absent || want.site.Name != p.cluster.Site:
		case p.cluster.Kubeadm == nil && (api.Known() || p.cluster.LoadBalancer.Kind == schema.EndpointExternal):
			state.API = api
		case !api.Known():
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
