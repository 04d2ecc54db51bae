package openstack

import (
	"context"
	"net/netip"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

const (
	kindSubnet providers.Kind = "subnet"

	fieldCIDR = "cidr"
)

func subnetKey(cluster string) providers.Key { return providers.Key{Kind: kindSubnet, Name: cluster} }

type subnetKind struct{ always }

type subnet struct {
	neutronItem
	NetworkID string       `json:"network_id"`
	CIDR      netip.Prefix `json:"cidr"`
}

type subnetSpec struct {
	Network ref
	CIDR    netip.Prefix
}

type subnets struct{ byID table[subnet] }

func (*subnetSpec) Kind() providers.Kind          { return kindSubnet }
func (subnetKind) name() providers.Kind           { return kindSubnet }
func (subnetKind) url(o providers.Object) api.URL { return api.Neutron.At("subnets", o.ID) }

func (subnetKind) list(ctx context.Context, s *survey) (listing, error) {
	byID, err := listTable[subnet](ctx, s.client, api.Neutron.At("subnets"), "subnets")
	return subnets{byID}, err
}

func (l subnets) confirm(ctx context.Context, s *survey) error {
	var ids []string
	for _, n := range listingOf[networks](s.inventory).byID {
		if _, ours := s.marked(n.markIn(s.inventory)); ours {
			ids = append(ids, n.Subnets...)
		}
	}
	for _, p := range listingOf[ports](s.inventory).primaries(s.inventory) {
		for _, ip := range p.FixedIPs {
			ids = append(ids, ip.SubnetID)
		}
	}
	return l.byID.fetchMissing(ctx, s.client, ids, subnetKind{}, "subnet")
}

func (l subnets) objects(inv *inventory) (all []observed) {
	for _, s := range l.byID {
		if o, ours := s.claim(inv, kindSubnet); ours {
			o.Fields = []providers.Field{{Name: fieldCIDR, Value: s.CIDR.String()}}
			o.uses = []string{s.NetworkID}
			all = append(all, o)
		}
	}
	return all
}

func (subnets) expand(x *expansion) {
	key, plan := subnetKey(x.Cluster.Name), x.Cluster.Network
	if _, built := x.existing[key]; plan.Existing != "" && !built {
		return
	}
	spec := &subnetSpec{}
	r := x.add(providers.Resource{Key: key, Mark: x.Mark(), Summary: plan.CIDR, Cost: one(quotaSubnets), Spec: spec})
	if plan.Existing != "" {
		return // kept with its network, which tells of the switch
	}
	spec.Network = need(r, networkKey(x.Cluster.Name))
	cidr, err := netip.ParsePrefix(plan.CIDR)
	if err != nil {
		r.Fault = "the network's cidr is not like 10.0.0.0/24"
		return
	}
	spec.CIDR = cidr.Masked()
	r.Fields = []providers.Field{{Name: fieldCIDR, Value: spec.CIDR.String(), Effect: providers.Immutable}}
}

func (subnetKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*subnetSpec)
	body := struct {
		neutronLabel
		NetworkID string       `json:"network_id"`
		CIDR      netip.Prefix `json:"cidr"`
		IPVersion int          `json:"ip_version"`
	}{labelOf(r), spec.Network.in(needs), spec.CIDR, 4}
	if spec.CIDR.Addr().Is6() {
		body.IPVersion = 6
	}
	s, err := api.Create[subnet](ctx, c, api.Neutron.At("subnets"), "subnet", body)
	return s.created(), err
}
