package kubeadm

import (
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/kubeadmconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

func TestKubeadmsImages(t *testing.T) {
	for config, want := range map[string]string{
		"kubernetesVersion: v1.30.4":  "registry.k8s.io/kube-proxy:v1.30.4 registry.k8s.io/coredns/coredns:v1.11.1",
		"kubernetesVersion: v1.30.14": "registry.k8s.io/kube-proxy:v1.30.14 registry.k8s.io/coredns/coredns:v1.11.3",
		"kubernetesVersion: v1.32.0":  "registry.k8s.io/kube-proxy:v1.32.0 registry.k8s.io/coredns/coredns:v1.11.3",
		"kubernetesVersion: v1.99.0":  "registry.k8s.io/kube-proxy:v1.99.0 registry.k8s.io/coredns/coredns:" + coreDNSTags[len(coreDNSTags)-1].tag,

		"{kubernetesVersion: v1.34.3, imageRepository: 'mirror:5000/k8s', dns: {}}":                         "mirror:5000/k8s/kube-proxy:v1.34.3 mirror:5000/k8s/coredns:v1.12.1",
		"{kubernetesVersion: v1.34.3, imageRepository: mirror, dns: {imageRepository: dns, imageTag: own}}": "mirror/kube-proxy:v1.34.3 dns/coredns:own",

		"": "", "[": "",
	} {
		if got := strings.Join(imagesOf(config), " "); got != want {
			t.Errorf("%s: %s", config, got)
		}
	}
}

func TestWhichImageAnAddonGets(t *testing.T) {
	const (
		dns, proxy = "registry.k8s.io/coredns/coredns:", "registry.k8s.io/kube-proxy:"
		version    = schema.SettingVersion
		foreign    = " that is not kubeadm's"
	)
	for _, c := range []struct{ what, field, repository, dns, former, live, want string }{
		{what: "an upgrade", field: version, live: dns + "v1.12.0", want: dns + "v1.12.1"},
		{what: "one that lagged", field: version, live: dns + "v1.9.4", want: dns + "v1.12.1"},
		{what: "a raised one", field: version, live: dns + "v1.13.0", want: dns + "v1.13.0 that is newer"},
		{what: "a build of one's own", field: version, live: "own/coredns:v1.12.0", want: "own/coredns:v1.12.0" + foreign},
		{what: "a tag of one's own", field: version, live: dns + "v1.12.0-own", want: dns + "v1.12.0-own" + foreign},
		{what: "a digest", field: version, live: dns + "v1.12.0@sha256:1f", want: dns + "v1.12.0@sha256:1f" + foreign},
		{what: "no tag", field: version, live: "own:5000/coredns", want: "own:5000/coredns" + foreign},

		{what: "a mirror", field: schema.SettingRepository, repository: "m:5000", live: dns + "v1.12.0", want: "m:5000/coredns:v1.12.1"},
		{what: "a mirror, and a raised one", field: schema.SettingRepository, repository: "m", live: dns + "v1.13.0", want: "m/coredns:v1.13.0 that is newer"},
		{what: "a mirror, and a build of one's own", field: schema.SettingRepository, repository: "m", live: "own/coredns:v1.12.0", want: "own/coredns:v1.12.0" + foreign},

		{what: "a new pin", field: schema.SettingDNS, dns: "imageTag: v1.11.3", live: "own/dns:v2.0.0", want: dns + "v1.11.3"},
		{what: "a new repository", field: schema.SettingDNS, dns: "imageRepository: r", live: "own/dns:own", want: "r/coredns:v1.12.1"},
		{what: "an old pin, and a raised one", field: version, dns: "imageTag: v1.11.3", live: dns + "v1.13.0", want: dns + "v1.11.3"},
		{what: "an old pin, and a build of one's own", field: version, dns: "imageTag: v1.11.3", live: "own/dns:1", want: "own/dns:1" + foreign},
		{what: "a pin that goes", field: schema.SettingDNS, former: dns + "v2.0.0-own", live: dns + "v2.0.0-own", want: dns + "v1.12.1"},
		{what: "disabled", field: version, dns: "disabled: true", live: dns + "v1.12.0"},
		{what: "CoreDNS, for the proxy's settings", field: schema.SettingProxy, live: dns + "v1.12.0"},

		{what: "a proxy", field: version, live: proxy + "v1.33.4", want: proxy + "v1.34.3"},
		{what: "a proxy that is ahead of the API", field: version, live: proxy + "v1.35.0", want: proxy + "v1.34.3"},
		{what: "a proxy of one's own", field: version, live: "own/kube-proxy:v1.33.4", want: "own/kube-proxy:v1.33.4" + foreign},
		{what: "the proxy, for the settings of CoreDNS", field: schema.SettingDNS, live: proxy + "v1.33.4"},
	} {
		documents, err := kubeadmconfig.Parse([]byte("apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\ndns: {" + c.dns + "}\n"))
		if err != nil {
			t.Fatal(err)
		}
		change := changing{
			SettingsChange: &providers.SettingsChange{Fields: []string{c.field}}, version: schema.KubernetesVersion{Major: 1, Minor: 34, Patch: 3},
			documents: documents, cluster: kubeadmconfig.Cluster{ImageRepository: c.repository},
		}
		var got string
		for _, a := range change.plannedAddons(append(imagesOf("kubernetesVersion: v1.33.4"), strings.Fields(c.former)...)) {
			if (a.name == kubeProxy) == strings.Contains(c.live, kubeProxy) {
				next, reason := a.rule.next(parseImage(c.live))
				got = strings.TrimSpace(next.String() + " " + reason)
			}
		}
		if got != c.want {
			t.Errorf("%s: %q", c.what, got)
		}
	}
}
