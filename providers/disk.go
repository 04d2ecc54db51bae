package providers

// A Disk is what the planner needs to know of a node's disk, to tell whether it may go.
type Disk struct {
	// Name is the plan's name for it, such as "data", or RootDisk.
	Name    string `json:"name"`
	SizeGiB int    `json:"sizeGiB"`
	Keep    Keep   `json:"keep"`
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
