package sandbox

import (
	"net/netip"
	"slices"
)

type floatingIP struct {
	neutronHeader
	Address   string   `json:"floating_ip_address"`
	NetworkID string   `json:"floating_network_id"`
	PortID    nullable `json:"port_id"`
	FixedIP   nullable `json:"fixed_ip_address"`
	RouterID  nullable `json:"router_id"`

	external fixedIP
	subnetID string // of the fixed address
}

func floatingCollection() collection[floatingIP, *floatingIP] {
	const attributes = "description port_id fixed_ip_address"
	return collection[floatingIP, *floatingIP]{
		path: "/floatingips", one: "floatingip", many: "floatingips",
		blank:     func() *floatingIP { return &floatingIP{} },
		table:     func(c *Cloud) *table[*floatingIP] { return &c.floatingIPs },
		creatable: attributes + " floating_network_id floating_ip_address subnet_id", updatable: attributes,
	}
}

func (*floatingIP) kind() string { return "floating-ip" }

func (*floatingIP) notFound(id string) error {
	return failAs(404, "FloatingIPNotFound", "Floating IP %s could not be found", id)
}

func (f *floatingIP) create(q *call) error {
	if f.Address != "" && !q.opts.Quirks.ChoosesFloatingIPs {
		return forbiddenByPolicy("create_floatingip", "floating_ip_address")
	}
	wanted, err := netip.ParseAddr(f.Address)
	if f.Address != "" && err != nil {
		return fail(400, "Invalid input for floating_ip_address. Reason: '%s' is not a valid IP address.", f.Address)
	}
	if err := q.admit(&f.neutronHeader, "floatingip"); err != nil {
		return err
	}
	f.external, err = q.takeExternalAddress(f.NetworkID, "floatingip", wanted)
	if err != nil {
		return err
	}
	f.Address, f.Status, f.Revision = f.external.Address.String(), "DOWN", 0
	if err := f.update(q, &floatingIP{}); err != nil {
		q.markAddresses([]fixedIP{f.external}, false)
		return err
	}
	q.floatingIPs.add(f)
	return nil
}

// update moves the address, even if another port has it.
func (f *floatingIP) update(q *call, before *floatingIP) error {
	if f.PortID == "" {
		f.PortID = before.PortID
		q.disassociate(f)
		return nil
	}
	p, err := q.ports.find(q.project, string(f.PortID))
	if err != nil {
		return err
	}
	if f.FixedIP == before.FixedIP {
		if f.PortID == before.PortID {
			return nil
		}
		f.FixedIP = ""
	}
	ip, via, err := q.pathTo(p, f)
	if err != nil {
		return err
	}
	f.PortID = before.PortID
	q.disassociate(f)
	f.PortID, f.FixedIP, f.RouterID, f.subnetID = nullable(p.ID), nullable(ip.Address.String()), nullable(via.ID), ip.SubnetID
	p.floatingIPs, via.floatingIPs[f] = append(p.floatingIPs, f), true
	q.after(q.opts.PendingTime, func() {
		if f.PortID != "" {
			f.Status = "ACTIVE"
		}
	})
	return nil
}

// pathTo finds the port's address for f, and the router that leads to it.
func (q *call) pathTo(p *port, f *floatingIP) (fixedIP, *networkRouter, error) {
	i := slices.IndexFunc(p.FixedIPs, func(ip fixedIP) bool {
		return ip.Address.Is4() && (f.FixedIP == "" || string(f.FixedIP) == ip.Address.String())
	})
	if i < 0 {
		return fixedIP{}, nil, badRequest("floatingip", "Cannot add floating IP to port "+p.ID+" that has no such fixed IPv4 address")
	}
	ip := p.FixedIPs[i]
	for _, other := range p.floatingIPs {
		if other != f && string(other.FixedIP) == ip.Address.String() {
			return ip, nil, failAs(409, "FloatingIPPortAlreadyAssociated", "Cannot associate floating IP %s (%s) with port %s using fixed IP %s, "+
				"as that fixed IP already has a floating IP on external network %s.", f.Address, f.ID, p.ID, ip.Address, f.NetworkID)
		}
	}
	for r := range q.routers.all() {
		if r.Gateway != nil && r.Gateway.NetworkID == f.NetworkID && r.interfaceOn(ip.SubnetID) != nil {
			return ip, r, nil
		}
	}
	return ip, nil, failAs(404, "ExternalGatewayForFloatingIPNotFound", "External network %s is not reachable from subnet %s.  "+
		"Therefore, cannot associate Port %s with a Floating IP.", f.NetworkID, ip.SubnetID, p.ID)
}

func (c *Cloud) disassociate(f *floatingIP) {
	if p := c.ports.byID[string(f.PortID)]; p != nil {
		p.floatingIPs = without(p.floatingIPs, f)
		delete(c.routers.byID[string(f.RouterID)].floatingIPs, f)
	}
	f.PortID, f.FixedIP, f.RouterID, f.Status = "", "", "", "DOWN"
}

func (f *floatingIP) delete(q *call) error {
	q.disassociate(f)
	q.markAddresses([]fixedIP{f.external}, false)
	q.floatingIPs.remove(f)
	return nil
}
