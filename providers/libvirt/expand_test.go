package libvirt

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/go-cmp/cmp"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A fixture is a plan and an inventory, with no host behind it.
type fixture struct {
	*inventory
	cluster *schema.Cluster
	now     time.Time
}

func newFixture(t *testing.T, cluster string) fixture {
	t.Helper()
	plan := `package plans
		fleet: name: "acme"
		site: [=~"home|away"]: libvirt: flavors: small: {cpus: 2, memoryMiB: 2048, diskGiB: 20}
		site: {home: _, away: _}
		cluster: edge: {site: "home", machine: {image: "os", flavor: *"small" | string}, ` + cluster + "}"
	fleet := new(load.Loader).Load(t.Context(), load.Source{FS: fstest.MapFS{"plan.cue": {Data: []byte(plan)}}, Dir: "."})
	if len(fleet.Clusters) != 1 {
		t.Fatal(fleet.Problems)
	}
	return fixture{cluster: fleet.Clusters[0], inventory: &inventory{
		siteName: "home", site: fleet.Sites["home"].Libvirt, fleet: "acme", pool: pool{exists: true, dir: "/pool"},
		host:   host{Engine: "kvm", Arch: "x86_64", Machine: "q35", CPUMode: "host-passthrough", MemoryMiB: 8192},
		images: map[string]image{"os": {Source: schema.ImageSource{Volume: "os"}}},
	}}
}

// request asks for the nodes of a first creation.
func (s fixture) request() providers.Request {
	request := providers.Request{Fleet: s.fleet, Cluster: s.cluster, Now: s.now, Objects: s.objects}
	for _, set := range s.cluster.Sets {
		for _, name := range s.cluster.FreeNames(set, set.Replicas, nil) {
			request.Intents = append(request.Intents, providers.Intent{Name: name, Set: set, Serves: true})
		}
	}
	return request
}

func (s fixture) expand() map[string]providers.Resource {
	resources := map[string]providers.Resource{}
	for _, resource := range s.Expand(s.request()).Resources {
		resources[string(resource.Kind)+" "+resource.Name] = resource
	}
	return resources
}

