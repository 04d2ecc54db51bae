package kubeadmconfig

import (
	"reflect"
	"strings"
	"testing"
)

const (
	initHead    = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"
	joinHead    = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n"
	clusterHead = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	oldJoinHead = "apiVersion: kubeadm.k8s.io/v1beta3\nkind: JoinConfiguration\n"
	kubeletHead = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

	sample = clusterHead + "apiServer:\n  extraArgs:\n  - {name: v, value: \"2\"}\n---\n" +
		kubeletHead + "failSwapOn: false\n---\n" + joinHead + "nodeRegistration: {imagePullPolicy: Never}\n"
)

var badFiles = map[string]string{
	"a: [\n":                         "line 1: this is not YAML",
	"a:\n\tb: c\n":                   "line 2: this is not YAML: found character that cannot start any token, such as a tab",
	"a:\u00a0b\nc: d\n":              "a plain space follows each colon",
	"a: *hunter2\n":                  "names no anchor",
	"- hunter2\n":                    "line 1: a document is a mapping",
	"apiVersion: v1\nkind: Secret\n": "line 2: kind must be InitConfiguration,",
	"kind: JoinConfiguration\n":      "line 1: the apiVersion of JoinConfiguration must be kubeadm.k8s.io/v1beta4 or",
	joinHead + "---\n" + joinHead:    "line 4: this is a second JoinConfiguration",
	joinHead + initHead:              `line 3: "apiVersion" is stated twice`,
	joinHead + "a: &a [*a]\n":        "line 1: this document has no form in JSON",
	joinHead + "a: .nan\n":           "line 1: this document has no form in JSON",

	initHead + "bootstrapTokens: [{token: hunter2}]\n":              "line 3: remove bootstrapTokens: planctl gives",
	initHead + "skipPhases:\n- addon/kube-proxy\n- upload-certs\n":  "line 5: remove upload-certs from skipPhases",
	joinHead + "discovery:\n  bootstrapToken: {token: hunter2}\n":   "line 4: remove discovery.bootstrapToken",
	joinHead + "controlPlane: {certificateKey: hunter2}\n":          "line 3: remove controlPlane.certificateKey",
	joinHead + "x: &x {name: a}\nnodeRegistration: {<<: *x}\n":      "line 3: remove nodeRegistration.name",
	joinHead + "x: &x {name: a}\nnodeRegistration: *x\n":            "line 3: remove nodeRegistration.name",
	clusterHead + "etcd: {external: {}}\n":                          "line 3: remove etcd.external",
	clusterHead + "networking: {podSubnet: 10.0.0.0/8}\n":           "line 3: remove networking.podSubnet: state kubeadm.podCIDR",
	clusterHead + "ControlPlaneEndpoint: a\n":                       "line 3: kubeadm has no field ControlPlaneEndpoint: write controlPlaneEndpoint",
	clusterHead + "apiServer: {certSans: [a]}\n":                    "line 3: kubeadm has no field apiServer.certSans: write certSANs",
	clusterHead + "apiServer: {certSANs: a}\n":                      "line 3: apiServer.certSANs must be a list",
	clusterHead + "apiServer: []\n":                                 "line 3: apiServer must be a mapping",
	clusterHead + "apiServer: {extraArgs: {v: hunter2}}\n":          "line 3: in kubeadm.k8s.io/v1beta4, apiServer.extraArgs is a list",
	clusterHead + "apiServer: {extraArgs: [{name: v}]}\n":           "line 3: each of apiServer.extraArgs has a name, a value",
	clusterHead + "scheduler: {extraArgs: [{name: --v, value: a}]}": "without leading dashes",
	clusterHead + "dns: {imageTag: '@PLANCTL_ADDRESS@'}\n":          "line 3: remove @PLANCTL_",
	kubeletHead + "providerID: a\n":                                 "line 3: remove providerID",

	joinHead + "nodeRegistration:\n  kubeletExtraArgs:\n  - {name: node-labels, value: a}\n":         "line 5: remove nodeRegistration.kubeletExtraArgs.node-labels: state labels",
	oldJoinHead + "nodeRegistration:\n  kubeletExtraArgs:\n    node-ip: a\n":                         "line 5: remove nodeRegistration.kubeletExtraArgs.node-ip",
	oldJoinHead + "nodeRegistration: {kubeletExtraArgs: []}\n":                                       "is a mapping from name to value",
	clusterHead + "etcd: {local: {extraArgs: [{name: listen-metrics-urls, value: 'http://a:9'}]}}\n": "line 3: add http://127.0.0.1:2381",
}

func parse(t *testing.T, text string) *Documents {
	t.Helper()
	documents, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return documents
}

// wantError takes "" for no error.
func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
		t.Errorf("%q gives the error %v, want %q and no value", input, err, want)
	}
}

func TestABadFileGetsItsLineAndRemedy(t *testing.T) {
	for text, want := range badFiles {
		_, err := Parse([]byte(text))
		wantError(t, text, err, want)
	}
}

func TestWhatKubeadmMayKnowIsLetThrough(t *testing.T) {
	parse(t, oldJoinHead+"discovery: {timeout: 15m}\n")
	parse(t, clusterHead+"somethingNew: {a: 1}\napiServer:\n")
	parse(t, clusterHead+"etcd: {local: {extraArgs: [{name: listen-metrics-urls, value: 'http://0.0.0.0:2381'}]}}\n")
}

