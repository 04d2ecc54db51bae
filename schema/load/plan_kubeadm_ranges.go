package load

import (
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// A rangeField is podCIDR or serviceCIDR, with its default for each IP version.
type rangeField struct {
	name       string
	ipv4, ipv6 netip.Prefix
}

var (
	podRange     = rangeField{"podCIDR", netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00:10:244::/56")}
	serviceRange = rangeField{"serviceCIDR", netip.MustParsePrefix("10.96.0.0/12"), netip.MustParsePrefix("fd00:10:96::/112")}
)

// kubeadm's limits. The name server has the tenth address of the services.
const (
	fewestServiceBits = 4
	mostServiceBits   = 20
	// mostNodeBits limits how many nodes' ranges that of the pods may hold.
	mostNodeBits = 16
)

// decodeRanges gives a field that is left out the IP versions of the other, or else that of the nodes.
func decodeRanges(p *clusterPlan, kubeadm *fields.Field) {
	k := p.cluster.Kubeadm
	k.PodCIDRs, k.ServiceCIDRs = podRange.stated(kubeadm), serviceRange.stated(kubeadm)
	like := k.PodCIDRs
	if len(like) == 0 {
		like = k.ServiceCIDRs
	}
	if len(like) == 0 {
		like = []netip.Prefix{podRange.ipv4}
		if subnets := p.nodeSubnets(); len(subnets) > 0 && !slices.ContainsFunc(subnets, isIPv4) {
			like = subnets[:1]
		}
	}
	if !kubeadm.Get(podRange.name).Stated() {
		k.PodCIDRs = podRange.defaults(like)
	}
	if !kubeadm.Get(serviceRange.name).Stated() {
		k.ServiceCIDRs = serviceRange.defaults(like)
	}
}

func isIPv4(subnet netip.Prefix) bool { return subnet.Addr().Is4() }

func sameIPVersion(a, b netip.Prefix) bool { return isIPv4(a) == isIPv4(b) }

// stated returns nothing for a field that it reports.
func (r rangeField) stated(kubeadm *fields.Field) (ranges []netip.Prefix) {
	field := kubeadm.Get(r.name)
	items := field.Items()
	if field.IsText() {
		items = []*fields.Field{field}
	}
	for _, item := range items {
		prefix, err := netip.ParsePrefix(item.Text())
		switch {
		case err != nil || prefix.Addr().Is4In6() || isSpecial(prefix.Addr()):
			item.Errorf("is %s; write a subnet such as %q, or for dual stack a list of two", item.Shown(), r.ipv4)
		case prefix != prefix.Masked():
			item.Errorf("is an address inside a subnet; write %q", prefix.Masked())
		case slices.ContainsFunc(ranges, func(other netip.Prefix) bool { return sameIPVersion(other, prefix) }):
			item.Errorf("is a second range of one IP version; keep one")
		default:
			ranges = append(ranges, prefix)
			continue
		}
		return nil
	}
	if field.Stated() && len(ranges) == 0 {
		field.Errorf("is empty; write a subnet such as %q, or remove the field", r.ipv4)
	}
	return ranges
}

func (r rangeField) defaults(like []netip.Prefix) (ranges []netip.Prefix) {
	for _, other := range like {
		if isIPv4(other) {
			ranges = append(ranges, r.ipv4)
		} else {
			ranges = append(ranges, r.ipv6)
		}
	}
	return ranges
}

// nodeSubnets returns those of the machine network that the plan gives as CIDRs.
func (p *clusterPlan) nodeSubnets() (subnets []netip.Prefix) {
	network := p.cluster.Network
	for _, text := range append([]string{network.CIDR, network.CIDR6}, network.Subnets...) {
		if subnet, err := netip.ParsePrefix(text); err == nil {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

// checkRanges finds what kubeadm would refuse on the first node, and what it would not notice.
// None of the ranges can move later.
func checkRanges(p *clusterPlan) {
	k, kubeadm := p.cluster.Kubeadm, p.field.Get("kubeadm")
	pods, services := kubeadm.Get(podRange.name), kubeadm.Get(serviceRange.name)
	if len(k.PodCIDRs) == 0 || len(k.ServiceCIDRs) == 0 {
		return
	}
	if !slices.EqualFunc(k.PodCIDRs, k.ServiceCIDRs, sameIPVersion) {
		services.Errorf("differs from podCIDR in its IP versions or their order; give both the same")
		return
	}
	stated := services
	if !services.Stated() {
		stated = pods
	}
	checkIPVersions(p, stated, k.PodCIDRs)
	for i, pod := range k.PodCIDRs {
		service := k.ServiceCIDRs[i]
		if pod.Overlaps(service) {
			stated.Errorf("makes the pods' range %s overlap the services' %s; move one of the two", pod, service)
		}
		checkRangeIsFree(p, pods, pod)
		checkRangeIsFree(p, services, service)
		checkPodRangeSize(p, pods, pod)
		if bits := service.Addr().BitLen(); service.Bits() < bits-mostServiceBits || service.Bits() > bits-fewestServiceBits {
			services.Errorf("has %s, and kubeadm takes from a /%d to a /%d; change its size", service, bits-mostServiceBits, bits-fewestServiceBits)
		}
	}
}

// checkIPVersions holds the ranges to a network of the cluster's own. The API server refuses
// services whose first range is not of its own address's version.
func checkIPVersions(p *clusterPlan, field *fields.Field, ranges []netip.Prefix) {
	subnets := p.nodeSubnets()
	switch {
	case p.cluster.Network.Existing != "" || len(subnets) == 0:
	case !sameIPVersion(ranges[0], subnets[0]):
		field.Errorf("begins with another IP version than network.cidr; put a range of that version first")
	case len(ranges) > len(subnets):
		field.Errorf("is for dual stack, and the network has one IP version; add network.cidr6, or keep one range")
	}
}

func checkRangeIsFree(p *clusterPlan, field *fields.Field, own netip.Prefix) {
	overlaps := func(what string, other any) {
		if field.Stated() {
			field.Errorf("overlaps %s %s; choose another range", what, other)
		} else {
			field.Errorf("is %s by default, which overlaps %s %s; state another range", own, what, other)
		}
	}
	if subnets := p.nodeSubnets(); slices.ContainsFunc(subnets, own.Overlaps) {
		overlaps("the machine network", subnets[slices.IndexFunc(subnets, own.Overlaps)])
		return
	}
	api := p.cluster.LoadBalancer.API
	if addresses := []netip.Addr{api.Address, api.Supplied}; slices.ContainsFunc(addresses, own.Contains) {
		overlaps("the endpoint's address", addresses[slices.IndexFunc(addresses, own.Contains)])
		return
	}
	for _, set := range p.sets {
		for _, pin := range set.field.Get("pins").Items() {
			if own.Contains(set.set.Pins[pin.Name].Address) {
				overlaps("the address of", pin.Name)
				return
			}
		}
	}
}

// checkPodRangeSize counts on the size that Kubernetes gives each node's share, unless the config may change that.
func checkPodRangeSize(p *clusterPlan, field *fields.Field, pods netip.Prefix) {
	if p.documents.SizesNodeRanges() || p.cluster.Kubeadm.Config != nil && !p.cluster.Kubeadm.Config.Available() {
		return
	}
	share := 64
	if isIPv4(pods) {
		share = 24
	}
	nodes := p.cluster.Replicas(schema.RoleCtlplane) + p.cluster.Replicas(schema.RoleArbiter) + p.cluster.Replicas(schema.RoleWorker)
	switch bits := share - pods.Bits(); {
	case bits < 0 || bits > mostNodeBits:
		field.Errorf("has %s, of which each node gets a /%d; write from a /%d to a /%[2]d", pods, share, share-mostNodeBits)
	case 1<<bits <= nodes:
		field.Warnf("has room for %d nodes with a /%d each, and the cluster has %d while it replaces one; use a larger range", 1<<bits, share, nodes+1)
	}
}
