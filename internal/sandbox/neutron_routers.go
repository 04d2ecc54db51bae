package sandbox

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

type networkRouter struct {
	neutronHeader
	AdminUp bool        `json:"admin_state_up"`
	Gateway *gateway    `json:"external_gateway_info"`
	Routes  []hostRoute `json:"routes"`

	interfaces  []*port
	floatingIPs map[*floatingIP]bool
}

type gateway struct {
	NetworkID string    `json:"network_id"`
	SNAT      *bool     `json:"enable_snat"`
	FixedIPs  []fixedIP `json:"external_fixed_ips"`
}

func routerCollection() collection[networkRouter, *networkRouter] {
	const attributes = "name description admin_state_up external_gateway_info"
	return collection[networkRouter, *networkRouter]{
		path: "/routers", one: "router", many: "routers",
		blank:     func() *networkRouter { return &networkRouter{AdminUp: true, floatingIPs: map[*floatingIP]bool{}} },
		table:     func(c *Cloud) *table[*networkRouter] { return &c.routers },
		creatable: attributes + " availability_zone_hints", updatable: attributes + " routes",
	}
}

func routeRouters(r router) {
	k := routerCollection()
	routeTagged(r, k)
	r.handle("PUT /routers/{id}/add_router_interface", 200, on(k.table, addInterface))
	r.handle("PUT /routers/{id}/remove_router_interface", 200, on(k.table, removeInterface))
}

func (*networkRouter) kind() string { return "router" }

func (*networkRouter) notFound(id string) error {
	return failAs(404, "RouterNotFound", "Router %s could not be found", id)
}

func (r *networkRouter) create(q *call) error {
	if err := q.admit(&r.neutronHeader, "router"); err != nil {
		return err
	}
	if err := r.update(q, &networkRouter{}); err != nil {
		return err
	}
	r.Status = "ACTIVE"
	q.routers.add(r)
	return nil
}

func (r *networkRouter) update(q *call, before *networkRouter) error {
	r.Routes = orEmpty(r.Routes)
	if r.Gateway == before.Gateway {
		return nil
	}
	wanted, old := cmp.Or(r.Gateway, &gateway{}), cmp.Or(before.Gateway, &gateway{})
	switch {
	case wanted.SNAT != nil || wanted.FixedIPs != nil:
		return forbiddenByPolicy("create_router", "external_gateway_info:enable_snat")
	case wanted.NetworkID == old.NetworkID:
		r.Gateway = before.Gateway
		return nil
	case len(r.floatingIPs) > 0:
		return failAs(409, "RouterExternalGatewayInUseByFloatingIp", "Gateway cannot be updated for router %s, "+
			"since a gateway to external network %s is required by one or more floating IPs.", r.ID, old.NetworkID)
	case wanted.NetworkID == "":
		r.Gateway = nil
	default:
		ip, err := q.takeExternalAddress(wanted.NetworkID, "router", netip.Addr{})
		if err != nil {
			return err
		}
		r.Gateway = &gateway{wanted.NetworkID, new(true), []fixedIP{ip}}
	}
	q.markAddresses(old.FixedIPs, false)
	return nil
}

// takeExternalAddress stands for a port that belongs to no project, and that a
// member therefore neither sees nor pays for.
func (q *call) takeExternalAddress(networkID, resource string, wanted netip.Addr) (fixedIP, error) {
	n, err := q.networks.find(q.project, networkID)
	if err != nil {
		return fixedIP{}, err
	}
	if !n.External {
		return fixedIP{}, badRequest(resource, "Network "+n.ID+" is not a valid external network")
	}
	return q.takeAddress(n, fixedIP{n.Subnets[0], wanted})
}

func (r *networkRouter) delete(q *call) error {
	if len(r.interfaces) > 0 {
		var ids []string
		for _, p := range r.interfaces {
			ids = append(ids, p.ID)
		}
		return failAs(409, "RouterInUse", "Router %s has ports still attached: %s", r.ID, strings.Join(ids, ", "))
	}
	if r.Gateway != nil {
		q.markAddresses(r.Gateway.FixedIPs, false)
	}
	q.routers.remove(r)
	return nil
}

