package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/planctl/planctl/internal/spelling"
)

// LibvirtSite is one storage pool of one hypervisor.
type LibvirtSite struct {
	URI     string
	Pool    string
	Flavors map[string]Size
	// MemoryPercent and DiskPercent scale what the host has to give.
	MemoryPercent, DiskPercent int
	// Lost declares that the host and its VMs are gone for good.
	Lost bool
}

// A Size is that of a libvirt VM. With no DiskGiB its disk is as large as its image.
type Size struct{ CPUs, MemoryMiB, DiskGiB int }

// What a libvirt VM has when its plan states only the other.
const (
	defaultCPUs      = 2
	defaultMemoryMiB = 4096
)

// SizeOf returns a machine's size on this site. A flavor that the site knows wins over sizes.
func (s *LibvirtSite) SizeOf(m Machine) (Size, error) {
	size, known := s.Flavors[m.Flavor]
	if !known && m.CPUs == 0 && m.MemoryMiB == 0 {
		remedy := "add it to the site's libvirt.flavors, or state cpus and memoryMiB"
		if len(s.Flavors) > 0 {
			remedy = spelling.Suggest(m.Flavor, slices.Sorted(maps.Keys(s.Flavors)))
		}
		return Size{}, fmt.Errorf("the libvirt site has no flavor %q; %s", m.Flavor, remedy)
	}
	size = Size{cmp.Or(size.CPUs, m.CPUs, defaultCPUs), cmp.Or(size.MemoryMiB, m.MemoryMiB, defaultMemoryMiB), cmp.Or(size.DiskGiB, m.DiskGiB)}
	if m.RootVolume != nil {
		size.DiskGiB = m.RootVolume.SizeGiB
	}
	return size, nil
}

// BridgeName reads a libvirt network's name that stands for a bridge of the host.
func BridgeName(network string) (bridge string, isBridge bool) {
	return strings.CutPrefix(network, "bridge:")
}

// An ImageSource says where a libvirt image comes from. One of Volume, File and URL is set.
type ImageSource struct {
	Volume string
	// File is absolute, or else in one of the folders that the operator allows.
	File string
	// URL may hold a token, so messages use Name.
	URL, SHA256 string
}

var imageDigest = regexp.MustCompile(`^sha256=[0-9a-f]{64}$`)

// ParseImage reads a machine's image as libvirt sites understand it.
func ParseImage(image string) (ImageSource, error) {
	if !strings.Contains(image, "://") {
		if file, isFile := strings.CutPrefix(image, "file:"); isFile && file != "" || path.IsAbs(image) {
			return ImageSource{File: file}, nil
		}
		if strings.Contains(image, "/") {
			return ImageSource{}, fmt.Errorf(`a volume's name has no slash; for a file in --image-dir, write "file:%s"`, path.Clean(image))
		}
		return ImageSource{Volume: image}, nil
	}
	address, digest, _ := strings.Cut(image, "#")
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return ImageSource{}, errors.New(`only https:// URLs are downloaded; for a file, write "file:NAME" or its absolute path`)
	}
	digest = strings.ToLower(digest)
	if !imageDigest.MatchString(digest) {
		return ImageSource{}, errors.New("a URL needs the SHA-256 of its file; end it with #sha256= and the 64 hex digits")
	}
	return ImageSource{URL: address, SHA256: strings.TrimPrefix(digest, "sha256=")}, nil
}

// Name is short, and safe to show.
func (s ImageSource) Name() string {
	if parsed, err := url.Parse(s.URL); s.URL != "" && err == nil {
		return path.Base(parsed.Path)
	}
	return path.Base(cmp.Or(s.Volume, s.File))
}

func (s *LibvirtSite) target() [3]string { return [3]string{s.URI} }

func (s *LibvirtSite) address(string) string { return "host " + s.URI + labelled("pool", s.Pool) }
