package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
)

const kindNetwork providers.Kind = "network"

func networkKey(cluster string) providers.Key { return providers.Key{Kind: kindNetwork, Name: cluster} }

func networkName(owner providers.Mark) string {
	return owner.Cluster + "-" + shortHash(owner.Fleet, owner.Cluster)[:6]
}

// A network is one of the host's, as it is defined.
type network struct {
	libvirtxml.Network
	handle virt.Network
	mark   *mark
	// live is nil unless it runs.
	live      *libvirtxml.Network
	autostart bool
	leases    []virt.NetworkDhcpLease
}

func listNetworks(l *virt.Libvirt) (networks []*network, err error) {
	handles, _, err := l.ConnectListAllNetworks(1, 0)
	for _, handle := range handles {
		if n, err := readNetwork(l, handle); err == nil {
			networks = append(networks, n)
		} else if !rpc.Absent(err) {
			return nil, err
		}
	}
	return networks, err
}

func readNetwork(l *virt.Libvirt, handle virt.Network) (*network, error) {
	n := &network{handle: handle}
	document, err := l.NetworkGetXMLDesc(handle, uint32(virt.NetworkXMLInactive))
	if err := parse(&n.Network)(document, err); err != nil {
		return nil, err
	}
	n.mark, err = readMark(document)
	if err != nil {
		return nil, err
	}
	autostart, err := l.NetworkGetAutostart(handle)
	if err != nil {
		return nil, err
	}
	n.autostart = autostart != 0
	if active, err := l.NetworkIsActive(handle); err != nil || active == 0 {
		return n, err
	}
	n.live = new(libvirtxml.Network)
	if err := parse(n.live)(l.NetworkGetXMLDesc(handle, 0)); err != nil || len(n.live.IPs) == 0 {
		return n, err
	}
	n.leases, _, err = l.NetworkGetDhcpLeases(handle, nil, 1, 0)
	return n, err
}

// ownNetwork returns a cluster's network. If another has its UUID, it counts as absent.
func ownNetwork(l *virt.Libvirt, owner providers.Mark) (*network, error) {
	handle, err := l.NetworkLookupByUUID(stableUUID(providers.Mark{Fleet: owner.Fleet, Cluster: owner.Cluster}))
	if err != nil {
		return nil, err
	}
	n, err := readNetwork(l, handle)
	if err == nil && (n.mark == nil || n.mark.Fleet != owner.Fleet) {
		return nil, virt.Error{Code: uint32(virt.ErrNoNetwork), Message: "network " + n.Name + " has lost its mark"}
	}
	return n, err
}

func subnetsOf(n *libvirtxml.Network) (subnets []netip.Prefix) {
	for _, ip := range n.IPs {
		bits := int(ip.Prefix)
		if mask := net.ParseIP(ip.Netmask).To4(); mask != nil {
			bits, _ = net.IPMask(mask).Size()
		}
		if address, err := netip.ParseAddr(ip.Address); err == nil {
			subnets = append(subnets, netip.PrefixFrom(address, cmp.Or(bits, 24)).Masked())
		}
	}
	return subnets
}

// settingsOf returns the fields of a cluster's network.
func settingsOf(n *libvirtxml.Network) []providers.Field {
	var subnets, servers []string
	domain, apps := "none", "none"
	for _, subnet := range subnetsOf(n) {
		subnets = append(subnets, subnet.String())
	}
	if n.Domain != nil {
		domain = n.Domain.Name
	}
	if n.DNS != nil {
		for _, forwarder := range n.DNS.Forwarders {
			servers = append(servers, forwarder.Addr)
		}
	}
	if n.DnsmasqOptions != nil {
		for _, option := range n.DnsmasqOptions.Option {
			apps = cmp.Or(strings.TrimPrefix(option.Value, appsOption(domain)), apps)
		}
	}
	return []providers.Field{
		{Name: "cidr", Value: strings.Join(subnets, ", "), Effect: providers.Immutable},
		{Name: "domain", Value: domain, Effect: providers.Immutable},
		{Name: "router", Value: fmt.Sprint(n.Forward != nil), Effect: providers.InPlace},
		{Name: "dnsServers", Value: cmp.Or(strings.Join(servers, ", "), "the host's"), Effect: providers.InPlace},
		{Name: fieldApps, Value: apps, Effect: providers.InPlace},
	}
}

