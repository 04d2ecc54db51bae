package openstack

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema/load"
)

// newInstallDriver plans a single node that planctl installs, and that waits for the installer.
func newInstallDriver(p *person, plan string) *conformance.Driver {
	p.t.Helper()
	text := `package plans
		fleet: name: "acme"
		site: east: openstack: {cloud: "lab", externalNetwork: "public"}
		cluster: edge: {
			site: "east", machine: {image: "rhcos", flavor: "m1.medium"}, nodes: ctlplane: {}
			openshift: {install: true, version: "4.22.3", pullSecret: "pull.json"}
			` + plan + "\n}"
	files := fstest.MapFS{"plan.cue": {Data: []byte(text)}, "pull.json": {Data: []byte(`{"auths": {"quay.io": {"auth": "YTpi"}}}`)}}
	fleet := new(load.Loader).Load(p.t.Context(), load.Source{FS: files, Dir: "."})
	if len(fleet.Errors()) > 0 {
		p.t.Fatal(fleet.Errors())
	}
	d := conformance.NewDriver(p.t, p.site, fromImage, 0)
	d.Cluster, d.Fleet = fleet.Clusters[0], p.fleet
	d.Amend = func(node *providers.Intent) { node.Serves = node.Set.Asset == "" }
	p.t.Cleanup(func() { d.Cluster.Sets = d.Cluster.Sets[:1] }) // A teardown knows one set.
	return d
}

// beforeInstaller builds what needs no part of a node that waits.
func beforeInstaller(d *conformance.Driver) conformance.View {
	d.Remember()
	return d.Until(func(view conformance.View) bool {
		view.Resources = slices.DeleteFunc(slices.Clone(view.Resources), func(r providers.Resource) bool {
			return r.Mark.Node != "" && d.Cluster.Set(r.Mark.Set).Asset != ""
		})
		return d.Step(view)
	})
}

func recordKey(name string) providers.Key {
	return providers.Key{Kind: kindDNSRecord, Name: "edge." + name}
}

func TestAllThatAnInstallSharesComesBeforeItsNodes(t *testing.T) {
	for name, plan := range map[string]string{
		"octavia":  `loadBalancer: kind: "octavia"`,
		"vm":       `loadBalancer: kind: "vm"`,
		"vip":      `loadBalancer: {kind: "vip", apiAddress: "10.0.0.5", ingressAddress: "10.0.0.6"}, openshift: platform: "baremetal", nodes: ctlplane: replicas: 3`,
		"external": `loadBalancer: {kind: "external", apiAddress: "192.0.2.7"}`,
	} {
		t.Run(name, func(t *testing.T) {
			withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
				p := newPerson(t, site)
				view := beforeInstaller(newInstallDriver(p, fmt.Sprintf("%s, dns: zone: %q", plan, p.makeZone().Name)))
				for record, want := range map[string]netip.AddrPort{"api": view.API.Public, "api-int": view.API.Internal, "apps": {}} {
					o := view.Object(recordKey(record))
					text, _ := o.Field(fieldAddress)
					address, err := netip.ParseAddr(text)
					if o.Phase != providers.Ready || o.Mark.Node != "" || err != nil || record != "apps" && netip.AddrPortFrom(address, 6443) != want {
						t.Errorf("the API is at %v, and the record %s is %+v", view.API, record, o)
					}
				}
			})
		})
	}
}

func TestAnEndpointThatIsLeftToTheUserHasNoAPI(t *testing.T) {
	withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
		d := newInstallDriver(newPerson(t, site), `loadBalancer: kind: "external", openshift: baseDomain: "example.com"`)
		if got := beforeInstaller(d).API; got != (providers.API{}) {
			t.Errorf("the API is %v", got)
		}
	})
}

