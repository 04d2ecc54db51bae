package openstack

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

func TestAPIComesBeforeTheNodes(t *testing.T) {
	floating, own, lb := schema.Frontend{Floating: true}, portKey("edge-api"), portKey("edge-lb-0")
	for name, c := range map[string]struct {
		endpoint schema.LoadBalancer
		// port has the address, and balancer the members.
		port, balancer providers.Key
	}{
		"vip":         {endpoint: schema.LoadBalancer{Kind: schema.EndpointVIP, API: floating}, port: own},
		"private vip": {endpoint: schema.LoadBalancer{Kind: schema.EndpointVIP}, port: own},
		"octavia":     {schema.LoadBalancer{Kind: schema.EndpointOctavia, API: floating}, own, balancerKey("edge")},
		"vm":          {schema.LoadBalancer{Kind: schema.EndpointVM, API: floating, Image: "haproxy"}, lb, backendsKey("edge-lb-0")},
		"external":    {endpoint: schema.LoadBalancer{Kind: schema.EndpointExternal, API: schema.Frontend{Address: netip.MustParseAddr("192.0.2.7")}}},
	} {
		t.Run(name, func(t *testing.T) {
			withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
				p := newPerson(t, site)
				zone, roles := p.makeZone(), []schema.Role{schema.RoleCtlplane}
				if c.port == lb {
					roles = []schema.Role{schema.RoleLB, schema.RoleCtlplane}
				}
				d := newKubeadmDriver(p, c.endpoint, roles...)
				d.Cluster.DNS = schema.DNS{Domain: zone.label(), Zone: zone.label(), TTL: 60}
				if early := d.look().API; c.port.Name != "" && early != (providers.API{}) {
					t.Errorf("before anything is built the API is %v", early)
				}

				view := d.converge()
				internal := c.endpoint.API.Address
				if c.port.Name != "" {
					internal = view.Object(c.port).Addresses[0]
				}
				public := internal
				if c.endpoint.API.Floating {
					public = view.Object(floatingIPKey("edge-api")).Floating
				}
				want := providers.API{Internal: netip.AddrPortFrom(internal, 6443), Public: netip.AddrPortFrom(public, 6443)}
				if d.api = view.API; d.api != want || !d.api.Known() {
					t.Fatalf("without nodes the API is %v, want %v", d.api, want)
				}
				if needs := d.look().Resource(nodeKey("edge-ctlplane-0")).Needs; c.balancer.Name != "" && !slices.Contains(needs, c.balancer) {
					t.Errorf("init would not wait for its balancer: it needs %v", needs)
				}

				view = d.converge()
				if c.balancer.Name != "" && !slices.Contains(view.Object(c.balancer).Needs, portKey("edge-ctlplane-0")) {
					t.Errorf("the first ctlplane is no member of %+v", view.Object(c.balancer))
				}
				if view.API != want {
					t.Errorf("with nodes the API is %v, want %v", view.API, want)
				}
			})
		})
	}
}

func TestAPIWaitsForItsFloatingIP(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVIP, API: schema.Frontend{Floating: true}})
		p.remove(floatingIPKind{}.url(d.converge().Object(floatingIPKey("edge-api"))))
		if api := d.look().API; api != (providers.API{}) {
			t.Errorf("without the floating IP the API is %v", api)
		}
	})
}

func TestAPIOnADualStack(t *testing.T) {
	for _, stated := range []netip.Addr{{}, netip.MustParseAddr("fd00:1::5")} {
		asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
			d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVIP, API: schema.Frontend{Address: stated}})
			d.Cluster.Network.CIDR6, d.Cluster.Network.IPv6Mode = "fd00:1::/64", "dhcpv6-stateful"
			if api := d.converge().API; !api.Known() || api.Internal.Addr().Is6() != stated.Is6() || api.Public != api.Internal {
				t.Errorf("with the address %v the API is %v", stated, api)
			}
		})
	}
}

func TestAPIOutlastsTheLBNode(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVM, API: schema.Frontend{Floating: true}, Image: "haproxy"}, schema.RoleLB, schema.RoleCtlplane)
		first := d.build().Object(portKey("edge-lb-0"))
		p.must(cloud.DeleteServer("edge-lb-0"))
		if api := d.look().API; api != d.api {
			t.Errorf("between two lb nodes the API is %v, and was %v", api, d.api)
		}
		p.remove(portKind{}.url(first))
		if api := d.converge().API; api != d.api {
			t.Errorf("on a new port the API is %v, and was %v", api, d.api)
		}
	})
}

func TestOneVirtualIP(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		floating := schema.Frontend{Floating: true}
		d := newKubeadmDriver(p, schema.LoadBalancer{Kind: schema.EndpointVIP, API: floating, Ingress: floating}, schema.RoleCtlplane, schema.RoleArbiter)
		d.Cluster.DNS.Domain = "example.com"
		view := d.build()
		for _, o := range view.Objects {
			if strings.Contains(o.Name, endpointIngress) {
				t.Errorf("the cluster has %s", o.Key)
			}
		}
		if slices.ContainsFunc(view.Endpoints, func(e providers.Endpoint) bool { return strings.HasPrefix(e.Name, "*.apps") }) {
			t.Errorf("the status has %v", view.Endpoints)
		}
		for node, want := range map[string]bool{"ctlplane-0": true, "arbiter-0": false, "worker-0": false} {
			if pairs := d.pairsOf(node); slices.Contains(pairs, d.api.Internal.Addr().String()) != want {
				t.Errorf("%s has the pairs %v", node, pairs)
			}
		}
	})
}
