package openstack

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A cluster calls its own public names: OpenShift's operators check their routes under *.apps.
// Neutron gives a call to a floating IP the source that it would have outside, which is the
// node's own floating IP, or else the router's external address.

// A publicName is one that leads to a floating IP, and that the plan does not open to all.
type publicName struct {
	name, field string
	from        *[]netip.Prefix
}

// narrowNames points into the cluster's Access.
func narrowNames(c *schema.Cluster) (names []publicName) {
	if !c.Firewall && c.LoadBalancer.Kind != schema.EndpointOctavia {
		return nil
	}
	add := func(pool schema.Pool, name publicName) {
		if hasFloatingIP(c, pool) && !slices.Contains(slices.Concat(*name.from, c.Access.Internal), anyIPv4) {
			names = append(names, name)
		}
	}
	add(schema.PoolControl, publicName{"api", "access.api", &c.Access.API})
	if c.Ports.Console != c.Ports.API {
		add(schema.PoolControl, publicName{"the console", "access.console", &c.Access.Console})
	}
	add(schema.PoolIngress, publicName{"*.apps", "access.ingress", &c.Access.Ingress})
	return names
}

// hasFloatingIP reports whether the clients of a pool arrive at one.
func hasFloatingIP(c *schema.Cluster, pool schema.Pool) bool {
	switch lb := c.LoadBalancer; {
	case lb.Kind == "":
		return slices.ContainsFunc(c.Sets, func(set *schema.NodeSet) bool { return c.InPool(pool, set) && set.Floating.Wanted() })
	case lb.Kind == schema.EndpointVIP && pool == schema.PoolIngress:
		return lb.Ingress.Floating && c.Distribution().IngressVIP
	default:
		return lb.API.Floating || c.EndpointSet() != nil && c.EndpointSet().Floating.Wanted()
	}
}

// admitOwnCalls gives the expansion a copy of the plan whose access has the cluster's public sources.
func (x *expansion) admitOwnCalls() {
	cluster := *x.Cluster
	names := narrowNames(&cluster)
	if len(names) == 0 {
		return
	}
	routers, floating := x.routersOut(), x.nodeFloatingIPs()
	for _, n := range names {
		admit := func(address netip.Addr) (added bool) {
			if slices.ContainsFunc(slices.Concat(*n.from, cluster.Access.Internal), func(p netip.Prefix) bool { return p.Contains(address) }) {
				return false
			}
			*n.from = append(slices.Clip(*n.from), netip.PrefixFrom(address, address.BitLen()))
			return true
		}
		for _, r := range routers {
			if admit(r.source()) && !x.owns(r.ID) {
				x.notes = append(x.notes, fmt.Sprintf("%s also admits %s, as the nodes reach %s through router %q: so does all else behind it",
					n.field, r.source(), n.name, r.Name))
			}
		}
		for _, address := range floating {
			admit(address)
		}
		if len(routers) == 0 && !cluster.Network.Router {
			x.notes = append(x.notes, fmt.Sprintf("the nodes reach %s from the external address of a router that the project cannot see: %s has to include it", n.name, n.field))
		}
	}
	x.Cluster = &cluster
}

// routersOut returns the routers that lead from the machine network to an external one.
func (x *expansion) routersOut() (found []router) {
	ids := []string{x.existing[routerKey(x.Cluster.Name)].ID}
	if network, _ := x.machineNetwork(); !x.Cluster.Network.Router {
		for _, p := range listingOf[portListing](x.inventory).byID {
			if p.NetworkID == network.ID && p.isInterface() && slices.ContainsFunc(p.addresses(), x.onMachineNetwork) {
				ids = append(ids, p.DeviceID)
			}
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if r := listingOf[routerListing](x.inventory).byID[id]; r.source().IsValid() {
			found = append(found, r)
		}
	}
	return found
}

// nodeFloatingIPs returns those from which the nodes call, whoever attached them.
func (x *expansion) nodeFloatingIPs() (addresses []netip.Addr) {
	add := func(port string) {
		if f, found := listingOf[floatingIPListing](x.inventory).byPort[port]; found {
			addresses = append(addresses, f.Address)
		}
	}
	for _, node := range x.Intents {
		if node.Set.Role != schema.RoleLB {
			add(x.existing[portKey(node.Name)].ID)
		}
	}
	// Where OVN sends a member's call back to that member, it comes from the address that was called.
	if provider, _ := listingOf[balancerListing](x.inventory).providerOf(x); provider == providerOVN {
		add(x.existing[endpointPortKey(x.Cluster.Name, endpointAPI)].ID)
	}
	return addresses
}
