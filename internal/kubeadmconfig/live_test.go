package kubeadmconfig

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

var shop = Cluster{Name: "shop", Endpoint: netip.MustParseAddrPort("[fd00::5]:6443"), PodCIDRs: []netip.Prefix{netip.MustParsePrefix("fd00:1::/56")}}

// textOf returns a function that fails the test on an error.
func textOf(t *testing.T) func([]byte, error) string {
	return func(text []byte, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
}

func TestALiveClusterGetsWhatInitWould(t *testing.T) {
	text := textOf(t)
	for _, d := range []*Documents{nil, parse(t, sample)} {
		atInit := strings.Split(text(d.Render(shop, Node{Version: "1.34.3", Init: true, Voter: true})), "---\n")
		for _, live := range []string{text(d.ClusterConfiguration(shop, "1.34.3")), text(d.KubeletConfiguration())} {
			if !slices.Contains(atInit, live) {
				t.Errorf("%s is not among %s", live, atInit)
			}
		}
	}
}

func TestKubeProxyKeepsKubeadmsDefaults(t *testing.T) {
	got := textOf(t)(parse(t, proxyHead+"clusterCIDR: ''\nclientConnection: {qps: 9, kubeconfig: ''}").KubeProxyConfiguration(shop))
	const want = `apiVersion: kubeproxy.config.k8s.io/v1alpha1
bindAddress: '::'
clientConnection:
  kubeconfig: /var/lib/kube-proxy/kubeconfig.conf
  qps: 9
clusterCIDR: fd00:1::/56
kind: KubeProxyConfiguration
mode: iptables
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLocalModeIsSetWhileKubeadmKnowsIt(t *testing.T) {
	for version, want := range map[string]bool{"1.30.14": false, "1.31.0": true, "1.35.9": true, "1.36.0": false} {
		got := textOf(t)(parse(t, "").ClusterConfiguration(shop, version))
		if strings.Contains(got, "ControlPlaneKubeletLocalMode: true") != want {
			t.Errorf("%s gets\n%s", version, got)
		}
	}
}

func TestASkippedAddonStaysOff(t *testing.T) {
	d := parse(t, initHead+"skipPhases: [addon/kube-proxy]\n---\n"+clusterHead+"dns: {imageRepository: mirror, imageTag: v1}")
	if got := d.DNS(); got != (DNS{"mirror", "v1", false}) || !d.ProxyDisabled() {
		t.Errorf("DNS is %+v, and kube-proxy off is %v", got, d.ProxyDisabled())
	}
	if got := textOf(t)(d.ClusterConfiguration(shop, "1.34.3")); !strings.Contains(got, "proxy:\n  disabled: true") {
		t.Errorf("it gets\n%s", got)
	}
}

func TestTheTokenOfARestoreEndsByItself(t *testing.T) {
	if got := textOf(t)(parse(t, "").Render(shop, Node{Version: "1.34.3", Init: true, Voter: true, Restores: true})); !strings.Contains(got, "ttl: 1m0s") {
		t.Errorf("it gets\n%s", got)
	}
}

func TestALaggingWorkerMindsOnlyWhatItReads(t *testing.T) {
	for text, want := range map[string]string{clusterHead: "", joinHead: "give its set the ctlplanes' kubernetesVersion"} {
		_, err := parse(t, text).Render(shop, Node{Version: "1.30.14"})
		wantError(t, text, err, want)
	}
}
