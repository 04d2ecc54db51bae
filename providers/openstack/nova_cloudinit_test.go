package openstack

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

func testConfigDrive(t *testing.T, site conformance.Site) {
	d := conformance.NewDriver(t, site, fromImage, 1)
	d.Converge()
	d.Set().Replicas, d.Set().Machine.ConfigDrive = 2, true
	view := d.Converge()
	for i, want := range []string{"", "True"} {
		vm, _, err := api.Find[struct {
			Drive string `json:"config_drive"`
		}](t.Context(), clientOf(d), nodeKind{}.url(view.Object(conformance.Node(i))), "server")
		if err != nil || vm.Drive != want {
			t.Errorf("node %d has config_drive %q: %v", i, vm.Drive, err)
		}
	}
}

func TestLargeCloudInit(t *testing.T) {
	asPerson(t, func(t *testing.T, cloud *sandbox.Cloud, p *person) {
		d := conformance.NewDriver(t, p.site, fromImage, 1)
		give := func(content []byte) {
			m := &d.Set().Machine
			m.Boot, m.Files = schema.BootCloudInit, []schema.NodeFile{{Path: "/etc/large", Mode: 0o644, Content: schema.NewFile("large", content)}}
		}
		give([]byte(strings.Repeat("a line that compresses\n", 9000)))
		d.Converge()
		if data := string(cloud.Servers()[0].UserData); !strings.HasPrefix(data, "\x1f\x8b") || countOf(cloud, "image") > 0 {
			t.Errorf("the user data begins with %.20q, and the project has %v", data, cloud.Inventory())
		}

		noise := make([]byte, maxUserData)
		rand.Read(noise)
		give(noise)
		d.Set().Replicas = 2
		d.Edit(func(m *schema.Machine) { m.Image = "rhcos-next" })
		view := d.Look()
		const fault = "the cloud-init data of set worker is too large for Nova"
		contains(t, view.Resource(conformance.Node(1)).Fault, fault)
		if image := view.Resource(ignitionKey("edge-worker-1")); image.Name != "" {
			t.Errorf("it gets %s", image.Key)
		}
		contains(t, view.Expander.(providers.BootDataLimiter).RefusesBootData(d.Set(), len(noise)), fault)
	})
}

func TestImageOfTheOtherFormat(t *testing.T) {
	asPerson(t, func(t *testing.T, _ *sandbox.Cloud, p *person) {
		connected, err := p.site.Connect()
		p.must(err)
		for _, c := range []struct {
			distro string
			boot   schema.BootFormat
			want   string
		}{
			{"ubuntu", "", `cluster edge has boot: "ignition", which image "ubuntu" ignores, going by its os_distro "ubuntu": write boot: "cloud-init", or choose another image`},
			{"Flatcar", schema.BootCloudInit, `cluster edge has boot: "cloud-init", which image "Flatcar" ignores, going by its os_distro "Flatcar": write boot: "ignition", or choose another image`},
			{"debian", schema.BootCloudInit, ""}, {"rhel", schema.BootIgnition, ""}, {"fedora", schema.BootCloudInit, ""},
		} {
			made, err := api.Create[image](t.Context(), p.client, api.Glance.At("images"), "",
				byHand{"name": c.distro, "os_distro": c.distro, "disk_format": "raw", "container_format": "bare"}.body)
			p.must(err)
			p.made = append(p.made, api.Glance.At("images", made.ID))
			p.must(p.client.Do(t.Context(), api.Request{Method: "PUT", URL: api.Glance.At("images", made.ID, "file"), Data: []byte("disk")}))
			machine := schema.Machine{Image: c.distro, Flavor: "m1.medium", Boot: c.boot}
			plan := &schema.Cluster{Name: "edge", Network: p.site.Network, Sets: []*schema.NodeSet{
				{Name: "a", Role: schema.RoleWorker, Replicas: 1, Machine: machine}, {Name: "b", Role: schema.RoleWorker, Replicas: 1, Machine: machine},
			}}
			seen, err := connected.Observe(t.Context(), providers.Scope{Fleet: p.fleet, Clusters: []*schema.Cluster{plan}})
			p.must(err)
			if got := strings.Join(seen.Warnings, "\n"); got != c.want {
				t.Errorf("%s with %q warns %q", c.distro, c.boot, got)
			}
		}
	})
}
