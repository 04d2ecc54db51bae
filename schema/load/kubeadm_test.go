package load_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

const (
	kubeadmPlan = `package plans
cluster: edge: {
	machine: kubernetesVersion: "1.34.3"
	kubeadm: {cni: "cni.yaml", config: "kubeadm.yaml", patches: "patches", certSANs: ["a.example.com", "b.example.com"]}
	postInstall: ["app.yaml"]
	nodes: {ctlplane: {}, worker: {}}
}`
	kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
encryptionAlgorithm: ECDSA-P256
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
timeouts: {etcdAPICall: 3m}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
timeouts: {discovery: 9m}
`
)

func newKubeadmRoom(t *testing.T) *machineRoom {
	r := newMachineRoom(t)
	for name, content := range map[string]string{
		"plan.cue": kubeadmPlan, "kubeadm.yaml": kubeadmConfig, "cni.yaml": configMap("cni"), "app.yaml": configMap("app"),
		"patches/etcd.yaml": "spec: {priority: 1, hostname: a}",
	} {
		r.write("repo/edge/"+name, content)
	}
	return r
}

// kubeadmValues returns a cluster's settings by field, and the input "kubeadm" by set.
func kubeadmValues(c *schema.Cluster) map[string]string {
	values := map[string]string{}
	for _, setting := range c.Kubeadm.Settings {
		values[setting.Field] = setting.Value
	}
	for _, set := range c.Sets {
		for _, input := range set.Machine.Inputs {
			if input.Field == "kubeadm" {
				values[set.Name] = input.Value
			}
		}
	}
	return values
}

// differing names the values that both have, and that are not the same.
func differing(before, after map[string]string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool { return before[name] == "" || before[name] == after[name] })
	return strings.Join(names, " ")
}

func TestAChangeOfKubeadmReachesOnlyWhatItConcerns(t *testing.T) {
	r := newKubeadmRoom(t)
	config, plan := kubeadmConfig, kubeadmPlan
	edit := func(text *string, old, next string) string {
		*text = strings.Replace(*text, old, next, 1)
		return *text
	}
	before := r.cluster()
	for _, step := range []struct{ name, content, want string }{
		{"kubeadm.yaml", edit(&config, "{discovery: 9m}", "\r\n  # Slow disks.\r\n  discovery: '9m'"), ""},
		{"patches/etcd.yaml", "\ufeffspec:\r\n  hostname: a\r\n  priority: 1\r\n", ""},
		{"plan.cue", edit(&plan, `"a.example.com", "b.example.com"]`, `"B.example.com", "a.example.com"], podCIDR: ["10.244.0.0/16"]`), ""},
		{"cni.yaml", configMap("other"), ""},
		{"kubeadm.yaml", edit(&config, "9m", "8m"), "ctlplane worker"},
		{"kubeadm.yaml", edit(&config, "3m", "4m"), "ctlplane"},
		{"kubeadm.yaml", edit(&config, "ECDSA-P256", "RSA-3072"), "ctlplane kubeadm.config"},
		{"patches/etcd.yaml", "spec: {priority: 2}", "ctlplane"},
		{"patches/kubeletconfiguration.yaml", "maxPods: 50", "ctlplane worker"},
		{"patches/corednsdeployment.yaml", "spec: {replicas: 3}", "ctlplane kubeadm.patches"},
		{"plan.cue", edit(&plan, "10.244.", "10.245."), "ctlplane kubeadm.podCIDR"},
		{"plan.cue", edit(&plan, "1.34.3", "1.34.4"), "ctlplane kubernetesVersion"},
	} {
		r.write("repo/edge/"+step.name, step.content)
		after := r.cluster()
		if got := differing(kubeadmValues(before), kubeadmValues(after)); got != step.want {
			t.Errorf("%s as %q changes %q, want %q", step.name, step.content, got, step.want)
		}
		if step.want != "" && (after.Hash == before.Hash || after.PublicHash == before.PublicHash) {
			t.Errorf("%s as %q leaves a hash of the cluster as it was", step.name, step.content)
		}
		before = after
	}
}

func TestKubeadmsSecretFiles(t *testing.T) {
	r := newKubeadmRoom(t)
	plain := r.cluster()
	r.writeSealed("repo/edge/kubeadm.yaml", kubeadmConfig)
	r.write("secrets/patches/etcd-own+strategic.json", `{"spec": {"hostname": "a", "priority": 1}}`)
	r.write("repo/edge/plan.cue", strings.Replace(kubeadmPlan, `"patches"`, `"secret:patches"`, 1))
	sealed := r.cluster()
	values := kubeadmValues(sealed)
	if got := differing(kubeadmValues(plain), values); got != "" || values["ctlplane"] == "" || values["worker"] == "" {
		t.Errorf("sealing and moving the files changes %q, and leaves %v", got, values)
	}
	if value := values["kubeadm.config"]; !strings.HasPrefix(value, schema.HashPrefix) {
		t.Errorf("a secret gives the setting %q, and not a hash", value)
	}

	r.write("secrets/patches/etcd-own+strategic.json", `{"spec": {"hostname": "b"}}`)
	if changed := r.cluster(); changed.Hash == sealed.Hash || changed.PublicHash != sealed.PublicHash {
		t.Error("a secret's content must change the exact hash, and only that")
	}

	r.write("repo/edge/plan.cue", strings.NewReplacer(`"patches"`, `"secret:patches"`, `config: "kubeadm.yaml", `, "").Replace(kubeadmPlan))
	plans, err := load.OpenDir(r.path("repo"))
	r.must(err)
	unread := load.LoadBothWays(t, load.Secrets{}, plans).Cluster("edge")
	for _, name := range []string{"ctlplane", "worker", "kubeadm.patches"} {
		if value, found := kubeadmValues(unread)[name]; found {
			t.Errorf("without the secrets, %s has the value %s", name, value)
		}
	}
	if patch := unread.Kubeadm.Patches["kubeletconfiguration.yaml"]; patch == nil || patch.Available() {
		t.Errorf("a worker could boot without its patches: %v", unread.Kubeadm.Patches)
	}
}

func TestThePodNetworkComesFirst(t *testing.T) {
	steps := newKubeadmRoom(t).cluster().Kubernetes.PostInstall
	if len(steps) != 2 || steps[0].Path != "edge/cni.yaml" || !steps[0].PodNetwork || steps[1].PodNetwork {
		t.Errorf("the steps are %+v", steps)
	}
}

func TestRecipientsAreCanonical(t *testing.T) {
	r := newMachineRoom(t)
	var keys []string
	for range 2 {
		identity, err := age.GenerateX25519Identity()
		r.must(err)
		keys = append(keys, identity.Recipient().String())
	}
	slices.Sort(keys)
	r.write("repo/recipients.cue", "package plans\n"+`fleet: recipients: [" `+keys[1]+`\n", "`+strings.ToUpper(keys[0])+`", "`+keys[1]+`"]`)
	plans, err := load.OpenDir(r.path("repo"))
	r.must(err)
	if fleet := load.LoadBothWays(t, load.Secrets{}, plans); !slices.Equal(fleet.Recipients, keys) {
		t.Errorf("the recipients are %v, want %v; %v", fleet.Recipients, keys, fleet.Problems)
	}
}