const fieldApps = "*.apps"

// appsOption begins the dnsmasq option for *.apps, as libvirt's own DNS entries know no wildcard.
func appsOption(domain string) string { return "address=/apps." + domain + "/" }

func (inv *inventory) collectNetworks() {
	for _, n := range inv.networks {
		if !inv.owns(n.mark) {
			continue
		}
		object := providers.Object{
			Key: networkKey(n.mark.Cluster), ID: n.UUID, Mark: n.mark.owner(), Phase: providers.Ready, Fields: settingsOf(&n.Network),
		}
		if n.live == nil || !n.autostart {
			object.Unfinished = "start it, now and with the host"
		}
		inv.objects = slices.Concat(inv.objects, []providers.Object{object}, n.addressObjects(), n.apiNameObjects())
	}
}

// clusterNetwork returns a cluster's own network, or nil.
func (inv *inventory) clusterNetwork(cluster string) *network {
	for _, n := range inv.networks {
		if inv.owns(n.mark) && n.mark.Cluster == cluster {
			return n
		}
	}
	return nil
}

// expandNetwork adds the cluster's own network and what is in it. It returns the nodes' addresses, or nil.
func (x *expansion) expandNetwork() *addressPlan {
	subnet, err := netip.ParsePrefix(x.Cluster.Network.CIDR)
	if err != nil {
		x.addExternalEndpoints()
		return nil
	}
	own := x.clusterNetwork(x.Cluster.Name)
	plan := x.planAddresses(subnet, own)
	spec := x.networkSpec(plan)
	r := providers.Resource{Key: networkKey(x.Cluster.Name), Mark: x.Mark(), Summary: subnet.String(), Spec: spec, Fields: settingsOf(&spec.Network)}
	for _, other := range x.networks {
		if own == nil && (other.live != nil || other.mark != nil) && slices.ContainsFunc(subnetsOf(&other.Network), subnet.Overlaps) {
			r.Fault = fmt.Sprintf("the subnet %s overlaps that of the host's network %s: give the cluster another network.cidr", subnet, other.Name)
		}
	}
	x.add(r)
	if own != nil && own.live != nil && !slices.Equal(settingsOf(own.live), settingsOf(&own.Network)) {
		x.notef("network %s runs with its old settings until it is restarted, which cuts off its nodes until they restart too", own.Name)
	}
	x.expandAddresses(plan)
	x.expandNames(own, plan)
	x.Route.Blocked = x.staleIngress(own, plan)
	return plan
}

type networkSpec struct{ libvirtxml.Network }

func (*networkSpec) Kind() providers.Kind { return kindNetwork }

// networkSpec has no range of dynamic addresses: a node gets the one that is reserved for it.
func (x *expansion) networkSpec(plan *addressPlan) *networkSpec {
	domain := clusterDomain(x.Cluster)
	n := libvirtxml.Network{
		Name: networkName(x.Mark()), UUID: uuidText(stableUUID(x.Mark())),
		Metadata: &libvirtxml.NetworkMetadata{XML: newMark(x.Mark(), x.site.Pool).metadata()},
		Bridge:   &libvirtxml.NetworkBridge{STP: "off"},
		Domain:   &libvirtxml.NetworkDomain{Name: domain},
		DNS:      &libvirtxml.NetworkDNS{},
		IPs:      []libvirtxml.NetworkIP{{Address: plan.subnet.Addr().Next().String(), Prefix: uint(plan.subnet.Bits())}},
	}
	if x.Cluster.Network.Router {
		n.Forward = &libvirtxml.NetworkForward{Mode: "nat"}
	}
	for _, server := range x.Cluster.Network.DNSServers {
		n.DNS.Forwarders = append(n.DNS.Forwarders, libvirtxml.NetworkDNSForwarder{Addr: server.String()})
	}
	if plan.ingress.IsValid() {
		n.DnsmasqOptions = &libvirtxml.NetworkDnsmasqOptions{
			Option: []libvirtxml.NetworkDnsmasqOption{{Value: appsOption(domain) + plan.ingress.String()}},
		}
	}
	if plan.api.IsValid() && (plan.ingress.IsValid() || x.Cluster.DNS.Domain == "") {
		// All names are known here. A host that forwards the domain to the network would otherwise loop.
		n.Domain.LocalOnly = "yes"
	}
	return &networkSpec{n}
}

