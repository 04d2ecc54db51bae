package libvirt

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/vincent-petithory/dataurl"
	"libvirt.org/go/libvirtxml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const withProxy = `loadBalancer: kind: "vm", nodes: ctlplane: replicas: 3, `

// bootFiles returns the files and units in a new node's boot data, by path or name.
func bootFiles(t *testing.T, node providers.Resource) map[string]string {
	t.Helper()
	data, err := node.Spec.(*nodeSpec).Boot.Render(nil)
	if err != nil {
		t.Fatal(err, node.Fault)
	}
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
		Systemd struct {
			Units []struct{ Name, Contents string }
		}
	}
	if err := json.Unmarshal(data.Bytes, &config); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range config.Storage.Files {
		content, err := dataurl.DecodeString(file.Contents.Source)
		if err != nil {
			t.Fatal(err)
		}
		files[file.Path] = string(content.Data)
	}
	for _, unit := range config.Systemd.Units {
		files[unit.Name] = unit.Contents
	}
	return files
}

func foreignNetworks(t *testing.T) (networks []*network) {
	const served = `<ip address="192.168.122.1" prefix="24"><dhcp/></ip>`
	for name, body := range map[string]string{
		"default": served,
		"lan":     `<forward mode="route"/><domain name="lan.example"/><ip family="ipv6" address="fd00::1"><dhcp/></ip>` + served,
		"mute":    `<domain name="lan.example"/><dns enable="no"/>` + served,
		"bridged": `<forward mode="bridge"/>`,
	} {
		n := &network{}
		if err := n.Unmarshal("<network><name>" + name + "</name>" + body + "</network>"); err != nil {
			t.Fatal(err)
		}
		n.live = &n.Network
		networks = append(networks, n)
	}
	return networks
}

func TestAnLBNodeNamesItsMembersInFull(t *testing.T) {
	const domain, own, theirs, resolvers = `dns: domain: "example.com", `, "nameserver network 10.0.0.1:53", "nameserver network 192.168.122.1:53", "parse-resolv-conf"
	const inFull, searched = "edge-ctlplane-2.edge.example.com:6443", `"edge-ctlplane-2${SEARCH_SUFFIX}:6443"`
	for plan, want := range map[string]struct{ asks, member string }{
		``:                                      {own, "edge-ctlplane-2.edge.internal:6443"},
		domain:                                  {own, inFull},
		domain + `network: existing: "default"`: {theirs, "edge-ctlplane-2:6443"},
		domain + `network: existing: "lan"`:     {theirs, "edge-ctlplane-2.lan.example:6443"},
		domain + `network: existing: "lan", nodes: worker: site: "away"`: {resolvers, inFull},
		domain + `network: existing: "mute"`:                             {resolvers, inFull},
		domain + `network: existing: "bridge:br0"`:                       {resolvers, inFull},
		`network: existing: "bridge:br0"`:                                {resolvers, searched},
		`network: existing: "bridged"`:                                   {resolvers, searched},
	} {
		s := newFixture(t, withProxy+plan)
		s.networks = foreignNetworks(t)
		files := bootFiles(t, s.expand()["node edge-lb-0"])
		config := files["/etc/haproxy/haproxy.cfg"]
		for _, line := range []string{want.asks, "server edge-ctlplane-2 " + want.member} {
			if !strings.Contains(config, "\n  "+line+"\n") {
				t.Errorf("%s: want %q in:\n%.900s", plan, line, config)
			}
		}
		unit := files["haproxy.service"]
		searches := strings.Contains(unit, "search.sh /etc/resolv.conf /run/haproxy.env\n") && strings.Contains(unit, " --env-file /run/haproxy.env ")
		if searches != (want.member == searched) || searches != (files["/etc/haproxy/search.sh"] != "") {
			t.Errorf("%s: the unit is:\n%s", plan, unit)
		}
	}
}

