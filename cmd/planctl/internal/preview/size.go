package preview

import (
	"fmt"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// sizeByPlans returns what a node takes, as far as the plans tell. site is nil once it has left the repository.
func sizeByPlans(site *schema.Site, m schema.Machine) (node providers.NodeSize) {
	// Only OpenStack knows its flavors, and which of them a size leads to.
	node.VM = providers.UnknownSize(fmt.Sprint("flavor ", m.Flavor))
	if m.Flavor == "" {
		node.VM = providers.UnknownSize(fmt.Sprint("the flavor for ", m.CPUs, m.MemoryMiB, m.DiskGiB))
	}
	if m.RootVolume != nil {
		node.VM.DiskGiB = providers.Quantity{N: m.RootVolume.SizeGiB, Unknown: "the ephemeral disk of " + node.VM.DiskGiB.Unknown}
	}
	if site != nil && site.Libvirt != nil {
		if size, err := site.Libvirt.SizeOf(m); err == nil {
			node.VM = providers.KnownSize(size.CPUs, size.MemoryMiB, size.DiskGiB)
			if size.DiskGiB == 0 {
				node.VM.DiskGiB.Unknown = "image " + m.Image
			}
		}
	}
	for _, disk := range m.Disks {
		if disk.Keep {
			node.Volumes = append(node.Volumes, providers.Disk{Name: disk.Name, SizeGiB: disk.SizeGiB})
		} else {
			node.VM.DiskGiB.N += disk.SizeGiB
		}
	}
	return node
}

func (s nodesOnly) SizeOf(_ *schema.Cluster, set *schema.NodeSet, _ *providers.Object) providers.NodeSize {
	return sizeByPlans(s.plan, set.Machine)
}

func (managedSets) SizeOf(_ *schema.Cluster, set *schema.NodeSet, _ *providers.Object) providers.NodeSize {
	return sizeByPlans(nil, set.Machine)
}
