package openstack

import (
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A firewall works out which rules the nodes of a cluster get.
type firewall struct {
	cluster *schema.Cluster
	// inside is the machine network, and what the plan trusts as much.
	inside []netip.Prefix
	// insiders is set on a network that other projects share, where they take the place of inside for what is internal.
	insiders *insiders
	// amongNodes, where the distribution has them, cover all that is internal.
	amongNodes []rule
}

const (
	sshPort = 22
	// nodesGroup ends the name of the group that all nodes but those of the role lb are in.
	nodesGroup = "nodes"
)

var (
	vrrp   = schema.PortRange{Protocol: "vrrp"}
	toEtcd = tcpPorts(2379, 2380)
)

func tcpPorts(first, last int) schema.PortRange {
	return schema.PortRange{Protocol: "tcp", First: first, Last: last}
}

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
		groups = []groupPlan{{string(role), slices.Concat(f.management(), f.internal(vrrp), f.services(set))}}
	default:
		groups = []groupPlan{{nodesGroup, append(f.management(), f.betweenNodes()...)}}
		// A worker's group holds nothing but ingress.
		if role != schema.RoleWorker || set.Ingress != schema.Excluded {
			groups = append(groups, f.roleGroup(role, set))
		}
	}
	if f.cluster.Distribution().OpenAmongNodes {
		// An arbiter's group would be empty.
		groups = slices.DeleteFunc(groups, func(g groupPlan) bool { return len(g.rules) == 0 })
	}
	if len(set.Rules) > 0 {
		groups = append(groups, groupPlan{set.Name + "-rules", f.stated(set.Rules)})
	}
	return groups
}

// roleGroup returns the group that the sets of a role share. Where some of them serve ingress, the others have one apart.
func (f firewall) roleGroup(role schema.Role, set *schema.NodeSet) groupPlan {
	served := slices.ContainsFunc(f.cluster.Sets, func(s *schema.NodeSet) bool { return s.Role == role && f.cluster.InPool(schema.PoolIngress, s) })
	switch {
	case !served:
		return groupPlan{string(role), f.ofRole(&schema.NodeSet{Role: role, Ingress: schema.Excluded})}
	case set.Ingress == schema.Excluded:
		return groupPlan{string(role) + "-no-ingress", f.ofRole(set)}
	}
	return groupPlan{string(role), f.ofRole(&schema.NodeSet{Role: role})}
}

// betweenNodes leaves out the group lb, which admits this one: each is made after those that it admits.
func (f firewall) betweenNodes() []rule {
	lb := securityGroupKey(f.cluster.Name, string(schema.RoleLB)).Name
	d := f.cluster.Distribution()
	rules := slices.DeleteFunc(f.internal(d.BetweenNodes...), func(r rule) bool { return r.Group == lb })
	return slices.Concat(f.amongNodes, rules, admitRanges(d.NodePorts, f.inside))
}

// management is ICMP and SSH.
func (f firewall) management() []rule {
	return append(f.open("icmp", 0, []netip.Prefix{anyIPv4, anyIPv6}), f.open("tcp", sshPort, f.cluster.Access.SSH)...)
}

func (f firewall) ofRole(set *schema.NodeSet) []rule {
	role, rules := set.Role, f.services(set)
	if role == schema.RoleCtlplane && !f.cluster.Distribution().OpenAmongNodes {
		rules = slices.Concat(rules, f.open("udp", f.cluster.Ports.API, f.cluster.Access.API), f.internal(f.cluster.Distribution().ToCtlplanes...))
	}
	if f.cluster.InPool(schema.PoolIngress, set) {
		rules = append(rules, f.toIngress()...)
	}
	apart := slices.ContainsFunc(f.cluster.Sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleEtcd })
	if role == schema.RoleEtcd || !apart && (role == schema.RoleCtlplane || role == schema.RoleArbiter) {
		rules = append(rules, f.internal(etcdPorts(f.cluster)...)...)
	}
	return rules
}

func (f firewall) toIngress() []rule {
	ranges := f.cluster.Distribution().ToIngress
	rules := f.internal(ranges...)
	if f.insiders != nil {
		rules = append(rules, admitRanges(ranges, f.insiders.ingressBalancer)...)
	}
	return rules
}

func etcdPorts(c *schema.Cluster) []schema.PortRange {
	etcd := c.Etcd
	if etcd == nil || etcd.ClientPort == toEtcd.First && etcd.PeerPort == toEtcd.Last {
		return []schema.PortRange{toEtcd}
	}
	return []schema.PortRange{tcpPorts(etcd.ClientPort, etcd.ClientPort), tcpPorts(etcd.PeerPort, etcd.PeerPort)}
}

// services opens the API, ingress and the like on the role that serves each, and all of them on the endpoint.
func (f firewall) services(set *schema.NodeSet) (rules []rule) {
	for _, service := range f.cluster.Services() {
		if f.isEndpoint(set.Role) || f.cluster.InPool(service.Pool, set) {
			rules = append(rules, f.serve(service)...)
		}
	}
	return rules
}

// isEndpoint reports whether a role's node is where all clients arrive: an lb node, or a lone
// ctlplane that stands in for one or to which *.apps points.
func (f firewall) isEndpoint(role schema.Role) bool {
	set := f.cluster.EndpointSet()
	announced := f.cluster.LoadBalancer.Kind != "" || f.cluster.DNS.Domain != ""
	return role == schema.RoleLB || announced && set != nil && set.Role == role
}

func (f firewall) serve(service schema.Service) []rule {
	if service.Internal {
		return f.internal(tcpPorts(service.Port, service.Port))
	}
	return f.open("tcp", service.Port, service.From)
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

func (f firewall) internal(ranges ...schema.PortRange) (rules []rule) {
	if f.cluster.Distribution().OpenAmongNodes {
		return nil
	}
	if f.insiders == nil {
		return admitRanges(ranges, f.inside)
	}
	for _, r := range ranges {
		rules = append(rules, f.insiders.admit(r, f.inside)...)
	}
	return rules
}

func admitRanges(ranges []schema.PortRange, sources []netip.Prefix) []rule {
	rules := make([]rule, 0, len(ranges)*len(sources))
	for _, r := range ranges {
		rules = append(rules, admit(r.Protocol, r.First, r.Last, sources)...)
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
