package openstack

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

var (
	fromImage  = schema.Machine{Image: "rhcos", Flavor: "m1.medium", SSHKeys: []string{"ssh-ed25519 AAAA test"}}
	fromVolume = schema.Machine{Image: "rhcos", CPUs: 2, RootVolume: &schema.Volume{SizeGiB: 10, Types: schema.PerZone{"fast"}}}
	// withDisks has each sort of volume, and names each sort of zone.
	withDisks = schema.Machine{
		Image: "rhcos", CPUs: 2, Zones: schema.PerZone{"nova"}, RootVolume: fromVolume.RootVolume,
		Disks: []schema.Disk{
			{Name: "data", Volume: schema.Volume{SizeGiB: 2, Zones: schema.PerZone{"nova"}}, Keep: true},
			{Name: "scratch", Volume: schema.Volume{SizeGiB: 1}},
		},
	}
)

// testSite describes the cloud "lab", which the sandbox and the lab both have.
func testSite(options Options) conformance.Site {
	return conformance.Site{
		Connect: func() (providers.Provider, error) {
			return New(&schema.Site{Name: "east", OpenStack: &schema.OpenStackSite{Cloud: "lab", ExternalNetwork: "public"}}, options)
		},
		Network:    schema.Network{CIDR: "10.0.0.0/24"},
		Machines:   map[string]schema.Machine{"from an image": fromImage, "from a volume": withDisks},
		OtherImage: "rhcos-next",
		Enlarge: func(m *schema.Machine) {
			if m.Flavor != "" {
				m.Flavor = "m1.large"
			} else {
				m.CPUs = 4
			}
		},
	}
}

func sandboxOptions(cloud *sandbox.Cloud) Options {
	return Options{Env: clouds.FromYAML(sandbox.CloudsYAML(sandbox.URL)), Transport: cloud.Transport()}
}

func TestConformance(t *testing.T) {
	for name, quirks := range map[string]sandbox.Quirks{
		// Without latency, racing calls would run one after the other.
		"plain": {Latency: 5 * time.Millisecond},
		"rude":  {PageSize: 2, Shuffle: true, ExtraMetadata: true, BlankImage: true},
	} {
		t.Run(name, func(t *testing.T) {
			conformance.Run(t, func(t *testing.T, test func(*testing.T, conformance.Site)) {
				synctest.Test(t, func(t *testing.T) {
					cloud := sandbox.New(sandbox.Options{Quirks: quirks})
					t.Cleanup(func() {
						if left := cloud.Inventory(); len(left) > 0 {
							t.Errorf("leaked: %+v", left)
						}
					})
					test(t, testSite(sandboxOptions(cloud)))
				})
			})
		})
	}
}
