package openstack

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// SizeOf implements providers.Expander.
func (inv *inventory) SizeOf(_ *schema.Cluster, set *schema.NodeSet, resized *providers.Object) (node providers.NodeSize) {
	m := inv.resolve(set.Machine)
	imageID, fromVolume := m.image.ID, set.Machine.RootVolume != nil
	if resized != nil {
		vm := listingOf[*serverListing](inv).byID[resized.ID]
		imageID, fromVolume = vm.Image.ID, vm.bootsFromVolume(resized.Mark)
	}
	node.VM = m.flavor.takes(imageID, fromVolume)
	for _, disk := range disksOf(set.Machine) {
		node.Volumes = append(node.Volumes, providers.Disk{Name: disk.Name, SizeGiB: disk.SizeGiB})
	}
	return node
}

// takes returns the size of a server of this flavor, without its volumes.
func (f flavor) takes(imageID string, fromVolume bool) providers.Size {
	if f.CPUs == 0 {
		return providers.UnknownSize("flavor " + f.Name)
	}
	size := providers.KnownSize(f.CPUs, f.MemoryMiB, f.EphemeralGiB)
	switch {
	case fromVolume:
	case f.DiskGiB == 0:
		size.DiskGiB.Unknown = "image " + imageID // Such a flavor makes the disk as large as the image.
	default:
		size.DiskGiB.N += f.DiskGiB
	}
	return size
}

// takes returns nil where Nova tells no flavor.
func (s server) takes(mark providers.Mark) *providers.Size {
	if s.Flavor.CPUs == 0 {
		return nil
	}
	f := flavor{Name: s.Flavor.Name, size: s.Flavor.size, EphemeralGiB: s.Flavor.EphemeralGiB}
	return new(f.takes(s.Image.ID, s.bootsFromVolume(mark)))
}

// bootsFromVolume asks the mark too, as some clouds show no server's image.
func (s server) bootsFromVolume(mark providers.Mark) bool {
	return s.Image.ID == "" && !slices.Contains(mark.Inputs, schema.Input{Field: "rootVolume", Value: schema.Undeclared})
}

// FlavorSize returns the size of a server of a flavor, without its volumes.
func (c *Catalog) FlavorSize(name, imageID string, fromVolume bool) providers.Size {
	f, _ := choose("flavor", name, c.flavors) // The size of one that is not found is unknown.
	f.Name = name
	return f.takes(imageID, fromVolume)
}
