package libvirt

import (
	"regexp"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// buildName is how the files of a CoreOS build are named: rhcos-9.6.20250523-0-qemu.x86_64.qcow2.gz. A mirror's
// copy may have OpenShift's version in place of the build's, which has a date. Then it does not match.
var buildName = regexp.MustCompile(`^(rhcos|scos)-(\d+\.\d+\.\d{8,}-\d+)-[a-z]+\.([a-z0-9_]+)\.`)

var _ providers.ImageCatalog = (*inventory)(nil)

// DescribeImage implements providers.ImageCatalog. A volume has no properties, so all comes from the
// image's name, and from the hash of a file or a download.
func (inv *inventory) DescribeImage(set *schema.NodeSet) (described providers.Image) {
	i := inv.imageOf(set.Machine)
	name := strings.ToLower(i.Source.Name())
	if words := buildName.FindStringSubmatch(name); words != nil {
		described = providers.Image{Distro: words[1], Version: words[2], Architecture: words[3]}
	}
	for _, format := range []string{"qcow2", "qcow2.gz"} {
		if strings.HasSuffix(name, "."+format) && i.Digest != "" {
			described.Format, described.SHA256 = format, i.Digest
		}
	}
	return described
}