func TestWhatIsInTheWayOfAnInstallsRecords(t *testing.T) {
	all := []string{"api", "api-int", "apps"}
	for _, c := range []struct {
		name, kind, value, says string
		held                    []string
	}{
		{"api.edge", "A", "192.0.2.1", "is not the cluster's", all[:1]},
		{"API-INT.edge", "CNAME", "lb.example.org.", "is not the cluster's", all[1:2]},
		{"*.apps.edge", "CNAME", "lb.example.org.", "is not the cluster's", all[2:]},
		{"apps.edge", "NS", "ns.example.org.", "other name servers", all[2:]},
		{"edge", "NS", "ns.example.org.", "other name servers", all},
		{"api.edge", "TXT", "note", "", nil},
		{"", "", "", "there is no DNS zone", all},
	} {
		withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
			p, zone := newPerson(t, site), dnsZone{Name: "example.org"}
			if c.kind != "" {
				zone = p.makeZone()
				p.must(p.client.Post(t.Context(), api.Designate.At("zones", zone.ID, "recordsets"),
					byHand{"name": c.name + "." + zone.Name, "type": c.kind, "records": []string{c.value}}.body, nil))
			}
			view := newInstallDriver(p, fmt.Sprintf(`loadBalancer: kind: "octavia", dns: zone: %q`, zone.Name)).Look()
			for _, record := range all {
				r := view.Resource(recordKey(record))
				if why := r.Fault + r.Blocked; r.Name == "" || (why != "" && strings.Contains(why, c.says)) != slices.Contains(c.held, record) {
					t.Errorf("beside %s %s, the record %s is held by %q", c.kind, c.name, record, why)
				}
			}
		})
	}
}

func TestAMissingTokenShowsBeforeTheInstallerRuns(t *testing.T) {
	withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
		d := newInstallDriver(newPerson(t, site), `loadBalancer: kind: "octavia", openshift: baseDomain: "example.com"`)
		view := d.Look()
		if r := view.Resource(nodeKey("edge-bootstrap")); r.Fault+r.Blocked != "" || !slices.Contains(r.Needs, ignitionKey(r.Name)) {
			t.Errorf("bootstrap needs %v, and is held by %q", r.Needs, r.Fault+r.Blocked)
		}
		view.Expander.(*inventory).session.Restricted = true
		view = d.Look()
		contains(t, view.Resource(nodeKey("edge-bootstrap")).Blocked, "needs a token")
		if why := view.Resource(nodeKey("edge-ctlplane-0")).Blocked; why != "" {
			t.Errorf("a ctlplane is held by %q", why)
		}
		view.Expander.(*inventory).session.Restricted = false
	})
}

func testReinstallGetsANewImage(t *testing.T, options Options) {
	g, d := newGuest(t, options, fromImage)
	d.GiveAssets("edge-first", maxUserData)
	old := d.Converge().Object(largeImage)
	if d.DeleteInstall().Resource(largeImage).Unusable == "" {
		t.Error("the old config would stay")
	}

	d.GiveAssets("edge-second", maxUserData)
	if d.Converge().Object(largeImage).ID == old.ID {
		t.Error("the image has stayed")
	}
	if status, config := g.fetch(1); status != http.StatusOK || !strings.Contains(string(config), "edge-second") {
		t.Errorf("the new VM fetches %.200s, with status %d", config, status)
	}
	if status, _ := g.fetch(0); status == http.StatusOK {
		t.Error("the old config can still be fetched")
	}
}

func TestReinstallGetsANewImage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { testReinstallGetsANewImage(t, sandboxOptions(sandbox.New(sandbox.Options{}))) })
}

func TestReinstallKeepsANodesAddressesAndRecords(t *testing.T) {
	withQuirks(t, sandbox.Quirks{}, func(t *testing.T, site conformance.Site) {
		zone := newPerson(t, site).makeZone()
		d := conformance.NewDriver(t, site, fromImage, 1)
		d.Cluster.Network.Router, d.Set().Floating.Allocate = true, true
		d.Cluster.DNS.Domain, d.Cluster.DNS.Zone, d.Cluster.DNS.TTL = zone.label(), zone.label(), 60
		d.GiveAssets("edge-first", 0)
		d.Remember()
		before, waiting := d.Converge(), d.DeleteInstall()
		d.GiveAssets("edge-second", 0)
		after, node := d.Converge(), conformance.Node(0).Name
		for _, key := range []providers.Key{portKey(node), floatingIPKey(node), {Kind: kindDNSRecord, Name: node}} {
			if id := before.Object(key).ID; id == "" || waiting.Resource(key).Name == "" || after.Object(key).ID != id {
				t.Errorf("%s was %q, and is %q", key, id, after.Object(key).ID)
			}
		}
	})
}
