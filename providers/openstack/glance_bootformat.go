package openstack

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/planctl/planctl/schema"
)

// distroFormats says what an image reads, by its property os_distro. Glance documents no value for
// the systems with Ignition, so their images may go by fedora, centos, rhel or opensuse, which tell nothing.
var distroFormats = map[string]schema.BootFormat{
	"fedora-coreos": schema.BootIgnition, "coreos": schema.BootIgnition, "rhcos": schema.BootIgnition, "flatcar": schema.BootIgnition,
	"ubuntu": schema.BootCloudInit, "debian": schema.BootCloudInit, "rocky": schema.BootCloudInit,
	"almalinux": schema.BootCloudInit, "arch": schema.BootCloudInit,
}

// warnOfFormats names the images that would ignore their boot data. Their VMs run all the same, and pass for ready.
func (obs *observer) warnOfFormats() {
	for _, cluster := range obs.plans {
		var warnings []string
		for _, set := range cluster.Sets {
			image, _ := obs.images.named(set.Machine.Image)
			given, reads := cmp.Or(set.Machine.Boot, schema.BootIgnition), distroFormats[strings.ToLower(strings.TrimSpace(image.Distro))]
			if set.Replicas > 0 && reads != "" && reads != given {
				warnings = append(warnings, fmt.Sprintf("cluster %s has boot: %q, which image %q ignores, going by its os_distro %q: write boot: %q, or choose another image",
					cluster.Name, given, set.Machine.Image, image.Distro, reads))
			}
		}
		for _, warning := range distinct(warnings) {
			obs.warn(warning)
		}
	}
}
