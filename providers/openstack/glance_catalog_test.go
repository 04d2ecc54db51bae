package openstack

import (
	"crypto/md5" //nolint:gosec // It is Glance's checksum.
	"fmt"
	"net/http"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

func testImageCatalog(t *testing.T, site conformance.Site) {
	p, d := newPerson(t, site), conformance.NewDriver(t, site, fromImage, 0)
	data := []byte("a disk")
	made, err := api.Create[image](t.Context(), p.client, api.Glance.At("images"), "", byHand{
		"name": p.fleet, "disk_format": "raw", "container_format": "bare",
		"os_distro": "RHCOS ", "os_version": "9.6.20250523-0", "architecture": "x86_64",
		"owner_specified.openstack.md5": fmt.Sprintf("%x", md5.Sum(data)), "owner_specified.openstack.sha256": keysHash(data), //nolint:gosec // As above.
	}.body)
	p.must(err)
	p.made = append(p.made, api.Glance.At("images", made.ID))
	p.must(p.client.Do(t.Context(), api.Request{Method: http.MethodPut, URL: api.Glance.At("images", made.ID, "file"), Data: data}))

	described := providers.Image{Distro: "rhcos", Version: "9.6.20250523-0", Architecture: "x86_64", Format: "raw", SHA256: keysHash(data)}
	for name, want := range map[string]providers.Image{p.fleet: described, made.ID: described, "no-such-image": {}} {
		d.Set().Machine.Image = name
		if got := d.Look().Expander.(providers.ImageCatalog).DescribeImage(d.Set()); got != want {
			t.Errorf("image %s is %+v, want %+v", name, got, want)
		}
	}
}

func TestWhichHashIsTheImages(t *testing.T) {
	for want, facts := range map[string][]imageFacts{
		"stored":   {{Algorithm: "sha256", Hash: "stored", UploadedSHA256: "uploaded"}},
		"uploaded": {{Algorithm: "sha512", Hash: "stored", UploadedSHA256: "uploaded"}, {MD5: "ab", UploadedMD5: "AB", UploadedSHA256: "uploaded"}},
		"":         {{Algorithm: "sha512", Hash: "stored"}, {MD5: "converted", UploadedMD5: "ab", UploadedSHA256: "uploaded"}},
	} {
		for _, f := range facts {
			if got := f.sha256(); got != want {
				t.Errorf("%+v has the hash %q, want %q", f, got, want)
			}
		}
	}
}
