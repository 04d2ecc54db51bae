package providers

import "errors"

// ErrSetAside is what Delete returns for a disk that the site would not delete, and that has made way instead. It is no failure.
var ErrSetAside = errors.New("it is set aside, as the site will not delete it")

// A Disk is what the planner needs to know of a node's disk, to tell whether it may go.
type Disk struct {
	// Name is the plan's name for it, such as "data", or RootDisk.
	Name string `json:"name"`
	// SizeGiB is 0 where the site does not tell.
	SizeGiB int  `json:"sizeGiB"`
	Keep    Keep `json:"keep"`
	// Undeletable says why the site would refuse to delete it, such as "it has snapshots". A provider need
	// tell only while the disk may be about to go. Delete then sets it aside, unless it is a kept one.
	// It is no promise: once the cause has passed, Delete deletes.
	Undeletable string `json:"-"`
	// SetAside says why it could not go with its node. It has since been a kept disk, of a name
	// that no plan has, so that the node can have another.
	SetAside string `json:"-"`
}

// TiedDisk begins the name of an adopted disk that the plan lacks and the site deletes with its VM.
// The hyphen keeps it apart from any name in a plan.
const TiedDisk = "tied-"

// DiskName returns what an operator calls a node's disk, on any site.
func DiskName(node, disk string) string { return node + "-" + disk }

// Keep is what a disk's own mark says of whether it outlives its node.
type Keep string

// Adoption and format 1 leave a volume's mark silent.
const (
	KeepUnmarked Keep = ""
	KeepYes      Keep = "true"
	KeepNo       Keep = "false"
)

// FieldKeep names the Change with which Update writes a disk's Keep. Its resource has no spec.
const FieldKeep = "keep"