type interfaceRequest struct {
	SubnetID string `json:"subnet_id"`
	PortID   string `json:"port_id"`
}

func (r *networkRouter) interfaceOn(subnetID string) *port {
	for _, p := range r.interfaces {
		if p.addressOn(subnetID).IsValid() {
			return p
		}
	}
	return nil
}

func (r *networkRouter) viewInterface(p *port) object {
	id := p.FixedIPs[0].SubnetID
	return object{"id": r.ID, "tenant_id": r.TenantID, "port_id": p.ID, "network_id": p.NetworkID, "subnet_id": id, "subnet_ids": []string{id}}
}

const routerInterface = "network:router_interface"

func addInterface(q *call, r *networkRouter) (any, error) {
	var in interfaceRequest
	if err := q.decode("", &in); err != nil {
		return nil, err
	}
	p, err := q.interfacePort(r, in)
	if err != nil {
		return nil, err
	}
	p.DeviceID, p.DeviceOwner = r.ID, routerInterface // with no agent it stays DOWN
	r.interfaces = append(r.interfaces, p)
	q.revise(&p.neutronHeader)
	q.revise(&r.neutronHeader)
	return r.viewInterface(p), nil
}

// interfacePort returns the port that the request names, or else makes one.
func (q *call) interfacePort(r *networkRouter, in interfaceRequest) (*port, error) {
	if in.PortID != "" {
		p, err := q.ports.find(q.project, in.PortID)
		switch {
		case err != nil:
			return nil, err
		case p.DeviceID != "":
			return nil, failAs(409, "PortInUse", "Unable to complete operation on port %s for network %s. "+
				"Port already has an attached device %s.", p.ID, p.NetworkID, p.DeviceID)
		case len(p.FixedIPs) == 0:
			return nil, badRequest("router", "Router port must have at least one fixed IP")
		}
		return p, q.checkInterface(r, q.subnets.byID[p.FixedIPs[0].SubnetID])
	}
	s, err := q.subnets.find(q.project, in.SubnetID)
	if err != nil {
		return nil, err
	}
	address, err := netip.ParseAddr(string(s.Gateway))
	if err != nil {
		return nil, badRequest("router", "Subnet for router interface must have a gateway IP")
	}
	if err := q.checkInterface(r, s); err != nil {
		return nil, err
	}
	p := newPort()
	p.DeviceOwner, p.PortSecurity, p.FixedIPs = routerInterface, new(false), []fixedIP{{s.ID, address}}
	return p, q.addPort(p, q.project, s.network)
}

func (q *call) checkInterface(r *networkRouter, s *subnet) error {
	for _, p := range r.interfaces {
		switch other := q.subnets.byID[p.FixedIPs[0].SubnetID]; {
		case other == s:
			return badRequest("router", "Router already has a port on subnet "+s.ID)
		case other.prefix.Overlaps(s.prefix):
			return badRequest("router", "Cidr "+s.CIDR+" of subnet "+s.ID+" overlaps with cidr "+other.CIDR+" of subnet "+other.ID)
		}
	}
	return nil
}

func removeInterface(q *call, r *networkRouter) (any, error) {
	var in interfaceRequest
	if err := q.decode("", &in); err != nil {
		return nil, err
	}
	p := r.interfaceOn(in.SubnetID)
	if in.PortID != "" {
		p = q.ports.byID[in.PortID]
		if !slices.Contains(r.interfaces, p) {
			return nil, failAs(404, "RouterInterfaceNotFound", "Router %s does not have an interface with id %s", r.ID, in.PortID)
		}
	}
	if p == nil {
		return nil, failAs(404, "RouterInterfaceNotFoundForSubnet", "Router %s has no interface on subnet %s", r.ID, in.SubnetID)
	}
	for f := range r.floatingIPs {
		if p.addressOn(f.subnetID).IsValid() {
			return nil, failAs(409, "RouterInterfaceInUseByFloatingIP", "Router interface for subnet %s on router %s "+
				"cannot be deleted, as it is required by one or more floating IPs.", f.subnetID, r.ID)
		}
	}
	r.interfaces = without(r.interfaces, p)
	q.removePort(p)
	q.revise(&r.neutronHeader)
	return r.viewInterface(p), nil
}
