package installer

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/installertest"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A catalog has one image for the workers, and says nothing of any other.
type catalog struct {
	providers.Expander
	image providers.Image
}

func (c catalog) DescribeImage(set *schema.NodeSet) providers.Image {
	if set.Role == schema.RoleWorker {
		return c.image
	}
	return providers.Image{}
}

func standInStream() []byte {
	var stream bytes.Buffer
	installertest.Run("openshift-install-"+version, []string{"coreos", "print-stream-json"}, &stream, io.Discard)
	return stream.Bytes()
}

func TestDoubtOfAnImage(t *testing.T) {
	view, check := viewOf(t, ""), &Check{Program: &canned{stream: standInStream()}}
	own, qemu := installertest.BootImageOf(version, "openstack"), installertest.BootImageOf(version, "qemu")
	expect := func(platform string, wants map[providers.Image]string) {
		for image, want := range wants {
			view.Sites[0].Expander = catalog{image: image}
			got := inspect(t, check, view).Installer.Doubt
			if (got == "") != (want == "") || !strings.Contains(got, want) || got != "" && !strings.HasSuffix(got, platform+".x86_64.qcow2.gz") {
				t.Errorf("%+v: got %q, want %q", image, got, want)
			}
		}
	}
	expect("openstack", map[providers.Image]string{
		{}:                                      "",
		{Format: "raw", SHA256: "00"}:           "",
		{Distro: "RHCOS", Version: "4.22"}:      "",
		{Version: "9.6", Architecture: "amd64"}: "",
		{Distro: "rhel", Version: "8", Format: "qcow2", SHA256: own.SHA256}: "",
		{Distro: "rhel", Version: own.Build, Format: "qcow2", SHA256: "00"}: "",
		{Distro: "ubuntu"}: `of the set worker has the distro "ubuntu"`,
		{Version: "4.2"}:   `has the version "4.2", and not ` + own.Build,
		{Version: own.Build, Architecture: "aarch64"}:              `is for "aarch64"`,
		{Format: "qcow2", SHA256: "00"}:                            "another SHA-256",
		{Format: "qcow2", SHA256: own.PackedSHA256}:                "is still compressed",
		{Format: "qcow2", SHA256: qemu.SHA256, Version: own.Build}: "is the one for qemu",
	})
	view.Fleet.Sites["main"] = &schema.Site{Libvirt: &schema.LibvirtSite{}}
	expect("qemu", map[providers.Image]string{
		{Format: "qcow2.gz", SHA256: qemu.PackedSHA256}: "",
		{Format: "qcow2.gz", SHA256: own.PackedSHA256}:  "is the one for openstack",
		{Format: "qcow2.gz", SHA256: "00"}:              "another SHA-256",
	})
}

func TestADoubtLeavesOutTheTokenOfAURL(t *testing.T) {
	view, check := viewOf(t, ""), &Check{Program: &canned{stream: standInStream()}}
	view.Cluster.Set("worker").Machine.Image = "https://images.invalid/os.qcow2?token=hunter2#sha256=" + strings.Repeat("0", 64)
	view.Sites[0].Expander = catalog{image: providers.Image{Distro: "ubuntu"}}
	if got := inspect(t, check, view).Installer.Doubt; !strings.HasPrefix(got, "the image os.qcow2 of the set worker") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q", got)
	}
}
