package schema

import "fmt"

// OpenShift is what a cluster's install-config.yaml needs besides its machines.
type OpenShift struct {
	// Release is zero where the plan states no version.
	Release    Release
	BaseDomain string
	// Platform is "none", "openstack" or "baremetal".
	Platform                string
	PullSecret, TrustBundle *File
	// Fencing has an entry for each ctlplane, or none.
	Fencing []BMC
	// Extra and ExtraFiles hold further fields of install-config.yaml, which planctl passes on unread.
	Extra      map[string]any
	ExtraFiles []*File
}

// A Release is a minor version of OpenShift.
type Release struct{ Major, Minor int }

// Before reports whether a release is older than major.minor.
func (r Release) Before(major, minor int) bool {
	return r.Major < major || r.Major == major && r.Minor < minor
}

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// A BMC is how a node is fenced.
type BMC struct {
	Address, Username string
	Password          *File
	Insecure          bool
}
