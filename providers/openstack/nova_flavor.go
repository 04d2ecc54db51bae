package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A size is what a flavor gives, or a machine asks for.
type size struct {
	CPUs      int `json:"vcpus"`
	MemoryMiB int `json:"ram"`
	DiskGiB   int `json:"disk"`
}

func (s size) covers(other size) bool {
	return s.CPUs >= other.CPUs && s.MemoryMiB >= other.MemoryMiB && s.DiskGiB >= other.DiskGiB
}

func (s size) String() string {
	return fmt.Sprintf("%d CPUs, %d MiB, %d GiB of disk", s.CPUs, s.MemoryMiB, s.DiskGiB)
}

type flavor struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	size
	EphemeralGiB int `json:"OS-FLV-EXT-DATA:ephemeral"`
}

func (f flavor) id() string    { return f.ID }
func (f flavor) label() string { return f.Name }

// listFlavors keeps the flavors smallest first.
func (obs *observer) listFlavors(ctx context.Context) (err error) {
	obs.flavors, err = api.List[flavor](ctx, obs.client, api.Nova.At("flavors", "detail"), "flavors")
	slices.SortFunc(obs.flavors, func(a, b flavor) int {
		return cmp.Or(cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(a.DiskGiB, b.DiskGiB),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return err
}

// A machine is a plan's machine in the cloud's terms. Its faults name no node or set,
// so that one mistake reads the same wherever it shows.
type machine struct {
	image                   image
	flavor                  flavor
	imageFault, flavorFault string
	zoneFault               string
}

func (m machine) fault() string { return cmp.Or(m.imageFault, m.flavorFault, m.zoneFault) }

// machineOf resolves each set's machine once.
func (x *expansion) machineOf(set *schema.NodeSet) machine {
	m, done := x.machines[set]
	if !done {
		m = x.resolve(set.Machine)
		x.machines[set] = m
	}
	return m
}

func (inv *inventory) resolve(plan schema.Machine) (m machine) {
	m.image, m.imageFault = inv.images.named(plan.Image)
	if vms := listingOf[*serverListing](inv); vms != nil {
		m.zoneFault = vms.zones.fault("zone", plan.Zones)
	}
	minimum := size{CPUs: inv.site.MinimumCPUs, MemoryMiB: inv.site.MinimumMemoryMiB}
	least := size{CPUs: minimum.CPUs, MemoryMiB: max(minimum.MemoryMiB, m.image.MinRAM)}
	if root := plan.RootVolume; root == nil {
		least.DiskGiB = max(m.image.diskGiB(), 1)
	} else if root.SizeGiB < m.image.diskGiB() {
		m.imageFault = fmt.Sprintf("image %q needs %d GiB, and the root volume has %d: raise rootVolume.sizeGiB",
			plan.Image, m.image.diskGiB(), root.SizeGiB)
	}
	if plan.Flavor == "" {
		m.flavor, m.flavorFault = inv.smallestFlavor(plan, least)
		return m
	}
	m.flavor, m.flavorFault = choose("flavor", plan.Flavor, inv.flavors)
	if m.flavor.DiskGiB == 0 && least.DiskGiB > 0 && inv.bootsWithoutDisk() {
		least.DiskGiB = 0 // such a flavor makes the disk as large as the image
	}
	switch {
	case m.flavorFault != "":
	case !m.flavor.covers(minimum):
		m.flavorFault = fmt.Sprintf("flavor %q has %d CPUs and %d MiB, and the site's minimumFlavor is %d CPUs and %d MiB: use one of %s",
			plan.Flavor, m.flavor.CPUs, m.flavor.MemoryMiB, minimum.CPUs, minimum.MemoryMiB, inv.flavorsThatCover(least))
	case m.flavor.DiskGiB == 0 && least.DiskGiB > 0:
		m.flavorFault = fmt.Sprintf("flavor %q has no disk, so Nova boots it only from a volume: add rootVolume, or use one of %s",
			plan.Flavor, inv.flavorsThatCover(least))
	case !m.flavor.covers(least):
		m.flavorFault = fmt.Sprintf("image %q needs %d MiB and %d GiB of disk, more than flavor %q has: use one of %s",
			plan.Image, m.image.MinRAM, least.DiskGiB, plan.Flavor, inv.flavorsThatCover(least))
	}
	return m
}

// bootsWithoutDisk reports whether Nova is known to take an image on a flavor with no disk. Its default policy
// lets only an administrator do that, and a laxer one shows only in a server that was made so.
func (inv *inventory) bootsWithoutDisk() bool {
	if inv.isAdmin() {
		return true
	}
	for _, vm := range listingOf[*serverListing](inv).byID {
		if vm.Flavor.Name != "" && vm.Flavor.DiskGiB == 0 && vm.Image.ID != "" {
			return true
		}
	}
	return false
}

// askedSize returns the size that a plan asks of a flavor. With a root volume, the flavor's disk is unused.
func askedSize(plan schema.Machine) size {
	asked := size{plan.CPUs, plan.MemoryMiB, plan.DiskGiB}
	if plan.RootVolume != nil {
		asked.DiskGiB = 0
	}
	return asked
}

func (inv *inventory) smallestFlavor(plan schema.Machine, least size) (flavor, string) {
	asked := askedSize(plan)
	asked = size{max(asked.CPUs, least.CPUs), max(asked.MemoryMiB, least.MemoryMiB), max(asked.DiskGiB, least.DiskGiB)}
	var all []string
	for _, f := range inv.flavors {
		if f.covers(asked) {
			return f, ""
		}
		all = append(all, fmt.Sprintf("%s (%s)", f.Name, f.size))
	}
	const largest = 3
	return flavor{}, fmt.Sprintf("no flavor has %s: the largest are %s", asked, shortList(all[max(len(all)-largest, 0):]))
}

func (inv *inventory) flavorsThatCover(least size) string {
	var names []string
	for _, f := range inv.flavors {
		if f.covers(least) {
			names = append(names, f.Name)
		}
	}
	return shortList(names)
}
