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

// kubeadmValues returns a cluster's settings by field, the input "kubeadm" by set, and InitInput as "init".
func kubeadmValues(c *schema.Cluster) map[string]string {
	values := map[string]string{}
	for _, setting := range c.Kubeadm.Settings {
		values[strings.NewReplacer("kubeadm.config's ", "", "kubeadm.", "").Replace(setting.Field)] = setting.Value
	}
	for _, set := range c.Sets {
		for _, input := range set.Machine.Inputs {
			switch input.Field {
			case "kubeadm":
				values[set.Name] = input.Value
			case schema.InitInput:
				values["init"] = input.Value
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
		{"kubeadm.yaml", edit(&config, "3m", "4m"), "init"},
		{"kubeadm.yaml", edit(&config, "P256", "P384\ndns: {imageTag: v1}"), "ClusterConfiguration ctlplane dns init"},
		{"kubeadm.yaml", edit(&config, "dns:", "networking: {dnsDomain: shop.local}\ndns:"), "dnsDomain init"},
		{"kubeadm.yaml", edit(&config, "---", "---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, maxPods: 9}\n---"), "KubeletConfiguration ctlplane worker"},
		{"kubeadm.yaml", edit(&config, "---", "---\n{apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, mode: ipvs}\n---"), "KubeProxyConfiguration init"},
		{"patches/etcd.yaml", "spec: {priority: 2}", "ctlplane"},
		{"patches/kubeletconfiguration.yaml", "maxPods: 50", "ctlplane worker"},
		{"patches/corednsdeployment.yaml", "spec: {replicas: 3}", "init patches for corednsdeployment"},
		{"plan.cue", edit(&plan, "10.244.", "10.245."), "init podCIDR"},
		{"plan.cue", edit(&plan, `"B.example.com"`, `"c.example.com"`), "certSANs ctlplane"},
		{"plan.cue", edit(&plan, "cni:", `imageRepository: "mirror.example.com", cni:`), "ctlplane imageRepository"},
		{"plan.cue", edit(&plan, "1.34.3", "1.34.4"), "kubernetesVersion"},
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

func TestBackupsReplaceNoNode(t *testing.T) {
	r := newKubeadmRoom(t)
	before := r.cluster()
	r.write("repo/edge/plan.cue", kubeadmPlan+"\n"+`cluster: edge: {backup: to: "/backups", restore: "edge-20260301-120000"}`)
	after := r.cluster()
	if after.Backup == nil || after.Restore == "" || !slices.Equal(before.Kubeadm.Settings, after.Kubeadm.Settings) {
		t.Fatalf("it has the backup %v, the restore %q and the settings %v", after.Backup, after.Restore, after.Kubeadm.Settings)
	}
	for _, set := range after.Sets {
		if old := before.Set(set.Name).Machine; !slices.Equal(old.Inputs, set.Machine.Inputs) || old.PublicHash != set.Machine.PublicHash {
			t.Errorf("the inputs of %s change from %v to %v", set.Name, old.Inputs, set.Machine.Inputs)
		}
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
	if value := values["ClusterConfiguration"]; !strings.HasPrefix(value, schema.HashPrefix) {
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
	for _, name := range []string{"ctlplane", "worker", "init", "patches for corednsdeployment"} {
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
