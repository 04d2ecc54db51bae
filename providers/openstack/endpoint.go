package openstack

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// An endpoint has two fronts, at which the clients of the API and of ingress arrive. A front
// is a port, perhaps with a floating IP. Only virtual IPs give ingress one of its own.
const (
	frontAPI     = "api"
	frontIngress = "ingress"

	fieldAddress = "address"
)

// frontPortKey is the key of a front's port where that is no node's.
func frontPortKey(cluster, front string) providers.Key { return portKey(cluster + "-" + front) }

type front struct {
	schema.Frontend
	// name is that of its floating IP, which stays when the front moves to another port.
	name string
	// port is unset for the user's own balancer, and while no node is there to be the front.
	port providers.Key
	// inner and outer are what the record calls the port's address and the floating IP.
	inner, outer providers.AddressName
}

// fronts returns the API's front, and then that of ingress if it has its own.
func (x *expansion) fronts() []front {
	plan := x.Cluster.LoadBalancer
	api := front{Frontend: plan.API, name: x.Cluster.Name + "-" + frontAPI, inner: providers.APIAddress, outer: providers.APIFloatingIP}
	ingress := front{Frontend: plan.Ingress, name: x.Cluster.Name + "-" + frontIngress, inner: providers.IngressAddress, outer: providers.IngressFloatingIP}
	switch set := x.Cluster.EndpointSet(); {
	case plan.Kind == schema.EndpointVIP:
		api.port, ingress.port = portKey(api.name), portKey(ingress.name)
		return []front{api, ingress}
	case plan.Kind == schema.EndpointOctavia:
		api.port = portKey(api.name)
	case plan.Kind == schema.EndpointExternal && ingress.Address.IsValid():
		return []front{api, ingress}
	case set != nil:
		if i := slices.IndexFunc(x.Intents, func(node providers.Intent) bool { return node.Set == set }); i >= 0 {
			api.port = portKey(x.Intents[i].Name)
		}
	}
	return []front{api}
}

// addFrontPorts follows the nodes' ports. addPort makes one on the machine network.
func (x *expansion) addFrontPorts(addPort func(providers.Key, providers.Mark)) {
	for _, f := range x.fronts() {
		if f.port.Name != "" && x.byKey[f.port] == nil {
			addPort(f.port, x.Mark())
		}
	}
	var pinned []providers.Key
	for _, f := range x.fronts() {
		stated := f.port.Name != "" && f.Address.IsValid() && x.pin(f.port, f.Address)
		if reclaimed := x.keepFrontAddress(f); stated || reclaimed {
			pinned = append(pinned, f.port)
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
	}
	if built {
		return false
	}
	if holder, taken := x.portAt([]netip.Addr{address}); taken && x.isEarlierFront(holder) {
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

// addFrontFloatingIPs follows the nodes' floating IPs.
func (x *expansion) addFrontFloatingIPs() {
	for _, f := range x.fronts() {
		key := floatingIPKey(f.name)
		switch {
		case !f.Floating:
			if own := floatingIPKey(f.port.Name); x.byKey[own] != nil && x.byKey[own].Mark.Node != "" {
				x.keepFloatingIP(f, own) // clients arrive at the node's own
			}
			continue
		case f.port.Name != "" && f.Supplied.IsValid():
			x.attachFloatingIP(f.Supplied, x.Mark(), f.port)
		case f.port.Name != "":
			x.addFloatingIP(f.name, x.Mark(), f.port)
		case x.existing[key].ID != "" && x.byKey[key] == nil:
			// The address waits for the node that will have it, as a released one cannot be had again.
			x.add(providers.Resource{Key: key, Mark: x.Mark()})
		}
		if !f.Supplied.IsValid() {
			x.keepFloatingIP(f, key)
		}
		x.lendFloatingIP(f)
	}
}

// lendFloatingIP gives a new lb node that is probed on its floating IP one of its own, for as long
// as the API's is elsewhere. Else it could not be ready before the clients are sent to it.
func (x *expansion) lendFloatingIP(f front) {
	i := slices.IndexFunc(x.Intents, func(node providers.Intent) bool { return portKey(node.Name) == f.port })
	if i < 0 || !x.Intents[i].Set.Proxy || !x.Intents[i].Set.Ready.Probe.Floating {
		return
	}
	if slices.Contains(x.route.Redirecting, floatingIPKey(f.name)) || slices.Contains(x.route.Redirecting, attachmentKey(f.Supplied)) {
		x.addFloatingIP(f.port.Name, x.NodeMark(x.Intents[i]), f.port)
	}
}

// inside returns a front's addresses on the machine network, or that of the user's balancer.
func (x *expansion) inside(f front) []target {
	if f.port.Name == "" {
		if f.Address.IsValid() {
			return []target{stated(f.Address)}
		}
		return nil
	}
	targets := x.portTargets(f.port, x.machineCIDRs())
	if x.Cluster.LoadBalancer.Kind != schema.EndpointOctavia {
		return targets
	}
	if f.Address.IsValid() {
		return []target{stated(f.Address)}
	}
	return targets[:min(1, len(targets))] // Octavia serves one address
}

// public returns the addresses for clients.
func (x *expansion) public(f front) []target {
	if f.Supplied.IsValid() {
		return []target{stated(f.Supplied)}
	}
	keys := []providers.Key{floatingIPKey(f.name), floatingIPKey(f.port.Name)} // a lone ctlplane may have its own
	for _, key := range keys {
		if x.byKey[key] != nil {
			return []target{{Key: key}}
		}
	}
	return x.inside(f)
}

// tellEndpoints says how the cluster is reached, and what is left for the user to set up.
func (x *expansion) tellEndpoints() {
	plan := x.Cluster.LoadBalancer
	if plan.Kind == "" && x.Cluster.DNS.Domain == "" {
		return
	}
	tell := func(kind, name, address string) {
		x.endpoints = append(x.endpoints, providers.Endpoint{Kind: kind, Name: name, Address: address})
	}
	if targets := x.public(x.fronts()[0]); len(targets) > 0 && targets[0].in(x.existing).IsValid() {
		tell("endpoint", frontAPI, netip.AddrPortFrom(targets[0].in(x.existing), uint16(x.Cluster.Ports.API)).String()) //nolint:gosec // The schema bounds it.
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
				tell("backends", fmt.Sprintf("%s (port %d)", service.Name, service.Port), strings.Join(addresses, " "))
			}
		}
	}
	if x.Cluster.DNS.Zone != "" {
		return
	}
	for _, name := range x.dnsNames() {
		// The nodes' addresses are in the status already, so their records are told only with a domain.
		if address := name.Target.in(x.existing); address.IsValid() && (name.Mark.Node == "" || x.Cluster.DNS.Domain != "") {
			tell("DNS record", name.Name, address.String())
		}
	}
}
