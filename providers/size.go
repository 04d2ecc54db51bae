package providers

// A Size is what a VM takes of its site. Disks count with all that they can hold.
type Size struct{ Cores, MemoryMiB, DiskGiB Quantity }

// A Quantity is a number, part of which may be unknown.
type Quantity struct {
	N int
	// Unknown names a further part that cannot be told, such as "flavor m1.large". Parts of one name are
	// equal on a site, so that a node which replaces its like is known to change nothing. It is never shown.
	Unknown string
}

// KnownSize returns a size with no unknown part.
func KnownSize(cores, memoryMiB, diskGiB int) Size {
	return Size{Quantity{N: cores}, Quantity{N: memoryMiB}, Quantity{N: diskGiB}}
}

// UnknownSize returns a size of which nothing is known but what it would take to tell it.
func UnknownSize(name string) Size {
	unknown := Quantity{Unknown: name}
	return Size{unknown, unknown, unknown}
}

// A NodeSize is what a node takes of its site.
type NodeSize struct {
	// VM includes the disks that are no objects of their own.
	VM Size
	// Volumes are the other disks, each with its name and size.
	Volumes []Disk
}

// Takes returns what an object takes of its site. Only VMs and their disks take anything.
func (o *Object) Takes() Size {
	switch {
	case o.Size != nil:
		return *o.Size
	case o.Kind == KindNode:
		return UnknownSize(o.String())
	case o.Disk == nil:
		return Size{}
	case o.Disk.SizeGiB == 0:
		return Size{DiskGiB: Quantity{Unknown: o.String()}}
	}
	return KnownSize(0, 0, o.Disk.SizeGiB)
}
