//go:build lab

package libvirt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/test/e2e/harness"
)

// A lab is one test's site on the lab's libvirtd.
type lab struct {
	*harness.Hypervisor
	site    schema.LibvirtSite
	options Options
}

func newLab(t *testing.T) *lab {
	h := harness.NewHypervisor(t)
	return &lab{
		Hypervisor: h, options: Options{ImageDirs: []string{harness.LibvirtDir}},
		site: schema.LibvirtSite{URI: harness.LibvirtURI, Pool: h.Fleet, MemoryPercent: 100, DiskPercent: 100},
	}
}

// addPool makes the site's pool, with a blank image of the operator's.
func (l *lab) addPool(image string) {
	l.Virsh(fmt.Sprintf("pool-create-as %s dir --target %s --build; vol-create-as %[1]s %[3]s 64M --format qcow2",
		l.site.Pool, newPoolDir(l.site.Pool), image))
}

var (
	guest = schema.Machine{Image: harness.GuestImage, CPUs: 1, MemoryMiB: 192, DiskGiB: 2}
	// blank starts and does not boot, which costs the lab less.
	blank = schema.Machine{Image: "blank", CPUs: 1, MemoryMiB: 128}
)

func (l *lab) conformance(machine schema.Machine) conformance.Site {
	return conformance.Site{
		Connect:    func() (providers.Provider, error) { return New(&schema.Site{Libvirt: &l.site}, l.options) },
		Network:    schema.Network{CIDR: "10.71.0.0/24", Router: true},
		Machines:   map[string]schema.Machine{"the only one": machine},
		OtherImage: harness.GuestImage,
		Enlarge:    func(m *schema.Machine) { m.MemoryMiB, m.DiskGiB = m.MemoryMiB+32, m.DiskGiB+1 },
	}
}

// driver returns a driver for some workers, which has its record.
func (l *lab) driver(t *testing.T, machine schema.Machine, workers int) *conformance.Driver {
	d := conformance.NewDriver(t, l.conformance(machine), machine, workers)
	d.Remember()
	return d
}

func TestLabConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T, test func(*testing.T, conformance.Site)) {
		machine := blank
		if strings.HasSuffix(t.Name(), "/Resize") {
			machine = guest // it takes a system to obey the power button
		}
		machine.Disks = []schema.Disk{{Name: "scratch", Volume: schema.Volume{SizeGiB: 1}}}
		l := newLab(t)
		l.addPool("blank")
		t.Cleanup(func() {
			if left := l.Inventory(); len(left) != 1 {
				t.Errorf("besides the operator's image, the host has %q", left)
			}
		})
		test(t, l.conformance(machine))
	})
}
