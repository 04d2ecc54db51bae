package schema

import (
	"fmt"
	"strings"
)

// A Minimum is the least that the ctlplanes of a distribution run on.
type Minimum struct {
	// Of names the distribution.
	Of string
	Size
	// GivenDiskGiB stands for DiskGiB where the plan leaves the disk to a cloud's flavor or to the image.
	GivenDiskGiB int
}

var (
	// OpenShiftMinimum is that of OpenShift's manual. GivenDiskGiB is what its installer asks of a flavor.
	OpenShiftMinimum = Minimum{Of: "OpenShift", Size: Size{CPUs: 4, MemoryMiB: 16384, DiskGiB: 100}, GivenDiskGiB: 25}
	// KubeadmMinimum is what kubeadm's preflight checks ask for. They want 1700 MiB of what the kernel leaves.
	KubeadmMinimum = Minimum{Of: "kubeadm", Size: Size{CPUs: 2, MemoryMiB: 1800}}
)

// UndersizedRemedy ends a message that Shortfall begins.
const UndersizedRemedy = "give the set a larger size of its own, or write undersized: true in the cluster if that is meant"

// Shortfall says where a size is below the minimum, as in "2 CPUs, and OpenShift needs 4 CPUs", or
// nothing. A zero in the size is not known.
func (m Minimum) Shortfall(size Size) string {
	var has, needs []string
	compare := func(n, least int, unit string) {
		if n > 0 && n < least {
			has, needs = append(has, fmt.Sprint(n, unit)), append(needs, fmt.Sprint(least, unit))
		}
	}
	compare(size.CPUs, m.CPUs, " CPUs")
	compare(size.MemoryMiB, m.MemoryMiB, " MiB of memory")
	compare(size.DiskGiB, m.DiskGiB, " GiB of disk")
	if len(has) == 0 {
		return ""
	}
	if size.CPUs == 1 {
		has[0] = "1 CPU"
	}
	return fmt.Sprintf("%s, and %s needs %s", strings.Join(has, " and "), m.Of, strings.Join(needs, " and "))
}

// StatedSize returns as much of a machine's size on the site as the plans tell. The rest is zero.
func (s *Site) StatedSize(m Machine) (size Size) {
	switch {
	case s.Libvirt != nil:
		size, _ = s.Libvirt.SizeOf(m) // A flavor that the site lacks tells nothing.
	case m.Flavor == "":
		size = Size{m.CPUs, m.MemoryMiB, m.DiskGiB}
	}
	if m.RootVolume != nil {
		size.DiskGiB = m.RootVolume.SizeGiB
	}
	return size
}
