package kubeadm

import (
	"cmp"
	"slices"
	"strings"

	kubeyaml "sigs.k8s.io/yaml"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/schema"
)

const defaultRepository = "registry.k8s.io"

// coreDNSTags has each release of kubeadm that brought another CoreDNS, and the oldest first. From the first to
// the last, CoreDNS has dropped no plugin or option and needs no further right, so every Corefile stays valid.
// Check that against coredns/corefile-migration for a new line.
var coreDNSTags = []struct{ since, tag string }{
	{"1.30.0", "v1.11.1"}, {"1.30.5", "v1.11.3"},
	{"1.31.0", "v1.11.1"}, {"1.31.1", "v1.11.3"},
	{"1.33.0", "v1.12.0"},
	{"1.34.0", "v1.12.1"},
	{"1.35.0", "v1.13.1"},
	{"1.36.0", "v1.14.2"},
	{"1.37.0", "v1.14.6"},
}

// An image is a container's. The tag includes any digest.
type image struct{ name, tag string }

func parseImage(text string) image {
	last := strings.LastIndex(text, "/") + 1
	name, tag, _ := strings.Cut(text[last:], ":")
	return image{text[:last] + name, tag}
}

func (i image) String() string { return strings.TrimSuffix(i.name+":"+i.tag, ":") }

// release returns the version of a tag that is nothing but one.
func (i image) release() (version schema.KubernetesVersion, ok bool) {
	version, ok = schema.ParseKubernetesVersion(i.tag)
	return version, ok && strings.TrimPrefix(i.tag, "v") == version.String()
}

func isNewer(a, b schema.KubernetesVersion) bool {
	return cmp.Or(a.MinorsAhead(b), a.Patch-b.Patch) > 0
}

func proxyImage(version schema.KubernetesVersion, repository string) image {
	return image{cmp.Or(repository, defaultRepository) + "/kube-proxy", "v" + version.String()}
}

func coreDNSImage(version schema.KubernetesVersion, repository string, dns kubeadmconfig.DNS) image {
	repository = cmp.Or(dns.ImageRepository, repository, defaultRepository)
	if repository == defaultRepository {
		repository += "/coredns"
	}
	var tag string
	for _, release := range coreDNSTags {
		if since, _ := schema.ParseKubernetesVersion(release.since); !isNewer(since, version) {
			tag = release.tag
		}
	}
	return image{repository + "/coredns", cmp.Or(dns.ImageTag, tag)}
}

// imagesOf returns those that kubeadm gives the add-ons for a ClusterConfiguration, or none if that cannot be read.
func imagesOf(text string) []string {
	var config struct {
		KubernetesVersion, ImageRepository string
		DNS                                kubeadmconfig.DNS
	}
	err := kubeyaml.Unmarshal([]byte(text), &config)
	version, ok := schema.ParseKubernetesVersion(config.KubernetesVersion)
	if err != nil || !ok {
		return nil
	}
	return []string{proxyImage(version, config.ImageRepository).String(), coreDNSImage(version, config.ImageRepository, config.DNS).String()}
}

// An imageRule says which image an add-on gets.
type imageRule struct {
	planned image
	// former are kubeadm's own for earlier settings.
	former []string
	// forced is true where this very change states the image, and keepsNewer where the plan leaves its version open.
	forced, keepsNewer bool
}

// next returns the image to follow a live one. With a reason, it is not the planned one.
func (r imageRule) next(live image) (next image, reason string) {
	if live == r.planned || slices.Contains(r.former, live.String()) {
		return r.planned, ""
	}
	version, isRelease := live.release()
	known := live.name == r.planned.name || slices.ContainsFunc(r.former, func(text string) bool { return parseImage(text).name == live.name })
	switch planned, _ := r.planned.release(); {
	case (!known || !isRelease) && !r.forced:
		return live, "that is not kubeadm's"
	case isRelease && r.keepsNewer && isNewer(version, planned):
		return image{r.planned.name, live.tag}, "that is newer"
	}
	return r.planned, ""
}
