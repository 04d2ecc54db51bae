package libvirt

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func kubeadmFixture(t *testing.T, plan string) fixture {
	t.Helper()
	return newFixture(t, `kubeadm: {}, machine: kubernetesVersion: "1.34.3", nodes: {ctlplane: {}, worker: {}}, `+plan)
}

// withAPIName gives the host the cluster's network, with api at an address.
func (s fixture) withAPIName(address string) {
	own := &network{Network: s.expand()["network edge"].Spec.(*networkSpec).Network, mark: &mark{Fleet: "acme", Cluster: "edge", Pool: "default"}}
	own.DNS.Host = []libvirtxml.NetworkDNSHost{{IP: address, Hostnames: []libvirtxml.NetworkDNSHostHostname{{Hostname: "api.edge.internal"}}}}
	s.networks = []*network{own}
}

func TestTheAPIIsKnownBeforeAnyNode(t *testing.T) {
	const (
		bridge = `network: existing: "bridge:br0", `
		pinned = `loadBalancer: kind: "vm", nodes: lb: pins: "edge-lb-0": {mac: "52:54:00:00:00:01", address: "192.0.2.7"}`
	)
	for _, test := range []struct {
		plan, api string
		apps      bool
	}{
		{``, "10.0.0.2:6443", false},
		{`ports: api: 7443, loadBalancer: {kind: "vip", apiAddress: "10.0.0.9"}`, "10.0.0.9:7443", false},
		{`nodes: worker: pins: "edge-worker-0": address: "10.0.0.2"`, "10.0.0.3:6443", false},
		{`loadBalancer: kind: "vm"`, "10.0.0.2:6443", true},
		{`loadBalancer: {kind: "external", apiAddress: "192.0.2.1"}`, "192.0.2.1:6443", true},
		{bridge + `loadBalancer: {kind: "vip", apiAddress: "192.0.2.9"}`, "192.0.2.9:6443", false},
		{bridge + `loadBalancer: {kind: "external", apiAddress: "192.0.2.1"}`, "192.0.2.1:6443", true},
		{bridge + pinned, "192.0.2.7:6443", false},
	} {
		s := kubeadmFixture(t, test.plan)
		x, want := s.Expand(s.request()), netip.MustParseAddrPort(test.api)
		if x.API != (providers.API{Internal: want, Public: want}) || x.Endpoints[0].Address != test.api {
			t.Errorf("%s: the API is %v, and status shows %v", test.plan, x.API, x.Endpoints)
		}
		if apps := strings.Contains(fmt.Sprint(x.Endpoints), "*.apps"); apps != test.apps {
			t.Errorf("%s: status shows %v", test.plan, x.Endpoints)
		}
		s.siteName = "away"
		if x := s.Expand(s.request()); x.API.Known() {
			t.Errorf("%s: another host than the cluster's has the API %v", test.plan, x.API)
		}
	}
	if got := kubeadmFixture(t, "").addresses(); got != "api=2 apps=none ctlplane-0=4 worker-0=5" {
		t.Errorf("the addresses are %s", got)
	}
	s := newFixture(t, `loadBalancer: kind: "vip", nodes: ctlplane: {}`)
	if x := s.Expand(s.request()); x.API.Known() || len(x.Addresses) > 0 {
		t.Errorf("a cluster without kubeadm has the API %v, and would record %v", x.API, x.Addresses)
	}
}

func TestPinsDoNotMoveTheAPI(t *testing.T) {
	for _, test := range []struct{ before, added, node, blocked string }{
		{``, `nodes: worker: pins: "edge-worker-0": address: "10.0.0.2"`, "edge-worker-0", "which is the API's address"},
		{`loadBalancer: kind: "vm", `, `nodes: worker: pins: "edge-worker-0": address: "10.0.0.2"`, "edge-worker-0", "which is the API's address"},
		{`loadBalancer: kind: "vm", `, `nodes: lb: pins: "edge-lb-0": address: "10.0.0.9"`, "edge-lb-0", "the API stays at 10.0.0.2"},
	} {
		before := kubeadmFixture(t, test.before)
		first := before.Expand(before.request())
		for _, keeper := range []string{"the record", "the network"} {
			s := kubeadmFixture(t, test.before+test.added)
			request := s.request()
			if keeper == "the record" {
				request.Addresses = first.Addresses
			} else {
				s.withAPIName(first.API.Internal.Addr().String())
			}
			x := s.Expand(request)
			i := slices.IndexFunc(x.Resources, func(r providers.Resource) bool { return r.Key == addressKey(test.node) })
			if x.API != first.API || !strings.Contains(x.Resources[i].Blocked, test.blocked) {
				t.Errorf("%s, by %s: the API is %v, and the node is blocked by %q", test.added, keeper, x.API, x.Resources[i].Blocked)
			}
		}
	}
}

func TestANodeIsNotReplacedForAPinOnTheAPI(t *testing.T) {
	s := kubeadmFixture(t, `nodes: ctlplane: pins: "edge-ctlplane-0": address: "10.0.0.2"`)
	s.withAPIName("10.0.0.2")
	vm := s.built(t, "")
	vm.Mark.Inputs = nil
	if changes, err := s.Drift(s.cluster, s.cluster.Set("ctlplane"), vm); err == nil || !strings.Contains(err.Error(), "the API's address") {
		t.Errorf("the drift is %v, %v", changes, err)
	}
}

// The planner has to see the new address before the lb node is replaced for it.
func TestAStatedAddressShowsBesideTheOldLBNode(t *testing.T) {
	s := kubeadmFixture(t, `loadBalancer: {kind: "vm", apiAddress: "10.0.0.9"}`)
	s.withAPIName("10.0.0.2")
	s.networks[0].IPs[0].DHCP = &libvirtxml.NetworkDHCP{Hosts: []libvirtxml.NetworkDHCPHost{{Name: "edge-lb-0", MAC: "52:54:00:00:00:01", IP: "10.0.0.2"}}}
	s.objects = []providers.Object{{Key: nodeKey("edge-lb-0"), Phase: providers.Ready}}
	if api := s.Expand(s.request()).API.Internal; api.String() != "10.0.0.9:6443" {
		t.Errorf("the API is at %s", api)
	}
}

func TestAnLBNodeWithoutItsPinIsNoted(t *testing.T) {
	s := kubeadmFixture(t, `network: existing: "bridge:br0", loadBalancer: kind: "vm"
		nodes: lb: pins: "edge-lb-0": {mac: "52:54:00:00:00:01", address: "192.0.2.7"}`)
	for address, noted := range map[string]bool{"192.0.2.7": false, "192.0.2.8": true} {
		s.objects = []providers.Object{{
			Key: nodeKey("edge-lb-0"), Mark: providers.Mark{Set: "lb", Role: schema.RoleLB}, Addresses: []netip.Addr{netip.MustParseAddr(address)},
		}}
		x := s.Expand(s.request())
		if x.API.Internal.String() != "192.0.2.7:6443" || strings.Contains(fmt.Sprint(x.Notes), "and the API is at") != noted {
			t.Errorf("with the lb node at %s the API is %v, and the notes are %q", address, x.API, x.Notes)
		}
	}
}
