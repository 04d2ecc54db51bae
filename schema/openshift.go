package schema

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// OpenShift is what a cluster's install needs besides its machines.
type OpenShift struct {
	// Install is true if planctl runs the installer. Then the cluster has no Assets or Kubeadm, and Version is a whole one.
	Install bool
	// Manifests are added to the installer's.
	Manifests []Manifest
	// Version is as the plan states it, such as 4.22 or 4.22.3. Without one, Release is zero.
	Version    string
	Release    Release
	BaseDomain string
	// Platform is the one that the plan states, or else the one that its release and nodes need.
	Platform                string
	PullSecret, TrustBundle *File
	// Fencing has an entry for each ctlplane, or none.
	Fencing []BMC
	// Extra and ExtraFiles hold further fields of install-config.yaml, which planctl passes on unread.
	Extra      map[string]any
	ExtraFiles []*File
}

// The Ignition configs that the installer writes.
const (
	AssetBootstrap = "bootstrap.ign"
	AssetCtlplane  = "master.ign"
	AssetArbiter   = "arbiter.ign"
	AssetWorker    = "worker.ign"
)

// InstallsOpenShift reports whether planctl runs the installer for the cluster.
func (c *Cluster) InstallsOpenShift() bool { return c.OpenShift != nil && c.OpenShift.Install }

// The platforms of install-config.yaml.
const (
	PlatformNone      = "none"
	PlatformOpenStack = "openstack"
	PlatformBareMetal = "baremetal"
)

// MachineManifests are the patterns of the files, in the installer's folder, that make a cluster build VMs of its own.
var MachineManifests = []string{
	"openshift/99_openshift-cluster-api_master-machines-*.yaml",
	"openshift/99_openshift-cluster-api_worker-machineset-*.yaml",
	"openshift/99_openshift-machine-api_master-control-plane-machine-set.yaml",
}

// BootstrapManifests is where bootstrap's config has the manifests of the installer's folder.
const BootstrapManifests = "/opt/openshift"

// CheckVirtualIPs fails if nothing in a cluster with an openshift block would take them. The
// error ends a sentence about loadBalancer.kind.
func (c *Cluster) CheckVirtualIPs() error {
	if c.LoadBalancer.Kind != EndpointVIP || c.OpenShift.Platform != PlatformNone {
		return nil
	}
	platforms := `"baremetal" or "openstack"`
	if release := c.OpenShift.Release; release != (Release{}) && release.NeedsBareMetalHosts() {
		platforms = `"openstack" on an OpenStack site, or "baremetal" with 4.17 or later`
	}
	return fmt.Errorf(`is "vip", and on the platform "none" OpenShift runs no keepalived to take the addresses; `+
		`write openshift: platform: %s, or choose another kind`, platforms)
}

// CompareVersions orders two semantic versions. It returns 0 if either is none.
func CompareVersions(a, b string) int {
	parsed, err := version.ParseSemantic(a)
	if err != nil {
		return 0
	}
	order, _ := parsed.Compare(b)
	return order
}

// A Release is a minor version of OpenShift.
type Release struct{ Major, Minor int }

// ReleaseOf returns the release of a version such as 4.20.3. It is zero for text that begins with none.
func ReleaseOf(text string) (r Release) {
	if _, err := fmt.Sscanf(text, "%d.%d", &r.Major, &r.Minor); err != nil {
		return Release{}
	}
	return r
}

// Before reports whether a release is older than major.minor.
func (r Release) Before(major, minor int) bool {
	return r.Major < major || r.Major == major && r.Minor < minor
}

// HasArbitersOnNone is false for the releases that have arbiters only on the platform baremetal.
// It is true for an unknown one.
func (r Release) HasArbitersOnNone() bool { return r == Release{} || !r.Before(4, 22) }

// NeedsBareMetalHosts is true for the releases whose platform baremetal does not do without hosts.
func (r Release) NeedsBareMetalHosts() bool { return r.Before(4, 17) }

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }

// A BMC is how a node is fenced.
type BMC struct {
	Address, Username string
	Password          *File
	Insecure          bool
}
