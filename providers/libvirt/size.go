package libvirt

import (
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/libvirt/internal/rpc"
	"github.com/planctl/planctl/schema"
)

// libvirt tells the size of one volume for each call. So a domain's mark holds those of its own disks.

// SizeOf implements providers.Expander.
func (inv *inventory) SizeOf(cluster *schema.Cluster, set *schema.NodeSet, resized *providers.Object) (node providers.NodeSize) {
	machine := set.Machine
	for _, disk := range machine.Disks {
		if disk.Keep {
			node.Volumes = append(node.Volumes, providers.Disk{Name: disk.Name, SizeGiB: disk.SizeGiB})
		}
	}
	size, err := inv.site.SizeOf(machine)
	if err != nil {
		node.VM = providers.UnknownSize("flavor " + machine.Flavor)
		return node
	}
	root := max(size.DiskGiB, inv.imageGiB(machine))
	node.VM = providers.KnownSize(size.CPUs, size.MemoryMiB, root+plainGiB(machine.Disks))
	if root == 0 {
		node.VM.DiskGiB.Unknown = "image " + machine.Image
	}
	if resized != nil {
		if d := inv.domainOf(cluster.Name, resized.Name); d != nil {
			node.VM.DiskGiB = d.diskGiB(set, size.DiskGiB)
		}
	}
	return node
}

func (d *domain) size(plan *schema.Cluster) *providers.Size {
	size := providers.KnownSize(d.cpus(), d.memoryMiB(), 0)
	size.DiskGiB = d.diskGiB(plan.Set(d.mark.Set), 0)
	return &size
}

// diskGiB sums a domain's own disks, with a root disk that has grown to rootGiB. set may be nil.
func (d *domain) diskGiB(set *schema.NodeSet, rootGiB int) providers.Quantity {
	root, further := max(rootGiB, d.mark.RootGiB, d.mark.ImageGiB), d.mark.DisksGiB
	untold := further == 0 && len(d.ownDisks()) > 0
	// An older mark lacks the sizes, but may show that the plan's disks are still those that it was made with.
	madeWith := func(in schema.Input) bool {
		return in.Field == "disks" && slices.Contains(d.mark.Inputs, markInput(in))
	}
	if untold && set != nil && d.mark.Adopted == "" && slices.ContainsFunc(set.Machine.Inputs, madeWith) {
		further = plainGiB(set.Machine.Disks)
		untold = further == 0
	}
	if root == 0 || untold {
		return providers.Quantity{N: root + further, Unknown: "the disks of " + d.mark.Node}
	}
	return providers.Quantity{N: root + further}
}

// plainGiB sums the disks that are not kept.
func plainGiB(disks []schema.Disk) (sum int) {
	for _, disk := range disks {
		if !disk.Keep {
			sum += disk.SizeGiB
		}
	}
	return sum
}

func wholeGiB(bytes uint64) int { return int((bytes + gib - 1) / gib) }

// imageGiB returns the size of the disk in a machine's image, or 0 while that is not in the pool.
func (inv *inventory) imageGiB(machine schema.Machine) int {
	if i := inv.imageOf(machine); i.Digest != "" {
		base, _ := i.upload(inv.fleet).whole(inv.volumes)
		return wholeGiB(base.Bytes)
	}
	return inv.volumeGiB[machine.Image]
}

// measureImages reads the size of each volume that the plans name as an image.
func (inv *inventory) measureImages(l *virt.Libvirt, clusters []*schema.Cluster) error {
	inv.volumeGiB = map[string]int{}
	for _, cluster := range clusters {
		for _, set := range cluster.Sets {
			name := set.Machine.Image
			volume, exists := inv.volumes[name]
			if _, read := inv.volumeGiB[name]; read || !exists {
				continue
			}
			_, bytes, _, err := l.StorageVolGetInfo(volume)
			if rpc.UnlessAbsent(err) != nil {
				return fmt.Errorf("reading volume %s: %w", name, err)
			}
			inv.volumeGiB[name] = wholeGiB(bytes)
		}
	}
	return nil
}
