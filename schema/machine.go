package schema

import "slices"

// A Machine describes the VM of each node in a set. A zero field is unset.
type Machine struct {
	// Image may be a URL with a token, so messages use ImageName.
	Image      string
	Flavor     string
	CPUs       int
	MemoryMiB  int
	DiskGiB    int
	RootVolume *Volume
	Disks      []Disk
	SSHKeys    []string
	// Boot is the format that the image reads. The zero value is Ignition.
	Boot BootFormat
	// CloudInit is the user's own cloud-config or script.
	CloudInit *File
	// ConfigDrive has OpenStack deliver the boot data on a disk.
	ConfigDrive bool
	// Ignition is the set's own file, or else its role's file of the cluster's assets.
	Ignition *File
	Files    []NodeFile
	Units    []Unit
	// Networks names existing networks, for interfaces after the first.
	Networks []string
	// Zones are the availability zones over which the nodes are spread.
	Zones PerZone
	// ServerGroup is the stated policy of the set's server group: see NodeSet.GroupPolicy.
	ServerGroup string
	// KubernetesVersion has no leading v. kubeadm needs one, and on Cluster API the image may tell it.
	KubernetesVersion string
	// NoAutostart and UEFI are for libvirt.
	NoAutostart, UEFI bool

	// Inputs fingerprints what the plan declares of this machine, by field name.
	// A node's mark keeps a copy, which is how a later change is seen.
	Inputs []Input
	// PublicHash covers the inputs as Cluster.PublicHash covers the plan.
	PublicHash string
}

// ImageName returns the image as it is safe to show: of a URL, only the name of its file.
func (m *Machine) ImageName() string {
	if source, _ := ParseImage(m.Image); source.URL != "" {
		return source.Name()
	}
	return m.Image
}

// FilesOf returns the files whose contents an input covers.
func (m *Machine) FilesOf(input string) (files []*File) {
	switch input {
	case "ignition":
		files = append(files, m.Ignition)
	case "cloudInit":
		files = append(files, m.CloudInit)
	case "files":
		for _, file := range m.Files {
			files = append(files, file.Content)
		}
	case "units":
		for _, unit := range m.Units {
			files = append(files, unit.Content)
		}
	}
	return slices.DeleteFunc(files, func(file *File) bool { return file == nil })
}

// A BootFormat is what a node's image reads its boot data as.
type BootFormat string

// The formats.
const (
	BootIgnition  BootFormat = "ignition"
	BootCloudInit BootFormat = "cloud-init"
)

// An Input is one declared field of a machine.
type Input struct {
	// Field is the field's name in the plan, such as "image".
	Field string
	// Value is canonical and at most 100 characters: the value itself where that is short
	// and public, otherwise HashPrefix and 16 hex digits.
	// It is Undeclared where the plan leaves the field out, whatever the default.
	Value string
}

// Undeclared is the value of an input that the plan leaves out.
const Undeclared = "(none)"

// HashPrefix begins a value that is a hash. It is never shown, as it would confirm the guess of a secret.
const HashPrefix = "sha256:"

// FileInputs cover the contents of files, which may be secrets.
var FileInputs = []string{"ignition", "cloudInit", "files", "units", "kubeadm", InitInput}

// MayCoverSecret reports whether the value must be kept where the node cannot read it.
func (in Input) MayCoverSecret() bool {
	return in.Value != Undeclared && slices.Contains(FileInputs, in.Field)
}

// IsSize reports whether a change of the input can be met by resizing the VM.
func (in Input) IsSize() bool {
	return in.Field == "flavor" || in.Field == "cpus" || in.Field == "memoryMiB" || in.Field == "diskGiB"
}
