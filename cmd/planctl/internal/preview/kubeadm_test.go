package preview

import (
	"regexp"
	"strings"
	"testing"
)

func TestKubeadmClusters(t *testing.T) {
	const (
		one     = `kubeadm: {}, nodes: ctlplane: {replicas: 1, update: "rolling"}`
		kept    = one + `, nodes: ctlplane: disks: [{name: "data", sizeGiB: 9, keep: true}]`
		newer   = `, nodes: ctlplane: image: "next"`
		config  = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nencryptionAlgorithm: "
		object  = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
		refused = `report cluster edge held immutable`
		upgrade = `update kubeadm-config edge; replace node edge-ctlplane-0; update addons edge(; replace node edge-worker-\d held approval){2}; \? .*removes.*`
		saved   = one + `, backup: to: "/backups"`
		waits   = `kubeadm: {}, backup: to: "/backups"`
		asked   = `, restore: "edge-20200102-030405"`
		restore = `update backup edge-20200102-030405 held approval; create backup edge held approval; update power edge-ctlplane-0 held approval; ` +
			`create node edge-ctlplane-1 held approval; create handover edge-ctlplane-1 held approval; delete node edge-ctlplane-0 held approval; \? restore: .*`
	)
	plan := strings.Replace(shared, `ready: "running"`, `machine: kubernetesVersion: *"1.34.3" | string`, 1)
	sides := map[string]Side{}
	load := func(cluster string) Side {
		if _, loaded := sides[cluster]; !loaded {
			sides[cluster] = side(t, "", "plan.cue", plan+"cluster: edge: {"+cluster+"}", "cni.yaml", object, "app.yaml", object,
				"a.yaml", config+"RSA-3072", "same.yaml", config+"'RSA-3072' # Longer keys.", "b.yaml", config+"RSA-4096",
				"c.yaml.age", "sealed", "d.yaml.age", "sealed")
		}
		return sides[cluster]
	}
	with := func(file string) string { return `kubeadm: config: "` + file + `"` }
	for name, c := range map[string]struct{ base, head, want string }{
		"a lone ctlplane":         {one, one + newer, `.* -> next; create node edge-ctlplane-1; replace node edge-ctlplane-0`},
		"one that keeps its name": {kept, kept + newer, `.* -> next; replace node edge-ctlplane-0 held quorum`},
		"more ctlplanes":          {one, `kubeadm: {}, nodes: ctlplane: update: "rolling"`, `.* 1 -> 3; create node edge-ctlplane-1; create node edge-ctlplane-2`},
		"a range":                 {one, one + `, kubeadm: podCIDR: "10.9.0.0/16"`, `kubeadm.podCIDR \[10.244.0.0/16\] -> \[10.9.0.0/16\]; ` + refused},
		"an upgrade":              {one, one + `, machine: kubernetesVersion: "1.35.0"`, `.* -> 1.35.0; ` + upgrade},
		"a skipped minor":         {one, one + `, machine: kubernetesVersion: "1.36.0"`, `.* -> 1.36.0; ` + refused},
		"a downgrade":             {one, one + `, machine: kubernetesVersion: "1.33.4"`, `.* -> 1.33.4; ` + refused},
		"voters, backed up":       {waits, waits + newer, `.* -> next; create backup edge held approval(; replace node edge-ctlplane-\d held approval){3}`},
		"a restore":               {saved, saved + asked, `restore .*; ` + restore},
		"one that is done":        {saved + asked, saved + asked + `, nodes: worker: replicas: 3`, `.* 2 -> 3; create node edge-worker-2`},
		"the workers' version":    {one, one + `, nodes: worker: kubernetesVersion: "1.34.4"`, `.* -> 1.34.4(; replace node edge-worker-\d held approval){2}`},
		"the block comes":         {``, `kubeadm: {}`, `.*kubeadm is added; .*; ` + refused + `.*`},
		"the block goes":          {`kubeadm: {}`, ``, `.*kubeadm is removed; .*; ` + refused + `.*`},
		"the config":              {with("a.yaml"), with("b.yaml"), `kubeadm.config a.yaml -> b.yaml; update kubeadm-config edge held approval(; replace node edge-ctlplane-\d held approval){3}`},
		"an upgrade, backed up":   {saved, saved + `, machine: kubernetesVersion: "1.35.0"`, `.* -> 1.35.0; create backup edge; ` + upgrade},
		"its layout":              {with("a.yaml"), with("same.yaml"), `kubeadm.config a.yaml -> same.yaml`},
		"a sealed config":         {with("c.yaml"), with("d.yaml"), `[^;]*; \? .* or whether the change would be held, as .*needs --age-key`},
		"the pod network":         {`kubeadm: {}, postInstall: ["app.yaml"]`, `kubeadm: cni: "cni.yaml", postInstall: ["app.yaml"]`, `kubeadm.cni is added`},
	} {
		if got := outcome(load(c.base), load(c.head)); !regexp.MustCompile("^(?:" + c.want + ")$").MatchString(got) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
