package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

const (
	kindPort providers.Kind = "port"

	// fieldServer is the ID of the deleted server that a port still names.
	fieldServer = "server"
	releasePort = "release the port from its deleted server"
)

// portKey is the key of a node's port on the machine network.
func portKey(node string) providers.Key { return providers.Key{Kind: kindPort, Name: node} }

// portKeys returns the keys of all of a node's ports, in the order of its interfaces.
func portKeys(node providers.Intent) []providers.Key {
	keys := []providers.Key{portKey(node.Name)}
	for i := range node.Set.Machine.Networks {
		keys = append(keys, nthPortKey(node.Name, i+1))
	}
	return keys
}

func nthPortKey(node string, n int) providers.Key {
	if n == 0 {
		return portKey(node)
	}
	return portKey(fmt.Sprintf("%s-net%d", node, n))
}

type portKind struct{ always }

type port struct {
	neutronItem
	NetworkID   string `json:"network_id"`
	DeviceID    string `json:"device_id"`
	DeviceOwner string `json:"device_owner"`
	FixedIPs    []struct {
		SubnetID string     `json:"subnet_id"`
		Address  netip.Addr `json:"ip_address"`
	} `json:"fixed_ips"`
	SecurityGroups []string            `json:"security_groups"`
	PortSecurity   *bool               `json:"port_security_enabled"`
	Pairs          []ports.AddressPair `json:"allowed_address_pairs"`
}

type portSpec struct {
	Network ref
	// SecurityGroups, if there are any, replace the project's default group.
	SecurityGroups []ref
	// RemoveGroups holds the IDs of the groups that an update takes away, and Fallback the one that it gives a port left with none.
	RemoveGroups []string
	Fallback     string
	// Address, if set, is the port's. AlsoOn is then a further subnet to have an address on.
	Address netip.Addr
	AlsoOn  ref
	// Subnets are those of an existing network to have an address on, where there is a choice.
	Subnets []subnet
	// PreviousAddresses holds the addresses that an earlier port had, and that this one must have.
	PreviousAddresses []netip.Addr
	// Pair names the ports whose addresses this one may take, and Unpair holds the addresses that it otherwise may not.
	Pair   []providers.Key
	Unpair []netip.Addr
	// PodRanges are further addresses that it may send from.
	PodRanges []netip.Prefix
}

type portListing struct{ byID table[port] }

func (*portSpec) Kind() providers.Kind          { return kindPort }
func (portKind) name() providers.Kind           { return kindPort }
func (portKind) url(o providers.Object) api.URL { return api.Neutron.At("ports", o.ID) }

func (portKind) list(ctx context.Context, obs *observer) (listing, error) {
	byID, err := listTable[port](ctx, obs.client, api.Neutron.At("ports"), "ports")
	return portListing{byID}, err
}

// server returns the ID of the server that the port names, if any.
func (p port) server() string {
	if strings.HasPrefix(p.DeviceOwner, "compute:") {
		return p.DeviceID
	}
	return ""
}

// describe tells a person which port of another's is meant, and what it serves.
func (p port) describe() string {
	text := fmt.Sprintf("port %s (%q)", p.ID, p.Name)
	if p.DeviceID != "" {
		text += fmt.Sprintf(" of %s %s", cmp.Or(p.DeviceOwner, "device"), p.DeviceID)
	}
	return text
}

