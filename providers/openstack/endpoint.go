package openstack

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// An endpoint is where the clients of the API or of ingress arrive: a port, perhaps with a
// floating IP. Ingress shares the API's, unless it has a virtual IP or an external address of its own.
const (
	endpointAPI     = "api"
	endpointIngress = "ingress"

	fieldAddress = "address"
)

// endpointPortKey is the key of an endpoint's port where that is no node's.
func endpointPortKey(cluster, endpoint string) providers.Key {
	return portKey(cluster + "-" + endpoint)
}

type endpoint struct {
	schema.Frontend
	// name is that of its floating IP, which stays when the endpoint moves to another port.
	name string
	// port is unset for the user's own balancer, and while no node is there to be the endpoint.
	port providers.Key
	// addressName and floatingName are what the record calls the port's address and the floating IP.
	addressName, floatingName providers.AddressName
}

// endpoints returns the API's endpoint, and then that of ingress if it has its own.
func (x *expansion) endpoints() []endpoint {
	plan := x.Cluster.LoadBalancer
	api := endpoint{Frontend: plan.API, name: x.Cluster.Name + "-" + endpointAPI, addressName: providers.APIAddress, floatingName: providers.APIFloatingIP}
	ingress := endpoint{Frontend: plan.Ingress, name: x.Cluster.Name + "-" + endpointIngress, addressName: providers.IngressAddress, floatingName: providers.IngressFloatingIP}
	switch set := x.Cluster.EndpointSet(); {
	case plan.Kind == schema.EndpointVIP && x.Cluster.Distribution().IngressVIP:
		api.port, ingress.port = portKey(api.name), portKey(ingress.name)
		return []endpoint{api, ingress}
	case plan.Kind == schema.EndpointVIP || plan.Kind == schema.EndpointOctavia:
		api.port = portKey(api.name)
	case plan.Kind == schema.EndpointExternal && ingress.Address.IsValid():
		return []endpoint{api, ingress}
	case set != nil:
		if i := slices.IndexFunc(x.Intents, func(node providers.Intent) bool { return node.Set == set }); i >= 0 {
			api.port = portKey(x.Intents[i].Name)
		}
	}
	return []endpoint{api}
}

// addEndpointPorts follows the nodes' ports. addPort makes one on the machine network.
func (x *expansion) addEndpointPorts(addPort func(providers.Key, providers.Mark)) {
	for _, e := range x.endpoints() {
		if e.port.Name != "" && x.byKey[e.port] == nil {
			addPort(e.port, x.Mark())
		}
	}
	var pinned []providers.Key
	for _, e := range x.endpoints() {
		stated := e.port.Name != "" && e.Address.IsValid() && x.pin(e.port, e.Address)
		if reclaimed := x.keepEndpointAddress(e); stated || reclaimed {
			pinned = append(pinned, e.port)
		}
	}
	for _, r := range x.resources {
		// Neutron might give the address to a port that came first.
		if _, built := x.existing[r.Key]; r.Kind == kindPort && !built && !slices.Contains(pinned, r.Key) {
			r.Needs = append(r.Needs, pinned...)
		}
	}
	x.addPairs()
}

// pin gives a port an address, and reports whether the port has yet to be made.
func (x *expansion) pin(key providers.Key, address netip.Addr) (isNew bool) {
	r, spec := amend[*portSpec](x, key)
	spec.Address, r.Summary = address, "at "+address.String()
	x.keepDualStack(r, spec)
	if r.Fault == "" && !x.onMachineNetwork(address) {
		r.Fault = fmt.Sprintf("the endpoint's address %s is not on the machine network: choose one in %s", address, sourceList(x.machineCIDRs()))
	}
	object, built := x.existing[key]
	if built && !slices.Contains(object.Addresses, address) {
		r.Fields = append(r.Fields, providers.Field{Name: fieldAddress, Value: address.String(), Effect: providers.Immutable})
		x.noteOnce(fmt.Sprintf("%s keeps its address: write %s in loadBalancer, in place of %s", key, addressLike(object.Addresses, address), address))
	}
	if built {
		return false
	}
	if holder, taken := x.portAt([]netip.Addr{address}); taken && x.isEarlierEndpoint(holder) {
		m, _ := x.marked(holder.Description)
		r.Displaces = portKey(m.name)
	}
	return true
}

// keepDualStack gives a port that asks for an address one on the IPv6 subnet too. Neutron adds by
// itself only the addresses that it derives.
func (x *expansion) keepDualStack(r *providers.Resource, spec *portSpec) {
	if subnet6 := subnet6Key(x.Cluster.Name); x.byKey[subnet6] != nil && x.Cluster.Network.IPv6Mode == "dhcpv6-stateful" {
		spec.AlsoOn = need(r, subnet6)
	}
}

