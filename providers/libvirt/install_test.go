package libvirt

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func installFixture(t *testing.T, plan string) fixture {
	t.Helper()
	return newFixture(t, `openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull.json"}, nodes: ctlplane: {}, `+plan)
}

// beforeInstaller expands while the nodes wait for their assets.
func (s fixture) beforeInstaller() (providers.Expansion, map[providers.Key]providers.Resource) {
	request := s.request()
	for i, node := range request.Intents {
		request.Intents[i].Serves = node.Set.Asset == ""
	}
	x, resources := s.Expand(request), map[providers.Key]providers.Resource{}
	for _, r := range x.Resources {
		resources[r.Key] = r
	}
	return x, resources
}

func TestAnInstallHasItsAPIAndNamesBeforeAnyNode(t *testing.T) {
	const (
		bridge = `network: existing: "bridge:br0", `
		vips   = `openshift: platform: "baremetal", nodes: ctlplane: replicas: 3, `
	)
	for _, test := range []struct{ plan, api, apps string }{
		{`loadBalancer: kind: "vm"`, "10.0.0.2", "10.0.0.2"},
		{vips + `loadBalancer: {kind: "vip", apiAddress: "10.0.0.8", ingressAddress: "10.0.0.9"}`, "10.0.0.8", "10.0.0.9"},
		{`loadBalancer: {kind: "external", apiAddress: "192.0.2.1", ingressAddress: "192.0.2.2"}`, "192.0.2.1", "192.0.2.2"},
		{`loadBalancer: kind: "external"`, "", "none"},
		{bridge + `loadBalancer: {kind: "external", apiAddress: "192.0.2.1"}`, "192.0.2.1", ""},
		{bridge + `loadBalancer: kind: "vm", nodes: lb: pins: "edge-lb-0": {mac: "52:54:00:00:00:01", address: "192.0.2.7"}`, "192.0.2.7", ""},
		{bridge + `loadBalancer: kind: "vm"`, "", ""},
	} {
		s := installFixture(t, test.plan)
		x, resources := s.beforeInstaller()
		want, _ := netip.ParseAddrPort(test.api + ":6443")
		if x.API != (providers.API{Internal: want, Public: want}) || s.Expand(s.request()).API != x.API {
			t.Errorf("%s: the API is %v", test.plan, x.API)
		}
		network, names := resources[networkKey("edge")], resources[apiNameKey]
		if apps, _ := (providers.Object{Fields: network.Fields}).Field(fieldApps); apps != test.apps {
			t.Errorf("%s: *.apps leads to %q", test.plan, apps)
		}
		if test.api == "" || test.apps == "" {
			continue
		}
		if names.Summary != "api and api-int.edge.example.com at "+test.api || names.Mark.Node != "" || fmt.Sprint(names.Needs) != "[network edge]" {
			t.Errorf("%s: the names are %+v", test.plan, names)
		}
	}
}

func TestAnLBNodeThatNeedsNoPinIsNotNoted(t *testing.T) {
	s := installFixture(t, `network: existing: "bridge:br0", loadBalancer: kind: "vm"`)
	s.objects = []providers.Object{{
		Key: nodeKey("edge-lb-0"), Mark: providers.Mark{Set: "lb", Role: schema.RoleLB}, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.8")},
	}}
	if x, _ := s.beforeInstaller(); strings.Contains(fmt.Sprint(x.Notes), "the API is at") {
		t.Errorf("the notes are %q", x.Notes)
	}
}

// withNetworkOf gives the host the running network of another plan.
func (s fixture) withNetworkOf(t *testing.T, plan string) *network {
	t.Helper()
	built := installFixture(t, plan).expand()["network edge"].Spec.(*networkSpec)
	s.networks = []*network{{Network: built.Network, live: &built.Network, mark: &mark{Fleet: "acme", Cluster: "edge", Pool: "default"}}}
	return s.networks[0]
}

func TestAnInstallWaitsForTheNetworkToServeIngress(t *testing.T) {
	const plan = `loadBalancer: {kind: "external", apiAddress: "192.0.2.1", ingressAddress: "192.0.2.%d"}`
	for _, test := range []struct {
		live    int
		infraID string
		held    bool
	}{{2, "", false}, {3, "", true}, {3, "edge-abcde", false}} {
		s := installFixture(t, fmt.Sprintf(plan, 2))
		s.withNetworkOf(t, fmt.Sprintf(plan, test.live))
		s.objects = []providers.Object{{Key: nodeKey("edge-bootstrap"), Mark: providers.Mark{InfraID: test.infraID}}}
		_, resources := s.beforeInstaller()
		if why := resources[nodeKey("edge-ctlplane-0")].Blocked; strings.Contains(why, "runs with 192.0.2.3 for *.apps") != test.held || !test.held && why != "" {
			t.Errorf("%+v: the ctlplane is held by %q", test, why)
		}
	}
}

func TestAPersonsEntryHoldsTheAPIsNames(t *testing.T) {
	for hosts, held := range map[string]bool{"api-int": true, "printer": false, "api api-int": false} {
		s := installFixture(t, `loadBalancer: kind: "vm"`)
		entry := libvirtxml.NetworkDNSHost{IP: "10.0.0.2"}
		for host := range strings.FieldsSeq(hosts) {
			entry.Hostnames = append(entry.Hostnames, libvirtxml.NetworkDNSHostHostname{Hostname: host + ".edge.example.com"})
		}
		s.withNetworkOf(t, `loadBalancer: kind: "vm"`).DNS.Host = []libvirtxml.NetworkDNSHost{entry}
		if _, resources := s.beforeInstaller(); (resources[apiNameKey].Blocked != "") != held {
			t.Errorf("beside an entry for %s the names are held by %q", hosts, resources[apiNameKey].Blocked)
		}
	}
}

func TestWhatAnImagesNameTells(t *testing.T) {
	const build = "rhcos-9.6.20250523-0-qemu.x86_64.qcow2"
	named := providers.Image{Distro: "rhcos", Version: "9.6.20250523-0", Architecture: "x86_64"}
	packed := named
	packed.Format, packed.SHA256 = "qcow2.gz", "digest"
	for i, want := range map[image]providers.Image{
		{Source: schema.ImageSource{Volume: build}}:                                                        named,
		{Source: schema.ImageSource{URL: "https://example.com/" + build + ".gz?x=1"}, Digest: "digest"}:    packed,
		{Source: schema.ImageSource{File: "/srv/rhcos-4.22.0-x86_64-qemu.x86_64.qcow2"}, Digest: "digest"}: {Format: "qcow2", SHA256: "digest"},
		{Source: schema.ImageSource{File: "os.img.xz"}, Digest: "digest"}:                                  {},
		{fault: "there is none"}: {},
	} {
		inv := &inventory{images: map[string]image{"os": i}}
		if got := inv.DescribeImage(&schema.NodeSet{Machine: schema.Machine{Image: "os"}}); got != want {
			t.Errorf("%+v is %+v, want %+v", i, got, want)
		}
	}
}