// addresses words where the names and the nodes end up, by the last number of each address.
func (s fixture) addresses() string {
	var words []string
	for key, r := range s.expand() {
		for _, field := range r.Fields {
			if field.Name == "address" || field.Name == "*.apps" {
				name := strings.NewReplacer("address edge-", "", "dns ", "", "network edge", "apps").Replace(key)
				words = append(words, name+"="+strings.TrimPrefix(field.Value, "10.0.0.")+r.Blocked)
			}
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func TestAddresses(t *testing.T) {
	for plan, want := range map[string]string{
		`nodes: {ctlplane: {}, worker: {}}`:                             "api=4 apps=4 ctlplane-0=4 worker-0=5",
		`nodes: {bootstrap: {}, ctlplane: {}}`:                          "api=5 apps=4 bootstrap=5 ctlplane-0=4",
		`loadBalancer: kind: "vm", nodes: ctlplane: replicas: 3`:        "api=2 apps=2 ctlplane-0=4 ctlplane-1=5 ctlplane-2=6 lb-0=2",
		`loadBalancer: {kind: "vip", apiAddress: "10.0.0.4"}`:           "api=4 apps=2 ctlplane-0=5",
		`loadBalancer: {kind: "vip", apiAddress: "10.0.0.3"}`:           "api=3 apps=2 ctlplane-0=4",
		`loadBalancer: kind: "external"`:                                "apps=none ctlplane-0=4",
		`nodes: ctlplane: pins: "edge-ctlplane-0": address: "10.0.0.9"`: "api=9 apps=9 ctlplane-0=9",
		`nodes: worker: pins: "edge-worker-0": address: "10.0.0.5"`:     "api=4 apps=4 ctlplane-0=4 worker-0=5",
		`nodes: worker: pins: "edge-worker-0": address: "10.0.0.4"`:     "api=5 apps=5 ctlplane-0=5 worker-0=4",
		`network: cidr: "10.0.0.0/29", nodes: worker: replicas: 4`:      "api=4 apps=4 ctlplane-0=4 worker-0=5 worker-1=6 worker-2=3 worker-3=2",
	} {
		if got := newFixture(t, "nodes: ctlplane: {}, "+plan).addresses(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", plan, got, want)
		}
	}
}

func TestAddressesThatAreTaken(t *testing.T) {
	s := newFixture(t, `network: cidr: "10.0.0.0/29", nodes: {ctlplane: {}, worker: {replicas: 4, pins: "edge-worker-3": address: "10.0.0.2"}}`)
	own := &network{Network: s.expand()["network edge"].Spec.(*networkSpec).Network, mark: &mark{Fleet: "acme", Cluster: "edge", Pool: "default"}}
	own.IPs[0].DHCP = &libvirtxml.NetworkDHCP{Hosts: []libvirtxml.NetworkDHCPHost{
		{Name: "edge-worker-1", MAC: "52:54:00:00:00:01", IP: "10.0.0.6"}, {Name: "printer", MAC: "52:54:00:00:00:02", IP: "10.0.0.2"},
	}}
	own.leases = []virt.NetworkDhcpLease{{Ipaddr: "10.0.0.5", Mac: virt.OptString{"52:54:00:00:00:03"}}}
	s.networks = []*network{own}
	s.collectNetworks()
	resources := s.expand()
	for node, want := range map[string]string{
		"worker-0": "10.0.0.3", "worker-1": "10.0.0.6", "worker-2": "has no free address", "worker-3": "is reserved for printer",
	} {
		if r := resources["address edge-"+node]; !strings.Contains(r.Summary+r.Blocked, want) {
			t.Errorf("%s has %q, blocked by %q; want %q", node, r.Summary, r.Blocked, want)
		}
	}
	if len(s.objects) != 2 {
		t.Errorf("a person's reservation counts as the cluster's: %+v", s.objects)
	}
}

func TestFaults(t *testing.T) {
	running := func(n libvirtxml.Network) *network { return &network{Network: n, live: &n} }
	for plan, want := range map[string]string{
		`network: cidr: "192.168.0.0/16"`:                           "overlaps that of the host's network default",
		`network: existing: "lan"`:                                  `there is no network "lan": the host has default, off`,
		`network: existing: "off"`:                                  "network off is not running",
		`machine: networks: ["default", "storage"]`:                 `there is no network "storage"`,
		`network: existing: "default", nodes: worker: site: "away"`: "cannot span hosts",
		`machine: uefi: true`:                                       "no UEFI firmware",
		`machine: flavor: "large"`:                                  `has no flavor "large"`,
		`machine: {flavor: "large", memoryMiB: 512}`:                "",
	} {
		s := newFixture(t, "nodes: ctlplane: {}, "+plan)
		s.networks = []*network{{Network: libvirtxml.Network{Name: "off"}}, running(libvirtxml.Network{
			Name: "default", Forward: &libvirtxml.NetworkForward{}, IPs: []libvirtxml.NetworkIP{{Address: "192.168.122.1", Netmask: "255.255.255.0"}},
		})}
		resources := s.expand()
		if got := resources["network edge"].Fault + resources["node edge-ctlplane-0"].Fault; !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q, want %q", plan, got, want)
		}
	}
}

// built returns the fixture with the VM that another plan gave its ctlplane.
func (s fixture) built(t *testing.T, plan string) providers.Object {
	r := newFixture(t, "nodes: ctlplane: {}, "+plan).expand()["node edge-ctlplane-0"]
	spec, m := r.Spec.(*nodeSpec), newMark(r.Mark, "default")
	m.RootGiB = spec.Size.DiskGiB
	d := &domain{Domain: *spec.definition(m, "/pool", schema.BootIgnition), mark: m}
	d.Memory.Value <<= 10 // libvirt tells it in KiB
	s.domains = []*domain{d}
	vm := d.object(virt.DomainRunning, 0)
	vm.Addresses = []netip.Addr{netip.MustParseAddr("10.0.0.4")}
	return vm
}

func TestDrift(t *testing.T) {
	sized := func(cpus, memory, disk int) string {
		return fmt.Sprintf("nodes: ctlplane: {cpus: %d, memoryMiB: %d, diskGiB: %d}", cpus, memory, disk)
	}
	for plan, want := range map[string]string{
		sized(2, 2048, 20):                          "",
		`machine: {zones: ["a"], autostart: false}`: "",
		sized(4, 2048, 30):                          "resize cpus 2 -> 4; resize diskGiB 20 -> 30; ",
		sized(2, 2048, 10):                          "recreate diskGiB 20 -> 10; ",
		sized(2, 9000, 20):                          "edge-ctlplane-0 cannot grow by 6952 MiB, as the host has 6144 free",
		`machine: uefi: true`:                       "the host has no UEFI firmware for guests: install OVMF (edk2) there",
		`network: existing: "bridge:br0"`:           "recreate network " + networkName(providers.Mark{Fleet: "acme", Cluster: "edge"}) + " -> bridge:br0; ",
		`nodes: ctlplane: pins: "edge-ctlplane-0": address: "10.0.0.4"`: "",
		`nodes: ctlplane: pins: "edge-ctlplane-0": address: "10.0.0.9"`: "recreate address 10.0.0.4 -> 10.0.0.9; ",

		// What onCreate names is no step that has to fit, and hides none that has.
		sized(2, 9000, 20) + `, nodes: ctlplane: onCreate: ["flavor"]`:                            "resize memoryMiB 2048 -> 9000; ",
		sized(2, 9000, 20) + `, nodes: ctlplane: {onCreate: ["sshKeys"], sshKeys: ["ssh-rsa A"]}`: "edge-ctlplane-0 cannot grow by 6952 MiB, as the host has 6144 free",
	} {
		s := newFixture(t, "nodes: ctlplane: {}, "+plan)
		changes, err := s.Drift(s.cluster, s.cluster.Sets[0], s.built(t, ""))
		got := ""
		for _, change := range changes {
			got += fmt.Sprintf("%s %s; ", change.Effect, change)
		}
		if err != nil {
			got = err.Error()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", plan, diff)
		}
	}
}

func TestAnLBNodeStaysWhileTheRunningNetworkLeadsIngressToIt(t *testing.T) {
	built := newFixture(t, `loadBalancer: kind: "vm", nodes: ctlplane: replicas: 3`).expand()["network edge"].Spec.(*networkSpec)
	owner := providers.Mark{Fleet: "acme", Cluster: "edge"}
	for kind, stays := range map[string]bool{"vm": false, "vip": false, "external": true} {
		s := newFixture(t, `loadBalancer: kind: "`+kind+`", nodes: ctlplane: replicas: 3`)
		own := &network{Network: built.Network, live: &built.Network, mark: newMark(owner, s.site.Pool)}
		s.networks = []*network{own}
		route := s.Expand(providers.Request{Fleet: s.fleet, Cluster: s.cluster, Objects: []providers.Object{
			{Key: nodeKey("edge-lb-0"), Mark: providers.Mark{Role: schema.RoleLB}},
			{Key: addressKey("edge-lb-0"), Fields: []providers.Field{{Name: "address", Value: "10.0.0.2"}}},
		}}).Route
		if strings.Contains(route.Blocked, "edge-lb-0") != stays {
			t.Errorf("with %s the old endpoint is blocked by %q", kind, route.Blocked)
		}
	}
}

func TestCertificatesExpireByTheRequestsTime(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	for _, year := range []int{2001, 2101} { // no clock is on the right side of both
		end := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		template := &x509.Certificate{NotAfter: end}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		s := newFixture(t, "nodes: ctlplane: {}")
		certificate := schema.NewFile("tls.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		s.cluster.Sets[0].Machine.Files = []schema.NodeFile{{Path: "/etc/tls.crt", Mode: 0o644, Content: certificate}}
		for _, offset := range []time.Duration{-time.Hour, time.Hour} {
			s.now = end.Add(offset)
			blocked := s.expand()["node edge-ctlplane-0"].Blocked
			if strings.Contains(blocked, "expired on") != s.now.After(end) {
				t.Errorf("at %v, a certificate that ends at %v blocks with %q", s.now, end, blocked)
			}
		}
	}
}