func TestAnLBNodeAdmitsItsNetwork(t *testing.T) {
	config := bootFiles(t, newFixture(t, withProxy).expand()["node edge-lb-0"])["/etc/haproxy/haproxy.cfg"]
	if !strings.Contains(config, "accept if { src 10.0.0.0/16 }") {
		t.Errorf("the config is:\n%s", config)
	}
}

func TestANetworksDomainStaysText(t *testing.T) {
	s := newFixture(t, withProxy+`network: existing: "lan"`)
	s.networks = foreignNetworks(t)
	for _, n := range s.networks {
		n.Domain = &libvirtxml.NetworkDomain{Name: "lan backup"}
	}
	if fault := s.expand()["node edge-lb-0"].Fault; !strings.Contains(fault, "neither an address nor a host name") {
		t.Errorf("the fault is %q", fault)
	}
}

func TestAnLBNodeOnABridgeAfterThePlanHasChanged(t *testing.T) {
	const bridge = withProxy + `network: existing: "bridge:br0", `
	for _, test := range []struct {
		built, plan string
		// older is a node that was made before marks told of members.
		older bool
		want  string
	}{
		{built: ``, plan: ``},
		{built: `dns: domain: "a.example"`, plan: `dns: domain: "a.example"`},
		{built: ``, plan: `dns: domain: "a.example"`, want: "recreate dns.domain (none) -> a.example"},
		{built: `dns: domain: "a.example"`, plan: `dns: domain: "a.example"`, older: true},
		{built: ``, plan: `nodes: worker: replicas: 2`},
		{built: ``, plan: `nodes: gpu: role: "worker"`, want: "edge-lb-0 passes no ingress to the set gpu until it is built again"},
		{built: ``, plan: `nodes: gpu: {role: "worker", ingress: false}`},
		{built: ``, plan: `nodes: {worker: {}, ctlplane: ingress: false}`, want: "edge-lb-0 keeps the set ctlplane in its ingress pool until it is built again"},
		{built: ``, plan: `nodes: gpu: role: "worker"`, older: true},
	} {
		r := newFixture(t, bridge+test.built).expand()["node edge-lb-0"]
		spec, m := r.Spec.(*nodeSpec), newMark(r.Mark, "default")
		m.RootGiB, m.Members = spec.Size.DiskGiB, spec.Members
		if test.older {
			m.Members, spec.Agent = nil, false
		}
		d := &domain{Domain: *spec.definition(m, "/pool", schema.BootIgnition), mark: m}
		d.Memory.Value <<= 10 // libvirt tells it in KiB
		s := newFixture(t, bridge+test.plan)
		s.domains = []*domain{d}
		set, vm := s.cluster.Set("lb"), d.object(virt.DomainRunning, 0)
		changes, err := s.Drift(s.cluster, set, vm)
		got := strings.Join(s.Expand(providers.Request{
			Fleet: s.fleet, Cluster: s.cluster, Objects: []providers.Object{vm}, Intents: []providers.Intent{{Name: vm.Name, Set: set}},
		}).Notes, "; ")
		for _, change := range changes {
			got += fmt.Sprintf("%s %s", change.Effect, change)
		}
		if got != test.want || err != nil {
			t.Errorf("%+v gave %q, %v", test, got, err)
		}
	}
}

func TestOutsideDNSIsToldTheMembersRecords(t *testing.T) {
	record := providers.Endpoint{Kind: "dns", Name: "edge-ctlplane-0.edge.example.com", Address: "192.0.2.10"}
	for existing, want := range map[string]bool{"bridge:br0": true, "lan": false} {
		s := newFixture(t, withProxy+`dns: domain: "example.com", network: existing: "`+existing+`"`)
		s.networks = foreignNetworks(t)
		endpoints := s.Expand(providers.Request{Fleet: s.fleet, Cluster: s.cluster, Objects: []providers.Object{{
			Key: nodeKey("edge-ctlplane-0"), Mark: providers.Mark{Set: "ctlplane"}, Addresses: []netip.Addr{netip.MustParseAddr(record.Address)},
		}}}).Endpoints
		if slices.Contains(endpoints, record) != want {
			t.Errorf("on %s the records are %v", existing, endpoints)
		}
	}
}
