package openstack

import (
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A firewall works out which rules the nodes of a cluster get. The ports are OpenShift's.
type firewall struct {
	cluster *schema.Cluster
	// inside is the machine network, and what the plan trusts as much.
	inside []netip.Prefix
}

// An opening is a range of ports, or a whole protocol.
type opening struct {
	protocol    string
	first, last int
}

const (
	sshPort        = 22
	routerStatPort = 1936
)

var (
	vrrp = opening{protocol: "vrrp"}
	// betweenNodes are for the kubelet, IPsec, VXLAN, Geneve, host services and node ports.
	betweenNodes = []opening{
		{"tcp", 10250, 10250}, {"udp", 500, 500}, {"udp", 4500, 4500}, {protocol: "esp"}, {"udp", 4789, 4789}, {"udp", 6081, 6081},
		{"tcp", 9000, 9999}, {"udp", 9000, 9999}, {"tcp", 30000, 32767}, {"udp", 30000, 32767}, vrrp,
	}
	// toCtlplanes are for OVN's databases, the controller manager, the scheduler and DNS.
	toCtlplanes = []opening{{"tcp", 6641, 6642}, {"tcp", 10257, 10257}, {"tcp", 10259, 10259}, {"tcp", 53, 53}, {"udp", 53, 53}}
	toEtcd      = opening{"tcp", 2379, 2380}
)

// A groupPlan is a security group that a set joins, by what follows the cluster in its name.
type groupPlan struct {
	suffix string
	rules  []rule
}

// groupsOf returns the groups that planctl makes for a set. What all nodes have in common
// is in one group, as a project's usual quota is 100 rules.
func (f firewall) groupsOf(set *schema.NodeSet) (groups []groupPlan) {
	role := set.Role
	if role == schema.RoleBootstrap {
		role = schema.RoleCtlplane
	}
	switch {
	case !f.cluster.Firewall:
	case role == schema.RoleLB:
		groups = []groupPlan{{string(role), slices.Concat(f.upkeep(), f.internal(vrrp), f.services(role))}}
	default:
		groups = []groupPlan{{"nodes", append(f.upkeep(), f.internal(betweenNodes...)...)}, {string(role), f.ofRole(role)}}
	}
	if len(set.Rules) > 0 {
		groups = append(groups, groupPlan{set.Name + "-rules", f.stated(set.Rules)})
	}
	return groups
}

// upkeep is ICMP and SSH.
func (f firewall) upkeep() []rule {
	return append(f.open("icmp", 0, []netip.Prefix{anyIPv4, anyIPv6}), f.open("tcp", sshPort, f.cluster.Access.SSH)...)
}

func (f firewall) ofRole(role schema.Role) []rule {
	rules := f.services(role)
	if role == schema.RoleCtlplane {
		rules = slices.Concat(rules, f.open("udp", f.cluster.Ports.API, f.cluster.Access.API), f.internal(toCtlplanes...))
	}
	if f.cluster.InPool(schema.PoolIngress, &schema.NodeSet{Role: role}) {
		rules = append(rules, f.open("tcp", routerStatPort, nil)...)
	}
	apart := slices.ContainsFunc(f.cluster.Sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleEtcd })
	if role == schema.RoleEtcd || !apart && (role == schema.RoleCtlplane || role == schema.RoleArbiter) {
		rules = append(rules, f.internal(f.etcdPorts()...)...)
	}
	return rules
}

func (f firewall) etcdPorts() []opening {
	etcd := f.cluster.Etcd
	if etcd == nil || etcd.ClientPort == toEtcd.first && etcd.PeerPort == toEtcd.last {
		return []opening{toEtcd}
	}
	return []opening{{"tcp", etcd.ClientPort, etcd.ClientPort}, {"tcp", etcd.PeerPort, etcd.PeerPort}}
}

// services opens the API, ingress and the like on the role that serves each, and all of them on the front.
func (f firewall) services(role schema.Role) (rules []rule) {
	for _, service := range f.cluster.Services() {
		if f.isFront(role) || f.cluster.InPool(service.Pool, &schema.NodeSet{Role: role}) {
			rules = append(rules, f.open("tcp", service.Port, service.From)...)
		}
	}
	return rules
}

// isFront reports whether a role's node is where all clients arrive: an lb node, or a lone
// ctlplane that stands in for one or to which *.apps points.
func (f firewall) isFront(role schema.Role) bool {
	set := f.cluster.FrontSet()
	announced := f.cluster.LoadBalancer.Kind != "" || f.cluster.DNS.Domain != ""
	return role == schema.RoleLB || announced && set != nil && set.Role == role
}

// open admits the inside, and those outsiders that have an IP version of the inside's.
func (f firewall) open(protocol string, port int, outsiders []netip.Prefix) []rule {
	sources := slices.Clone(f.inside)
	for _, source := range outsiders {
		if slices.ContainsFunc(f.inside, func(own netip.Prefix) bool { return own.Addr().Is4() == source.Addr().Is4() }) {
			sources = append(sources, source)
		}
	}
	return admit(protocol, port, port, sources)
}

func (f firewall) internal(openings ...opening) (rules []rule) {
	rules = slices.Grow(rules, len(openings)*len(f.inside))
	for _, o := range openings {
		rules = append(rules, admit(o.protocol, o.first, o.last, f.inside)...)
	}
	return rules
}

func (f firewall) stated(planned []schema.Rule) (rules []rule) {
	for _, r := range planned {
		sources := r.From
		if sources == nil {
			sources = f.inside
		}
		rules = append(rules, admit(r.Protocol, r.FirstPort, r.LastPort, sources)...)
	}
	return rules
}
