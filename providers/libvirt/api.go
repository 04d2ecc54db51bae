package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The address of a kubeadm cluster's API is in its certificates and in each node's config. So once
// it is chosen, only the plan's apiAddress names another, and the planner decides whether it may.

// recordedAPI returns the address that the record has for a kubeadm cluster's API, if any.
func (x *expansion) recordedAPI() netip.Addr {
	if ips := x.Request.Addresses.Named(providers.APIAddress).IPs; x.Cluster.Kubeadm != nil && len(ips) > 0 {
		return ips[0]
	}
	return netip.Addr{}
}

// settledAPI returns the address that a kubeadm cluster's API has on its own network, if any. The
// record and the network's DNS both have it, so either may be lost.
func (x *expansion) settledAPI(subnet netip.Prefix, own *network) netip.Addr {
	for _, address := range []netip.Addr{x.recordedAPI(), own.apiAddress()} {
		if x.Cluster.Kubeadm != nil && subnet.Contains(address) {
			return address
		}
	}
	return netip.Addr{}
}

// apiAddress returns where the network's DNS leads api, if anywhere.
func (n *network) apiAddress() (address netip.Addr) {
	if entry := n.apiName(); entry != nil {
		address, _ = netip.ParseAddr(entry.IP) // libvirt has checked it
	}
	return address
}

// expandAPI tells where a kubeadm cluster's API is. addresses is nil unless the network is the cluster's own.
func (x *expansion) expandAPI(addresses *addressPlan) {
	if x.Cluster.Kubeadm == nil || x.siteName != x.Cluster.Site {
		return
	}
	lb := x.Cluster.LoadBalancer
	address := lb.API.Address
	switch {
	case addresses != nil && !addresses.direct:
		address = cmp.Or(address, addresses.api)
	case addresses == nil && lb.Kind == schema.EndpointVM:
		address = x.proxyAddress()
	}
	if !address.IsValid() {
		x.noteUnknownAPI()
		return
	}
	at := netip.AddrPortFrom(address, uint16(x.Cluster.Ports.API)) //nolint:gosec // The schema bounds it.
	x.API = providers.API{Internal: at, Public: at}
	x.Expansion.Addresses = providers.KnownAddresses{{Name: providers.APIAddress, IPs: []netip.Addr{address}}}
	x.Endpoints = slices.Insert(x.Endpoints, 0, providers.Endpoint{Kind: "endpoint", Name: "api", Address: at.String()})
}

// proxyAddress returns the API's address where that is the lb node's, and another's DHCP server gives it.
func (x *expansion) proxyAddress() netip.Addr {
	var has netip.Addr
	var node string
	for _, vm := range x.Objects {
		if vm.Kind == providers.KindNode && vm.Mark.Role == schema.RoleLB && len(vm.Addresses) > 0 {
			has, node = vm.Addresses[0], vm.Name
		}
	}
	api := cmp.Or(x.Cluster.LoadBalancer.API.Address, x.recordedAPI(), firstPin(x.Cluster, schema.RoleLB), has)
	if has.IsValid() && has != api {
		x.notef("%s has %s, and the API is at %s: have the network's DHCP server give that address to its MAC, and restart it", node, has, api)
	}
	return api
}

// noteUnknownAPI says what it takes to learn the address, unless an lb node of this host will tell it.
func (x *expansion) noteUnknownAPI() {
	switch proxy := x.Cluster.EndpointSet(); {
	case proxy == nil || !proxy.Proxy:
		x.notef("the API has no address, and planctl chooses one only on the cluster's own network: state loadBalancer.apiAddress")
	case !slices.ContainsFunc(x.Intents, func(node providers.Intent) bool { return node.Set.Proxy }):
		x.notef("the API has no address, as the lb node is on another host: pin its mac and address")
	}
}

// pinObstacle says why a node of a kubeadm cluster cannot have the address that it is pinned to, or nothing.
func pinObstacle(cluster *schema.Cluster, set *schema.NodeSet, node string, api netip.Addr) string {
	pin := set.Pins[node].Address
	switch api = cmp.Or(cluster.LoadBalancer.API.Address, api); {
	case cluster.Kubeadm == nil || !pin.IsValid() || !api.IsValid():
	case set.Proxy && pin != api:
		return fmt.Sprintf("%s is pinned to %s, and the API stays at %s: pin it to that, or remove the pin", node, pin, api)
	case !set.Proxy && pin == api:
		return fmt.Sprintf("%s is pinned to %s, which is the API's address: pin it to another", node, pin)
	}
	return ""
}

// apiFault says why a new VM in a node's place could take a kubeadm cluster's API away, or nothing.
func (inv *inventory) apiFault(cluster *schema.Cluster, set *schema.NodeSet, d *domain) string {
	if cluster.Network.CIDR != "" {
		return pinObstacle(cluster, set, d.mark.Node, inv.clusterNetwork(cluster.Name).apiAddress())
	}
	promised := cmp.Or(cluster.LoadBalancer.API.Address, set.Pins[d.mark.Node].Address)
	if cluster.Kubeadm == nil || !set.Proxy || promised.IsValid() {
		return ""
	}
	// A DHCP server takes a new guest on the same MAC for another client, if its client ID is new.
	return fmt.Sprintf("a new %s may get another address than the API's: reserve that for its MAC in the network's DHCP server, and pin both", d.mark.Node)
}
