package kubeadmconfig

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const proxyHead = "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"

// statedParts names those that are not empty.
func statedParts(p Parts) string {
	texts := map[string]string{"init": p.Init, "join": p.Join, "voter": p.VoterJoin, "cluster": p.Cluster, "kubelet": p.Kubelet, "dns": p.DNS, "proxy": p.Proxy}
	for _, part := range p.Fixed {
		texts[part.Name] = part.Text
	}
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return strings.Join(slices.Sorted(maps.Keys(texts)), " ")
}

func TestEachFieldIsInOnePart(t *testing.T) {
	argument := func(component, name, value string) string {
		return clusterHead + component + ": {extraArgs: [{name: " + name + ", value: " + value + "}]}"
	}
	for _, c := range []struct{ text, want string }{
		{initHead + "skipPhases: [preflight]", "init"},
		{joinHead + "skipPhases: [preflight]", "join"},
		{joinHead + "controlPlane: {later: 1}", "voter"},
		{kubeletHead + "evictionHard: {}", "kubelet"},
		{proxyHead + "mode: ipvs", "proxy"},
		{clusterHead + "proxy: {disabled: true}", "proxy"},
		{clusterHead + "dns: {imageTag: v1.12.1}", "dns"},
		{clusterHead + "encryptionAlgorithm: ECDSA-P256", "cluster"},
		{clusterHead + "networking: {dnsDomain: shop.local}", "dnsDomain"},
		{clusterHead + "caCertificateValidityPeriod: 100h", "caCertificateValidityPeriod"},
		{argument("apiServer", "v", "2"), "cluster"},
		{argument("apiServer", "etcd-prefix", "/shop"), "etcd-prefix"},
		{argument("apiServer", "service-account-issuer", "shop"), "service-account-issuer"},
		{argument("controllerManager", "node-cidr-mask-size", "26"), "node-cidr-mask-size"},
		{argument("controllerManager", "node-cidr-mask-size-ipv6", "80"), "node-cidr-mask-size-ipv6"},
		{clusterHead + "caCertificateValidityPeriod: 87600h\nnetworking: {dnsDomain: cluster.local}\ndns: {}\nproxy: {}\nscheduler: {}", ""},
	} {
		parts := parse(t, c.text).Parts()
		if got := statedParts(parts); got != c.want || len(parts.Fixed) != len(fixedFields) {
			t.Errorf("%q is in %q, want %q", c.text, got, c.want)
		}
	}
}

func TestFixedPartsOutlastTheAPIVersion(t *testing.T) {
	old := parse(t, strings.Replace(clusterHead, "v1beta4", "v1beta3", 1)+"controllerManager: {extraArgs: {node-cidr-mask-size: 26}}")
	migrated := parse(t, clusterHead+`controllerManager: {extraArgs: [{name: node-cidr-mask-size, value: "26"}]}`)
	if was, is := old.Parts().Fixed, migrated.Parts().Fixed; !slices.Equal(was, is) {
		t.Errorf("an upgrade to 1.31 would be held, as %v becomes %v", was, is)
	}
}

func TestCheckSuccessors(t *testing.T) {
	const first = initHead + "nodeRegistration:\n  ignorePreflightErrors: [Mem]\n  kubeletExtraArgs: [{name: v, value: 2}]\n---\n" + joinHead
	for _, c := range []struct{ text, want string }{
		{initHead + "timeouts: {etcdAPICall: 3m}\nnodeRegistration: {taints: []}", ""},
		{first, "line 4: nodeRegistration.ignorePreflightErrors is only for the first ctlplane"},
		{first + "nodeRegistration: {ignorePreflightErrors: [Mem], kubeletExtraArgs: [{name: v, value: 3}]}", "line 5: nodeRegistration.kubeletExtraArgs"},
		{first + "nodeRegistration: {ignorePreflightErrors: [NumCPU, Mem], kubeletExtraArgs: [{name: a, value: b}, {name: v, value: 2}]}", ""},
	} {
		wantError(t, c.text, parse(t, c.text).CheckSuccessors(), c.want)
	}
}