func TestTheFormOfAFileChangesNothing(t *testing.T) {
	const want = `ClusterConfiguration {"apiServer":{"extraArgs":{"v":"2"}}}
KubeletConfiguration {"failSwapOn":false}
JoinConfiguration {"nodeRegistration":{"imagePullPolicy":"Never"}}
`
	read := func(d *Documents) string { p := d.Parts(); return p.Cluster + p.Kubelet + p.Join }
	parts := strings.Split(sample, "---\n")
	for name, text := range map[string]string{
		"clean":           sample,
		"Windows":         "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"empty documents": "# ours\n---\n\n" + sample + "---\n# end\n",
		"another order":   parts[2] + "---\n" + parts[1] + "---\n" + parts[0],
		"a bare number":   strings.Replace(sample, `"2"`, "2", 1),
		"YAML 1.1":        strings.Replace(sample, "false", "no", 1),
		"v1beta3":         strings.NewReplacer("v1beta4", "v1beta3", `- {name: v, value: "2"}`, "  v: 2").Replace(sample),
		"with init":       sample + "---\n" + initHead + "skipPhases: [addon/kube-proxy]\n",
	} {
		if d := parse(t, text); read(d) != want || !d.AllowsSwap() {
			t.Errorf("%s gives %q", name, read(d))
		}
	}
	for _, d := range []*Documents{nil, parse(t, ""), parse(t, joinHead+"---\n"+clusterHead)} {
		if text := read(d); text != "" || d.AllowsSwap() {
			t.Errorf("no settings give %q", text)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ text, version, want string }{
		{joinHead, "1.31.0", ""},
		{joinHead, "1.37.2", ""},
		{oldJoinHead, "1.30.14", ""},
		{kubeletHead, "1.30.14", ""},
		{"\n" + joinHead, "1.30.14", "line 2: Kubernetes 1.30.14 takes JoinConfiguration as kubeadm.k8s.io/v1beta3"},
		{oldJoinHead, "1.31.0", "kubeadm config migrate"},
		{clusterHead + "featureGates:\n  ControlPlaneKubeletLocalMode: true\n", "1.35.1", ""},
		{clusterHead + "featureGates:\n  ControlPlaneKubeletLocalMode: true\n", "1.36.0", "line 4: the kubeadm of Kubernetes 1.36.0 has no feature gate ControlPlaneKubeletLocalMode"},
		{clusterHead + "featureGates: {EtcdLearnerMode: false}\n", "1.33.0", "line 3: the kubeadm of Kubernetes 1.33.0 has no feature gate EtcdLearnerMode"},
		{kubeletHead + "featureGates: {IPv6DualStack: true}\n", "1.33.0", ""},
		{"", "1.29.9", "1.30 or later"},
		{"", "", "1.30 or later"},
	} {
		wantError(t, c.text+c.version, parse(t, c.text).Check(c.version), c.want)
	}
}

func TestCheckPatch(t *testing.T) {
	const mapping, operations = "spec: {}\n", `[{"op": "remove", "path": "/a"}]`
	for _, c := range []struct{ name, content, want string }{
		{"etcd.yaml", "\ufeffspec: {}\r\n---\r\nspec: {}\r\n", ""},
		{"kube-apiserver-1+merge.json", `{"spec": {}}`, ""},
		{"kubeletconfiguration+json.yaml", operations, ""},
		{"etcd.yml", mapping, "name a patch"},
		{"Etcd.yaml", mapping, "name a patch"},
		{"kube-proxy.yaml", mapping, "name a patch"},
		{"etcd/a.yaml", mapping, "name a patch"},
		// kubeadm would not see the type behind a dot.
		{"etcd.a+json.yaml", operations, "name a patch"},
		{"etcd.yaml", "# nothing\n", "is empty"},
		{"etcd.json", operations, "line 1: this patch must be a mapping"},
		{"etcd+json.yaml", mapping, "line 1: a +json patch is a list"},
		{"etcd+json.yaml", "- {op: add, path: /a}\n- {op: hunter2}\n", "line 2: each operation"},
		{"etcd.yaml", "a:\n\tb: hunter2\n", "line 2: this is not YAML"},
	} {
		wantError(t, c.name, CheckPatch(c.name, []byte(c.content)), c.want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for text := range badFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = CheckPatch("etcd+json.yaml", []byte(text))
		documents, err := Parse([]byte(text))
		if err != nil || documents.Check("1.34.3") != nil {
			return
		}
		_, _, _ = documents.CheckSuccessors(), documents.DNS(), documents.ProxyDisabled()
		if first, again := documents.Parts(), documents.Parts(); !reflect.DeepEqual(first, again) {
			t.Errorf("the parts are %q, and then %q", first, again)
		}
		for _, first := range []bool{false, true} {
			rendered, err := documents.Render(Cluster{}, Node{Version: "1.34.3", Init: first, Voter: true, Token: "own.token"})
			if err != nil || !strings.Contains(string(rendered), "token: own.token") {
				t.Errorf("it renders as %s, %v", rendered, err)
			}
		}
	})
}
