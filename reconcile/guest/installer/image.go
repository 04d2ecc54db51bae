package installer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// A stream is the output of "coreos print-stream-json".
type stream struct {
	Architectures map[string]struct{ Artifacts map[string]artifact }
}

// An artifact is the boot image for one platform.
type artifact struct {
	Release string
	Formats map[string]struct{ Disk disk }
}

type disk struct {
	Location string
	SHA256   string
	Unpacked string `json:"uncompressed-sha256"`
}

func (a artifact) qcow2() disk {
	if plain, found := a.Formats["qcow2"]; found {
		return disk{Location: plain.Disk.Location, Unpacked: plain.Disk.SHA256}
	}
	return cmp.Or(a.Formats["qcow2.gz"].Disk, a.Formats["qcow2.xz"].Disk)
}

// distros are the names that people give the release's own system.
var distros = []string{"rhcos", "rhel-coreos", "redhat-coreos", "coreos", "scos"}

// machineName returns an architecture as a stream and the mirror name it.
func machineName(architecture string) string {
	switch name := strings.ToLower(architecture); name {
	case "", "amd64", "x86-64", "x64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	default:
		return name
	}
}

// bootImages returns those of one architecture, by platform. It returns none from a stream that it cannot read.
func bootImages(streamJSON []byte, architecture string) map[string]artifact {
	var images stream
	if json.Unmarshal(streamJSON, &images) != nil {
		return nil
	}
	return images.Architectures[machineName(architecture)].Artifacts
}

// doubt says why the image of a set may not be the release's own, or returns "".
func doubt(view planner.View, architecture string, artifacts map[string]artifact) string {
	cluster := view.Cluster
	for _, set := range cluster.Sets {
		name := cmp.Or(set.Site, cluster.Site)
		at := slices.IndexFunc(view.Sites, func(s planner.SiteView) bool { return s.Name == name })
		if set.Asset == "" || set.Replicas == 0 || at < 0 {
			continue
		}
		catalog, tells := view.Sites[at].Expander.(providers.ImageCatalog)
		if !tells {
			continue
		}
		want := wanted{version: cluster.OpenShift.Version, machine: machineName(architecture), platform: "qemu", artifacts: artifacts}
		if site := view.Fleet.Sites[name]; site != nil && site.OpenStack != nil {
			want.platform = "openstack"
		}
		own := want.artifacts[want.platform]
		if why := want.differs(catalog.DescribeImage(set)); why != "" && own.qcow2().Location != "" {
			return fmt.Sprintf("the image %s of the set %s %s; OpenShift %s boots from %s", set.Machine.ImageName(), set.Name, why, want.version, own.qcow2().Location)
		}
	}
	return ""
}

// wanted is the image that a site should have.
type wanted struct {
	version, machine, platform string
	artifacts                  map[string]artifact
}

// differs ends a sentence about an image, or returns "" if nothing speaks against it.
func (w wanted) differs(image providers.Image) string {
	own := w.artifacts[w.platform]
	hashes := func(sum string) bool { return sum != "" && strings.EqualFold(image.SHA256, sum) }
	// Each platform's image looks for its Ignition config in another place.
	other := map[string]string{"openstack": "qemu", "qemu": "openstack"}[w.platform]
	// People also state OpenShift's version, or the first numbers of either.
	begins := func(version string) bool { return strings.HasPrefix(version+".", image.Version+".") }
	// A site that states the format qcow2.gz unpacks the file itself.
	hashOf := func(a artifact) string {
		return map[string]string{"qcow2": a.qcow2().Unpacked, "qcow2.gz": a.qcow2().SHA256}[strings.ToLower(image.Format)]
	}
	switch {
	case hashes(hashOf(own)), hashes(own.qcow2().Unpacked):
	case hashes(own.qcow2().SHA256):
		return "is still compressed"
	case hashes(hashOf(w.artifacts[other])):
		return "is the one for " + other
	case image.Architecture != "" && machineName(image.Architecture) != w.machine:
		return fmt.Sprintf("is for %q, and the cluster for %s", image.Architecture, w.machine)
	case image.Version != "" && image.Version == own.Release:
	case image.Distro != "" && !slices.Contains(distros, strings.ToLower(image.Distro)):
		return fmt.Sprintf("has the distro %q", image.Distro)
	case image.Version != "" && !begins(own.Release) && !begins(w.version):
		return fmt.Sprintf("has the version %q, and not %s", image.Version, own.Release)
	case image.SHA256 != "" && hashOf(own) != "":
		return "has another SHA-256 than the release's"
	}
	return ""
}
