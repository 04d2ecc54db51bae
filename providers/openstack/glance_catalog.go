package openstack

import (
	"cmp"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// imageFacts are what Glance and an image's owner say of its content.
type imageFacts struct {
	Distro       string `json:"os_distro"`
	Version      string `json:"os_version"`
	Architecture string `json:"architecture"`
	// HardwareArchitecture is Nova's newer name for the same.
	HardwareArchitecture string `json:"hw_architecture"`
	Format               string `json:"disk_format"`

	// Glance hashes what it stores, by default with SHA-512.
	MD5       string `json:"checksum"`
	Algorithm string `json:"os_hash_algo"`
	Hash      string `json:"os_hash_value"`
	// The openstack command and its SDK note the hashes of the file that they upload, or empty ones.
	UploadedMD5    string `json:"owner_specified.openstack.md5"`
	UploadedSHA256 string `json:"owner_specified.openstack.sha256"`
}

// sha256 returns that of the stored data, if anything tells it.
func (f imageFacts) sha256() string {
	switch {
	case f.Algorithm == "sha256" && f.Hash != "":
		return f.Hash
	case f.UploadedMD5 != "" && f.MD5 != "" && !strings.EqualFold(f.UploadedMD5, f.MD5):
		return "" // Glance has unpacked or converted the file.
	}
	return f.UploadedSHA256
}

var _ providers.ImageCatalog = (*inventory)(nil)

// DescribeImage implements providers.ImageCatalog. Each observation lists the images that the plans name.
func (inv *inventory) DescribeImage(set *schema.NodeSet) providers.Image {
	i, _ := inv.images.named(set.Machine.Image) // Expand tells of one that is missing
	plain := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	return providers.Image{
		Distro: plain(i.Distro), Version: strings.TrimSpace(i.Version), Architecture: cmp.Or(plain(i.HardwareArchitecture), plain(i.Architecture)),
		Format: i.Format, SHA256: plain(i.sha256()),
	}
}
