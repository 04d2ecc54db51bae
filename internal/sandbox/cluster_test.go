package sandbox_test

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/dns/v2/recordsets"
	"github.com/gophercloud/gophercloud/v2/openstack/dns/v2/zones"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

// leavesNothing fails unless the inventory holds just the client's network and subnet.
func (c *client) leavesNothing() {
	c.Helper()
	settle()
	if left := c.cloud.Inventory(); len(left) != 2 {
		c.Fatalf("left behind: %v", left)
	}
}

func TestImageIDIsNeverFreeAgain(t *testing.T) {
	simulate(t, func(c *client) {
		ctx := c.Context()
		record := images.CreateOpts{ID: "3f1c1d2e-0000-4000-8000-000000000001", Name: "r", Hidden: new(true), Properties: map[string]string{"k": "v"}}
		must(images.Create(ctx, c.glance, record).Extract())
		for hidden, want := range map[bool]int{false: 0, true: 1} {
			found := must(images.ExtractImages(must(images.List(c.glance, images.ListOpts{Name: "in:q,R", Hidden: hidden}).AllPages(ctx))))
			equal(c, "found", len(found), want)
		}
		equal(c, "delete", images.Delete(ctx, c.glance, record.ID).Err, nil)
		c.wantStatus(images.Create(ctx, c.glance, record).Err, 409)
	})
}

func TestFloatingIPHoldsItsRouter(t *testing.T) {
	simulate(t, func(c *client) {
		ctx, port := c.Context(), must(ports.Get(c.Context(), c.neutron, c.port()).Extract())
		public := must(networks.ExtractNetworks(must(networks.List(c.neutron, networks.ListOpts{Name: "public"}).AllPages(ctx))))[0].ID
		request := floatingips.CreateOpts{FloatingNetworkID: public, PortID: port.ID}
		c.wantStatus(floatingips.Create(ctx, c.neutron, request).Err, 404)

		router := must(routers.Create(ctx, c.neutron, routers.CreateOpts{GatewayInfo: &routers.GatewayInfo{NetworkID: public}}).Extract()).ID
		must(routers.AddInterface(ctx, c.neutron, router, routers.AddInterfaceOpts{SubnetID: port.FixedIPs[0].SubnetID}).Extract())
		ip := must(floatingips.Create(ctx, c.neutron, request).Extract()).ID
		detach := routers.RemoveInterfaceOpts{SubnetID: port.FixedIPs[0].SubnetID}
		c.wantStatus(routers.RemoveInterface(ctx, c.neutron, router, detach).Err, 409)
		c.wantStatus(routers.Delete(ctx, c.neutron, router).Err, 409)

		equal(c, "delete port", ports.Delete(ctx, c.neutron, port.ID).Err, nil)
		equal(c, "released", must(floatingips.Get(ctx, c.neutron, ip).Extract()).PortID, "")
		must(routers.RemoveInterface(ctx, c.neutron, router, detach).Extract())
		equal(c, "delete router", routers.Delete(ctx, c.neutron, router).Err, nil)
		equal(c, "delete address", floatingips.Delete(ctx, c.neutron, ip).Err, nil)
		c.leavesNothing()
	})
}

func TestBulkRulesAreAllOrNothing(t *testing.T) {
	simulate(t, func(c *client) {
		ctx := c.Context()
		group := must(groups.Create(ctx, c.neutron, groups.CreateOpts{Name: "g"}).Extract()).ID
		rule := rules.CreateOpts{SecGroupID: group, Direction: "ingress", EtherType: "IPv4", Protocol: "tcp"}
		c.wantStatus(rules.CreateBulk(ctx, c.neutron, []rules.CreateOpts{rule, rule}).Err, 409)
		equal(c, "the two egress rules", len(must(groups.Get(ctx, c.neutron, group).Extract()).Rules), 2)
		equal(c, "made", len(must(rules.CreateBulk(ctx, c.neutron, []rules.CreateOpts{rule}).Extract())), 1)
		equal(c, "delete", groups.Delete(ctx, c.neutron, group).Err, nil)
		c.leavesNothing()
	})
}

func TestLoadBalancerTakesOneChangeAtATime(t *testing.T) {
	simulate(t, func(c *client) {
		ctx, octavia := c.Context(), must(openstack.NewLoadBalancerV2(c.provider, gophercloud.EndpointOpts{}))
		lb := must(loadbalancers.Create(ctx, octavia, loadbalancers.CreateOpts{VipNetworkID: c.network}).Extract())
		equal(c, "VIP", must(ports.Get(ctx, c.neutron, lb.VipPortID).Extract()).FixedIPs[0].IPAddress, lb.VipAddress)
		listener := listeners.CreateOpts{LoadbalancerID: lb.ID, Protocol: "TCP", ProtocolPort: 6443, DefaultPool: &pools.CreateOpts{
			Protocol: "TCP", LBMethod: "ROUND_ROBIN", Members: []pools.CreateMemberOpts{{Address: "10.0.0.7", ProtocolPort: 6443}},
			Monitor: monitors.CreateOpts{Type: "TCP", Delay: 5, Timeout: 3, MaxRetries: 2},
		}}
		c.wantStatus(listeners.Create(ctx, octavia, listener).Err, 409)
		settle()
		pool := must(listeners.Create(ctx, octavia, listener).Extract()).DefaultPoolID
		settle()

		before := must(loadbalancers.Get(ctx, octavia, lb.ID).Extract()).UpdatedAt
		batch := []pools.BatchUpdateMemberOpts{{Address: "10.0.0.8", ProtocolPort: 6443}}
		equal(c, "batch", pools.BatchUpdateMembers(ctx, octavia, pool, batch).Err, nil)
		c.wantStatus(pools.BatchUpdateMembers(ctx, octavia, pool, batch).Err, 409)
		settle()
		members := must(pools.ExtractMembers(must(pools.ListMembers(octavia, pool, nil).AllPages(ctx))))
		equal(c, "members", len(members), 1)
		equal(c, "member", members[0].Address, "10.0.0.8")
		equal(c, "updated_at moved", must(loadbalancers.Get(ctx, octavia, lb.ID).Extract()).UpdatedAt.After(before), true)

		c.wantStatus(loadbalancers.Delete(ctx, octavia, lb.ID, nil).Err, 400)
		equal(c, "cascade", loadbalancers.Delete(ctx, octavia, lb.ID, loadbalancers.DeleteOpts{Cascade: true}).Err, nil)
		c.leavesNothing()
	})
}

func TestZoneTakesItsRecordsAlong(t *testing.T) {
	simulate(t, func(c *client) {
		ctx, designate := c.Context(), must(openstack.NewDNSV2(c.provider, gophercloud.EndpointOpts{}))
		zone := must(zones.Create(ctx, designate, zones.CreateOpts{Name: "a.example.", Email: "dns@a.example"}).Extract()).ID
		apps := recordsets.CreateOpts{Name: "*.apps.a.example.", Type: "A", Records: []string{"10.0.0.5"}}
		equal(c, "new", must(recordsets.Create(ctx, designate, zone, apps).Extract()).Status, "PENDING")
		c.wantStatus(recordsets.Create(ctx, designate, zone, apps).Err, 409)
		settle()
		pages := must(recordsets.ListByZone(designate, zone, recordsets.ListOpts{Status: "ACTIVE", Limit: 2}).AllPages(ctx))
		equal(c, "with NS and SOA", len(must(recordsets.ExtractRecordSets(pages))), 3)
		must(zones.Delete(ctx, designate, zone).Extract())
		c.leavesNothing()
	})
}
