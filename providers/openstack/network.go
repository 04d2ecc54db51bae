package openstack

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

const (
	kindNetwork providers.Kind = "network"

	// fieldNetwork says which network a cluster is on: ownNetwork, or the ID of an existing one.
	fieldNetwork = "network"
	ownNetwork   = "(its own)"
)

func networkKey(cluster string) providers.Key { return providers.Key{Kind: kindNetwork, Name: cluster} }

type networkKind struct{ always }

type network struct {
	neutronItem
	Subnets []string `json:"subnets"`
}

type networkSpec struct{}

// networks has all that the project can see, shared and external ones too.
type networks struct{ byID table[network] }

func (*networkSpec) Kind() providers.Kind          { return kindNetwork }
func (networkKind) name() providers.Kind           { return kindNetwork }
func (networkKind) url(o providers.Object) api.URL { return api.Neutron.At("networks", o.ID) }

func (networkKind) list(ctx context.Context, s *survey) (listing, error) {
	byID, err := listTable[network](ctx, s.client, api.Neutron.At("networks"), "networks")
	return networks{byID}, err
}

func (l networks) confirm(ctx context.Context, s *survey) error {
	var ids []string
	for _, subnet := range listingOf[subnets](s.inventory).byID {
		if _, ours := s.marked(subnet.markIn(s.inventory)); ours {
			ids = append(ids, subnet.NetworkID)
		}
	}
	return l.byID.fetchMissing(ctx, s.client, ids, networkKind{}, "network")
}

func (l networks) objects(inv *inventory) (all []observed) {
	for _, n := range l.byID {
		if o, ours := n.claim(inv, kindNetwork); ours {
			o.Fields = []providers.Field{{Name: fieldNetwork, Value: ownNetwork}}
			all = append(all, o)
		}
	}
	return all
}

// named returns the network that a plan names, or a sentence for a Fault.
func (l networks) named(name string) (network, string) {
	n, fault := choose("network", name, slices.Collect(maps.Values(l.byID)))
	if fault == "" && len(n.Subnets) == 0 {
		fault = fmt.Sprintf("network %q has no subnet, so nodes would get no address: add one", name)
	}
	return n, fault
}

// expand keeps a network that the plan has given up, so that the switch is held, not carried out.
func (networks) expand(x *expansion) {
	key := networkKey(x.Cluster.Name)
	field := providers.Field{Name: fieldNetwork, Value: ownNetwork, Effect: providers.Immutable}
	if existing := x.Cluster.Network.Existing; existing != "" {
		if _, built := x.existing[key]; !built {
			return
		}
		field.Value = existing
	}
	x.add(providers.Resource{
		Key: key, Mark: x.Mark(), Fields: []providers.Field{field}, Cost: one(quotaNetworks),
		Blocked: x.movedNetwork(ownNetwork), Spec: &networkSpec{},
	})
}

// movedNetwork says why nothing can be made on the wanted network while the nodes are on another.
func (x *expansion) movedNetwork(wanted string) string {
	for _, o := range x.Objects {
		isNodePort := o.Key == portKey(o.Mark.Node)
		if actual, told := o.Field(fieldNetwork); told && actual != wanted && (isNodePort || o.Kind == kindNetwork) {
			return "the cluster is on another network than its plan names: restore the plan's network, or tear the cluster down first"
		}
	}
	return ""
}

// obstacles names the ports of others on the cluster's own network.
func (networks) obstacles(x *expansion) (found []string) {
	own, built := x.existing[networkKey(x.Cluster.Name)]
	if !built {
		return nil
	}
	ours := map[string]bool{}
	for _, o := range x.Objects {
		ours[o.ID] = true
	}
	for _, p := range listingOf[ports](x.inventory).byID {
		// Neutron deletes these two with the network.
		automatic := p.DeviceOwner == "network:dhcp" || p.DeviceOwner == "network:distributed"
		if p.NetworkID == own.ID && !ours[p.ID] && !ours[p.DeviceID] && !automatic {
			found = append(found, fmt.Sprintf("port %s (%q) is on network %s and is not the cluster's", p.ID, p.Name, own.Name))
		}
	}
	slices.Sort(found)
	return found
}

func (networkKind) create(ctx context.Context, c *api.Client, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	n, err := api.Create[network](ctx, c, api.Neutron.At("networks"), "network", labelOf(r))
	return n.created(), err
}