// addEndpointFloatingIPs follows the nodes' floating IPs.
func (x *expansion) addEndpointFloatingIPs() {
	for _, e := range x.endpoints() {
		key := floatingIPKey(e.name)
		switch {
		case !e.Floating:
			if own := floatingIPKey(e.port.Name); x.byKey[own] != nil && x.byKey[own].Mark.Node != "" {
				x.keepFloatingIP(e, own) // clients arrive at the node's own
			}
			continue
		case e.port.Name != "" && e.Supplied.IsValid():
			x.attachFloatingIP(e.Supplied, x.Mark(), e.port)
		case e.port.Name != "":
			x.addFloatingIP(e.name, x.Mark(), e.port)
		case x.existing[key].ID != "" && x.byKey[key] == nil:
			// The address waits for the node that will have it, as a released one cannot be had again.
			x.add(providers.Resource{Key: key, Mark: x.Mark()})
		}
		if !e.Supplied.IsValid() {
			x.keepFloatingIP(e, key)
		}
		x.addProbeFloatingIP(e)
	}
}

// addProbeFloatingIP gives a new lb node that is probed on its floating IP one of its own, for as long
// as the API's is elsewhere. Else it could not be ready before the clients are sent to it.
func (x *expansion) addProbeFloatingIP(e endpoint) {
	i := slices.IndexFunc(x.Intents, func(node providers.Intent) bool { return portKey(node.Name) == e.port })
	if i < 0 || !x.Intents[i].Set.Proxy || !x.Intents[i].Set.Ready.Probe.Floating {
		return
	}
	if slices.Contains(x.route.Redirecting, floatingIPKey(e.name)) || slices.Contains(x.route.Redirecting, attachmentKey(e.Supplied)) {
		x.addFloatingIP(e.port.Name, x.NodeMark(x.Intents[i]), e.port)
	}
}

// internalTargets returns an endpoint's addresses on the machine network, or that of the user's balancer.
func (x *expansion) internalTargets(e endpoint) []target {
	if e.port.Name == "" {
		if e.Address.IsValid() {
			return []target{stated(e.Address)}
		}
		return nil
	}
	targets := x.portTargets(e.port, x.machineCIDRs())
	if x.Cluster.LoadBalancer.Kind != schema.EndpointOctavia {
		return targets
	}
	if e.Address.IsValid() {
		return []target{stated(e.Address)}
	}
	return targets[:min(1, len(targets))] // Octavia serves one address
}

// publicTargets returns the addresses for clients.
func (x *expansion) publicTargets(e endpoint) []target {
	if e.Supplied.IsValid() {
		return []target{stated(e.Supplied)}
	}
	keys := []providers.Key{floatingIPKey(e.name), floatingIPKey(e.port.Name)} // a lone ctlplane may have its own
	for _, key := range keys {
		if x.byKey[key] != nil {
			return []target{{Key: key}}
		}
	}
	return x.internalTargets(e)
}

// reportEndpoints says how the cluster is reached, and what is left for the user to set up.
func (x *expansion) reportEndpoints() {
	plan := x.Cluster.LoadBalancer
	if plan.Kind == "" && x.Cluster.DNS.Domain == "" {
		return
	}
	report := func(kind, name, address string) {
		x.reported = append(x.reported, providers.Endpoint{Kind: kind, Name: name, Address: address})
	}
	if targets := x.publicTargets(x.endpoints()[0]); len(targets) > 0 && targets[0].in(x.existing).IsValid() {
		report("endpoint", endpointAPI, netip.AddrPortFrom(targets[0].in(x.existing), uint16(x.Cluster.Ports.API)).String()) //nolint:gosec // The schema bounds it.
	}
	if plan.Kind == schema.EndpointExternal {
		for _, service := range x.Cluster.Services() {
			var addresses []string
			for _, node := range x.Intents {
				if own := x.existing[portKey(node.Name)].Addresses; len(own) > 0 && node.Serves && x.Cluster.InPool(service.Pool, node.Set) {
					addresses = append(addresses, addressLike(own, plan.API.Address).String())
				}
			}
			if len(addresses) > 0 {
				report("backends", fmt.Sprintf("%s (port %d)", service.Name, service.Port), strings.Join(addresses, " "))
			}
		}
	}
	if x.Cluster.DNS.Zone != "" {
		return
	}
	for _, name := range x.dnsNames() {
		// The nodes' addresses are in the status already, so their records are reported only with a domain.
		if address := name.Target.in(x.existing); address.IsValid() && (name.Mark.Node == "" || x.Cluster.DNS.Domain != "") {
			report("DNS record", name.Name, address.String())
		}
	}
}