func (s *networkSpec) create(ctx context.Context, p *provider, r providers.Resource, _ providers.Needs) (providers.Object, error) {
	return providers.Object{ID: s.UUID, Phase: providers.Ready}, p.client.Do(ctx, func(l *virt.Libvirt) error {
		// Defining it again would drop its reservations.
		if n, err := ownNetwork(l, r.Mark); !rpc.Absent(err) {
			return cmp.Or(err, startNetwork(l, n))
		}
		handle, err := defineNetwork(l, &s.Network)
		if err != nil {
			return refusedIfAnswered(err)
		}
		err = startNetwork(l, &network{handle: handle})
		// One that cannot start, as when the host has its subnet, must not pin the plan to that subnet.
		if rpc.Answered(err) && l.NetworkUndefine(handle) == nil {
			return refusal{err}
		}
		return err
	})
}

func defineNetwork(l *virt.Libvirt, n *libvirtxml.Network) (virt.Network, error) {
	document, err := n.Marshal()
	if err != nil {
		return virt.Network{}, err
	}
	return l.NetworkDefineXML(document)
}

func startNetwork(l *virt.Libvirt, n *network) error {
	if n == nil {
		return nil
	}
	if err := l.NetworkSetAutostart(n.handle, 1); err != nil || n.live != nil {
		return err
	}
	return l.NetworkCreate(n.handle)
}

// update changes only the definition, as a restart of the network would cut off its nodes.
func (s *networkSpec) update(ctx context.Context, p *provider, o providers.Object, _ providers.Resource, changes []providers.Change) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		n, err := ownNetwork(l, o.Mark)
		if err != nil || len(changes) == 0 {
			return cmp.Or(err, startNetwork(l, n))
		}
		n.Forward, n.Domain, n.DnsmasqOptions = s.Forward, s.Domain, s.DnsmasqOptions
		n.DNS = cmp.Or(n.DNS, &libvirtxml.NetworkDNS{})
		n.DNS.Forwarders = s.DNS.Forwarders
		_, err = defineNetwork(l, &n.Network)
		return err
	})
}

// edit adds or deletes one entry of the network, in its definition and, if it runs, at once.
func (n *network) edit(l *virt.Libvirt, command virt.NetworkUpdateCommand, section virt.NetworkUpdateSection, entry libvirtxml.Document) error {
	document, err := entry.Marshal()
	if err != nil {
		return err
	}
	flags := virt.NetworkUpdateAffectConfig
	if n.live != nil {
		flags |= virt.NetworkUpdateAffectLive
	}
	return l.NetworkUpdateCompat(n.handle, command, section, -1, document, flags)
}

func networkExists(l *virt.Libvirt, o providers.Object) (bool, error) {
	_, err := ownNetwork(l, o.Mark)
	return err == nil, err
}

func deleteNetwork(ctx context.Context, p *provider, o providers.Object) error {
	return p.client.Do(ctx, func(l *virt.Libvirt) error {
		n, err := ownNetwork(l, o.Mark)
		if err != nil {
			return rpc.UnlessAbsent(err)
		}
		domains, err := listDomains(l)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(domains, n.serves); i >= 0 {
			return refusef("domain %s is still on network %s", domains[i].Name, n.Name)
		}
		if n.live != nil {
			if err := l.NetworkDestroy(n.handle); err != nil {
				return rpc.UnlessAbsent(err)
			}
		}
		return rpc.UnlessAbsent(l.NetworkUndefine(n.handle))
	})
}

func (n *network) serves(d *domain) bool { return slices.ContainsFunc(d.nics(), n.carries) }

func (n *network) carries(c nic) bool {
	return c.Network == n.Name || n.Bridge != nil && c.Bridge != "" && c.Bridge == n.Bridge.Name
}

func (x *expansion) networkObstacles() (obstacles []string) {
	own := x.clusterNetwork(x.Cluster.Name)
	for _, d := range x.domains {
		if own != nil && own.serves(d) && (!x.owns(d.mark) || d.mark.Cluster != x.Cluster.Name) {
			obstacles = append(obstacles, fmt.Sprintf("domain %s is on network %s and is not the cluster's", d.Name, own.Name))
		}
	}
	return obstacles
}