// addresses returns the port's addresses, IPv4 first.
func (p port) addresses() []netip.Addr {
	var addresses []netip.Addr
	for _, ip := range p.FixedIPs {
		addresses = append(addresses, ip.Address)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return addresses
}

// primaries returns the ID of each node's port on the machine network. Of duplicates it takes one that is in use.
func (l portListing) primaries(inv *inventory) map[nodeName]string {
	result := make(map[nodeName]string, len(l.byID))
	for id, p := range l.byID {
		if m, ours := inv.marked(p.markIn(inv)); ours && m.name == m.Node && l.byID[result[nodeOf(m.Mark)]].DeviceID == "" {
			result[nodeOf(m.Mark)] = id
		}
	}
	return result
}

// usedInstead returns the ID of the duplicate of a free port, if the node's only server was created with that duplicate and has it.
func (l portListing) usedInstead(inv *inventory, free port, owner providers.Mark) string {
	vms := listingOf[*serverListing](inv)
	ids := vms.byNode[nodeOf(owner)]
	if free.DeviceID != "" || len(ids) != 1 {
		return ""
	}
	duplicate := l.byID[vms.byID[ids[0]].Metadata[portIDKey]]
	if duplicate.DeviceID != ids[0] || duplicate.Description != free.Description {
		return ""
	}
	return duplicate.ID
}

func (l portListing) objects(inv *inventory) (all []observed) {
	vms, endpoints := listingOf[*serverListing](inv), l.endpointPorts(inv)
	all = slices.Grow(all, len(l.byID))
	for _, p := range l.byID {
		o, ours := p.claim(inv, kindPort)
		if !ours {
			continue
		}
		if used := l.usedInstead(inv, p, o.Mark); used != "" {
			o.Phase, o.Detail = providers.Failed, "it was made twice, and the server has port "+used
		}
		o.Addresses = p.addresses()
		o.uses = append([]string{p.NetworkID}, p.SecurityGroups...)
		for _, ip := range p.FixedIPs {
			o.uses = append(o.uses, ip.SubnetID)
		}
		// A server that is building, or has failed, is not yet named by its port.
		o.usedBy = append([]string{p.DeviceID}, vms.byNode[nodeOf(o.Mark)]...)
		virtualIPs, endpointIDs := p.pairedWith(endpoints[o.Mark.Cluster])
		o.uses = append(o.uses, endpointIDs...)
		o.Fields = []providers.Field{
			{Name: fieldNetwork, Value: inv.networkField(o.Mark.Cluster, p.NetworkID)},
			{Name: fieldSecurityGroups, Value: listText(inv.groupNames(o.Mark.Cluster, p.SecurityGroups))},
			{Name: fieldAddress, Value: addressLike(o.Addresses, netip.Addr{}).String()},
			{Name: fieldVirtualIPs, Value: listText(virtualIPs)},
			{Name: fieldPairedRanges, Value: listText(stringsOf(p.pairedRanges()))},
		}
		if _, exists := vms.byID[p.server()]; p.server() != "" && !exists {
			o.Unfinished = releasePort
			o.Fields = append(o.Fields, providers.Field{Name: fieldServer, Value: p.server()})
		}
		all = append(all, o)
	}
	return all
}

func (l portListing) expand(x *expansion) {
	noteDisabled(x, kindPort, l.byID)
	plan := x.Cluster.Network
	var existing network
	var fault, blocked string
	if plan.Existing != "" {
		existing, fault = listingOf[networkListing](x.inventory).named(plan.Existing)
	}
	var fields []providers.Field
	if wanted := cmp.Or(existing.ID, ownNetwork); fault == "" {
		blocked = x.movedNetwork(wanted)
		// A cluster's own network tells of a switch once, for all its ports.
		if _, built := x.existing[networkKey(x.Cluster.Name)]; !built {
			fields = []providers.Field{{Name: fieldNetwork, Value: wanted, Effect: providers.Immutable}}
		}
	}
	var keys []providers.Key
	addPort := func(key providers.Key, mark providers.Mark) {
		keys = append(keys, key)
		spec := &portSpec{Network: ref{ID: existing.ID}}
		r := x.add(providers.Resource{
			Key: key, Mark: mark, Summary: "on " + cmp.Or(plan.Existing, plan.CIDR),
			Fields: slices.Clone(fields), Cost: one(quotaPorts), Fault: fault, Blocked: blocked, Spec: spec,
		})
		if plan.Existing == "" {
			spec.Network = need(r, networkKey(x.Cluster.Name))
			for _, subnet := range x.ownSubnets() {
				need(r, subnet.Key)
			}
		}
	}
	for _, node := range x.Intents {
		addPort(portKey(node.Name), x.NodeMark(node))
		x.addExtraPorts(node)
	}
	x.addEndpointPorts(addPort)
	var chosen []subnet
	if existing.ID != "" && fault == "" && blocked == "" {
		chosen = x.placePorts(existing, keys)
		x.checkPairs(existing, keys)
	}
	x.checkStatedAddresses(existing, chosen)
	x.addPodRanges(existing, x.mayPair(existing, keys))
}

// addExtraPorts adds a node's ports on further networks. They are part of its machine, so
// a change of networks replaces the node, and only then the ports.
func (x *expansion) addExtraPorts(node providers.Intent) {
	for i, key := range portKeys(node)[1:] {
		name := node.Set.Machine.Networks[i]
		network, fault := listingOf[networkListing](x.inventory).named(name)
		wanted := x.networkField(x.Cluster.Name, network.ID)
		actual, built := x.existing[key].Field(fieldNetwork)
		x.add(providers.Resource{
			Key: key, Mark: x.NodeMark(node), Summary: "on " + name, CreateOnly: !built || actual != wanted,
			Fields: []providers.Field{{Name: fieldNetwork, Value: wanted, Effect: providers.Recreate}},
			Cost:   one(quotaPorts), Fault: fault, Spec: &portSpec{Network: ref{ID: network.ID}},
		})
	}
}

// portFault says why a new node of a set could not have its ports.
func (inv *inventory) portFault(cluster *schema.Cluster, set *schema.NodeSet) string {
	var faults []string
	if plan := cluster.Network; plan.Existing != "" {
		n, fault := listingOf[networkListing](inv).named(plan.Existing)
		_, subnetFault := inv.namedSubnets(n, plan.Subnets)
		faults = append(faults, fault, subnetFault)
	}
	for _, name := range set.Machine.Networks {
		_, fault := listingOf[networkListing](inv).named(name)
		faults = append(faults, fault)
	}
	for _, name := range set.SecurityGroups {
		_, fault := inv.namedGroup(cluster.Name, name)
		faults = append(faults, fault)
	}
	return cmp.Or(faults...)
}

// networkField returns the value of fieldNetwork for one of a cluster's ports.
func (inv *inventory) networkField(cluster, networkID string) string {
	if m, ours := inv.marked(listingOf[networkListing](inv).byID[networkID].markIn(inv)); ours && m.Cluster == cluster {
		return ownNetwork
	}
	return networkID
}

func (portKind) create(ctx context.Context, c *api.Client, r providers.Resource, needs providers.Needs) (providers.Object, error) {
	spec := r.Spec.(*portSpec)
	fixed, mac := spec.fixedIPs(needs)
	pairs, _ := spec.wantedPairs(nil, needs)
	options := ports.CreateOpts{
		Name: r.Name, Description: withJoined(markText(r), spec.SecurityGroups),
		NetworkID: spec.Network.in(needs), MACAddress: mac, AllowedAddressPairs: pairs,
	}
	// An empty list would ask for no address or no group, and not for the default.
	if len(fixed) > 0 {
		options.FixedIPs = fixed
	}
	if len(spec.SecurityGroups) > 0 {
		options.SecurityGroups = new(idsOf(spec.SecurityGroups, needs))
	}
	p, err := api.Create[port](ctx, c, api.Neutron.At("ports"), "port", options.ToPortCreateMap)
	object := p.created()
	object.Addresses = p.addresses()
	return object, explainReclaim(err, spec.PreviousAddresses...)
}

// fixedIPs returns what a new port asks for. An address that Neutron derives is had by its MAC.
func (s *portSpec) fixedIPs(needs providers.Needs) (fixed []ports.IP, mac string) {
	if s.Address.IsValid() && !slices.Contains(s.PreviousAddresses, s.Address) {
		fixed = append(fixed, ports.IP{IPAddress: s.Address.String()})
	}
	for _, address := range s.PreviousAddresses {
		if derived := macOf(address); derived != "" {
			mac = derived
		} else {
			fixed = append(fixed, ports.IP{IPAddress: address.String()})
		}
	}
	if id := s.AlsoOn.in(needs); id != "" && !slices.ContainsFunc(s.PreviousAddresses, netip.Addr.Is6) {
		fixed = append(fixed, ports.IP{SubnetID: id})
	}
	for _, on := range s.Subnets {
		if !slices.ContainsFunc(s.PreviousAddresses, on.sharesVersion) && (!s.Address.IsValid() || !on.sharesVersion(s.Address)) {
			fixed = append(fixed, ports.IP{SubnetID: on.ID})
		}
	}
	return fixed, mac
}

// update releases a port that Nova failed to release, as no new server could take it, or else sets its groups and pairs.
func (k portKind) update(ctx context.Context, c *api.Client, u update) error {
	deleted, stale := u.object.Field(fieldServer)
	if !stale {
		return k.updateGroupsAndPairs(ctx, c, u)
	}
	// The port may have been listed just before Nova released it, and be in use again.
	p, found, err := api.Find[port](ctx, c, k.url(u.object), "port")
	if !found || p.DeviceID != deleted {
		return err
	}
	return c.Put(ctx, k.url(u.object), ports.UpdateOpts{DeviceID: new(""), DeviceOwner: new("")}.ToPortUpdateMap)
}
