package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The address of a kubeadm cluster's API is in its certificates and in each node's config, and OpenShift's
// virtual IP is in its install-config. So once the address of a cluster that has keys is chosen, only a
// plan that states another moves it, and the planner decides whether it may.

// settledAPI returns the address that such a cluster's API has on its own network, if any. The
// record and the network's DNS both have it, so either may be lost.
func (x *expansion) settledAPI(subnet netip.Prefix, own *network) netip.Addr {
	recorded := x.Request.Addresses.Named(providers.APIAddress).IPs
	for _, address := range append(slices.Clone(recorded), own.apiAddress()) {
		if x.Cluster.HasKeys() && subnet.Contains(address) {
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

// expandAPI tells where such a cluster's API is. addresses is nil unless the network is the cluster's own.
func (x *expansion) expandAPI(addresses *addressPlan) {
	if !x.Cluster.HasKeys() || x.siteName != x.Cluster.Site {
		return
	}
	address := x.Cluster.LoadBalancer.API.Address
	if addresses != nil {
		address = cmp.Or(address, addresses.api)
	} else if x.Cluster.LoadBalancer.Kind == schema.EndpointVM {
		address = firstPin(x.Cluster, schema.RoleLB)
		x.noteMisplacedProxy(address)
	}
	if !address.IsValid() {
		return // The plan leaves the address to the user, which it cannot with kubeadm.
	}
	at := netip.AddrPortFrom(address, uint16(x.Cluster.Ports.API)) //nolint:gosec // The schema bounds it.
	x.API = providers.API{Internal: at, Public: at}
	x.Expansion.Addresses = providers.KnownAddresses{{Name: providers.APIAddress, IPs: []netip.Addr{address}}}
	x.Endpoints = slices.Insert(x.Endpoints, 0, providers.Endpoint{Kind: "endpoint", Name: "api", Address: at.String()})
}

// noteMisplacedProxy tells of an lb node to which another's DHCP server has not given its pin.
func (x *expansion) noteMisplacedProxy(api netip.Addr) {
	for _, vm := range x.Objects {
		if api.IsValid() && vm.Mark.Role == schema.RoleLB && len(vm.Addresses) > 0 && vm.Addresses[0] != api {
			x.notef("%s has %s, and the API is at %s: have the network's DHCP server give that address to its MAC, and restart it", vm.Name, vm.Addresses[0], api)
		}
	}
}

// pinObstacle says why a node cannot have its pin beside such a cluster's API, or nothing.
func pinObstacle(cluster *schema.Cluster, set *schema.NodeSet, node string, api netip.Addr) string {
	pin := set.Pins[node].Address
	switch {
	case !cluster.HasKeys() || !pin.IsValid() || !api.IsValid():
	case set.Proxy && pin != api:
		return fmt.Sprintf("%s is pinned to %s, and the API stays at %s: pin it to that, or remove the pin", node, pin, api)
	case !set.Proxy && pin == api:
		return fmt.Sprintf("%s is pinned to %s, which is the API's address: pin it to another", node, pin)
	}
	return ""
}
