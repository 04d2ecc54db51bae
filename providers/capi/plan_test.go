package capi

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

var update = flag.Bool("update", false, "rewrite testdata/values.yaml")

const (
	onSite = `site: "mgmt"`
	absent = onSite + `, state: "absent"`
	closed = onSite + `, windows: [{days: ["sun"], start: "02:00", duration: "1h"}]`
	gone   = "ctlplane 3 -> 0; worker 12 -> 0; teardown"
)

func teardown(release, hold string) string {
	return release + hold + "\ndelete secret: teardown" + hold + "\ndelete credential: teardown" + hold
}

func TestDiff(t *testing.T) {
	newImage := []string{"{replicas: 3}", `{replicas: 3, image: "next"}`}
	for name, c := range map[string]struct {
		edits []string
		world func(*world)
		want  string
	}{
		"synced":       {},
		"scale up":     {edits: []string{"12", "14"}, want: "update release: worker 12 -> 14"},
		"scale down":   {edits: []string{"12", "9"}, want: "update release: worker 12 -> 9"},
		"set budget":   {edits: []string{"12", "5"}, want: "update release: worker 12 -> 5 [budget]"},
		"set dropped":  {edits: []string{"nodes: worker: {replicas: 12}", ""}, want: "update release: worker 12 -> 0; sets: remove worker [budget]"},
		"fleet budget": {edits: []string{"12", "9", `name: "acme"`, `{name: "acme", budget: fleet: 2}`}, want: "update release: worker 12 -> 9 [budget]"},
		"scaled by hand": {
			world: func(w *world) { w.deployments[0].Spec.Replicas = 40 },
			want:  "update release: worker 40 -> 12 [budget]\nreport set: 12 ready of 40 [stuck]",
		},

		"new image": {edits: newImage, want: "update release: replaces 3 ctlplanes: image ubuntu -> next [approval]"},
		"rolling":   {edits: []string{"12}", `12, flavor: "big", update: "rolling"}`}, want: "update release: replaces 12 workers: flavor m1.large -> big"},
		"new chart": {
			edits: []string{"capi: {", `capi: {chart: version: "0.11.0", `},
			want: "update release: replaces 3 ctlplanes: chart openstack-cluster 0.10.1 -> openstack-cluster 0.11.0; " +
				"replaces 12 workers: chart openstack-cluster 0.10.1 -> openstack-cluster 0.11.0 [approval]",
		},
		"passed values": {
			edits: []string{onSite, onSite + `, values: {controlPlane: pin: "111111", addons: pin: "111111"}`},
			want:  "update release: replaces 3 ctlplanes: values.controlPlane (none) -> (hidden); values.addons (none) -> (hidden) [approval]",
		},
		"mirror":        {edits: []string{"capi: {", `capi: {chart: name: "oci://example.com/openstack-cluster", `}},
		"same image":    {edits: []string{`"ubuntu"`, `"id-1"`}, world: func(w *world) { w.images["id-1"] = "id-1" }},
		"image deleted": {edits: []string{"12", "11"}, world: func(w *world) { clear(w.images) }, want: "update release: worker 12 -> 11"},
		"unknown image": {
			edits: []string{"12}", `12, image: "nope", kubernetesVersion: "1.31.2"}`},
			want:  "update release: replaces 12 workers: image ubuntu -> nope [preflight]\nthere is no image nope",
		},
		"image uploaded again": {
			world: func(w *world) { w.images["ubuntu"] = "id-3" },
			want: `ctlplane keeps the image id-1, and "ubuntu" now names id-3: to move to that, write its ID` + "\n" +
				`worker keeps the image id-1, and "ubuntu" now names id-3: to move to that, write its ID`,
		},
		"no text in YAML": {
			edits: []string{"12}", `12, flavor: "a: b"}`},
			want: "update release: replaces 12 workers: flavor m1.large -> a: b [preflight]\n" +
				`the chart writes "a: b" into YAML without quotes, where it is no text: use something of another name`,
		},
		"a set's name is no text in YAML": {
			edits: []string{onSite, onSite + `, nodes: off: role: "worker"`},
			want: "update release: off 0 -> 1; sets: add off [preflight]\n" +
				`the chart writes "off" into YAML without quotes, where it is no text: use something of another name`,
		},
		"a topology is a template": {
			edits: []string{onSite, onSite + `, storage: allowedTopologies: ["{{ 7*7 }}"]`},
			world: func(w *world) {
				w.addRevision(statusDeployed, onSite, onSite+`, storage: {}`)
			},
			want: "update release: storage: add topology {{ 7*7 }} [preflight]\n" +
				`the chart or its add-ons would take "{{ 7*7 }}" for a template: use something of another name`,
		},

		"growth needs no window": {edits: []string{onSite, closed, "12", "13"}, want: "update release: worker 12 -> 13"},
		"a delete does":          {edits: []string{onSite, closed, "12", "11"}, want: "update release: worker 12 -> 11 [window]"},
		"a rollout does": {
			edits: []string{onSite, closed, "12}", `12, labels: a: "b", update: "rolling"}`},
			want:  "update release: replaces 12 workers: labels (none) -> a=b [window]",
		},
		"paused":  {edits: []string{onSite, onSite + ", paused: true", "12", "13"}, want: "update release: worker 12 -> 13 [paused]"},
		"network": {edits: []string{onSite, onSite + `, network: cidr: "10.1.0.0/24"`}, want: "report release: network 10.0.0.0/16 -> 10.1.0.0/24 [immutable]"},
		"prefix":  {edits: []string{"capi: {", `capi: {namespacePrefix: "new", `}, want: "report release: namespace magnum-edge -> new-edge [immutable]"},

		"teardown":  {edits: []string{onSite, absent}, want: teardown("delete release: "+gone, "")},
		"protected": {edits: []string{onSite, absent}, world: func(w *world) { w.state.Protected = true }, want: teardown("delete release: "+gone, " [protected]")},
		"orphan":    {edits: []string{"cluster: edge", "_old"}, want: "report cluster: its plan is gone, and it has 15 nodes [orphan]"},
		"pruned":    {edits: []string{"cluster: edge", "fleet: prune: true\n_old"}, want: teardown("delete release: "+gone, " [budget]")},
		"teardown waits for the last Machine": {
			edits: []string{onSite, absent},
			world: func(w *world) { w.revisions, w.objects, w.machines = nil, nil, w.machines[:1] },
			want:  teardown("wait release: being deleted", ""),
		},
		"teardown with another user's credential": {
			edits: []string{onSite, absent},
			world: func(w *world) { w.credentials, w.secrets[0].Annotations[annotationUser] = nil, "other" },
			want:  "delete release: " + gone + " [blocked]\ndelete secret: teardown [blocked]",
		},
		"another user's credential": {world: func(w *world) { w.credentials, w.secrets[0].Annotations[annotationUser] = nil, "other" }},

		"killed": {
			edits: newImage, world: func(w *world) { w.addRevision("pending-upgrade", newImage...) },
			want: "update release: replaces 3 ctlplanes: image ubuntu -> next; status pending-upgrade -> deployed [approval]",
		},
		"failed and reverted": {
			world: func(w *world) { w.addRevision(statusFailed, newImage...) },
			want:  "update release: replaces 3 ctlplanes: image next -> ubuntu; status failed -> deployed [approval]",
		},
		"upgraded by hand": {
			world: func(w *world) { w.addRevision(statusDeployed).Labels[labelRevision] = "1" },
			want: "update release: replaces 3 ctlplanes: values revision 2, made by hand -> the plan's; " +
				"replaces 12 workers: values revision 2, made by hand -> the plan's [approval]",
		},
		"being upgraded by hand": {
			world: func(w *world) {
				r := w.addRevision("pending-upgrade")
				r.Labels[labelRevision], r.CreationTimestamp = "1", metav1.NewTime(noon.Add(-time.Minute))
			},
			want: "wait release: building: somebody's Helm is at work on revision 2",
		},
		"removed by hand": {
			world: func(w *world) { w.objects, w.controlPlanes, w.deployments, w.machines = nil, nil, nil, nil },
			want:  "update release: ctlplane 0 -> 3; worker 0 -> 12 [approval]",
		},
		"somebody else's release": {
			world: func(w *world) { delete(w.revisions[0].Labels, labelFleet) },
			want: "create release: ctlplane 0 -> 3; worker 0 -> 12; chart openstack-cluster 0.10.1 in the namespace magnum-edge [preflight]\n" +
				"the release or Cluster edge in the namespace magnum-edge is not planctl's, and is left alone: remove it, or rename the cluster",
		},
		"teardown beside somebody else's release": {
			edits: []string{onSite, absent}, world: func(w *world) { delete(w.revisions[0].Labels, labelFleet) },
			want: "delete secret: teardown [blocked]\ndelete credential: teardown [blocked]",
		},
		"a Machine fails": {
			world: func(w *world) { w.machines[5].Status.Phase, w.machines[5].Status.FailureMessage = "Failed", "no host" },
			want:  "report set: 11 ready of 12; m5 is failed: no host [stuck]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.world != nil {
				c.world(w)
			}
			if diff := cmp.Diff(c.want, describe(w.plan(loadFleet(t, c.edits...), ""))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEveningOutZonesCountsAsDeletes(t *testing.T) {
	for _, c := range []struct {
		first, second  int
		replicas, want string
	}{
		{6, 6, "12", ""},
		{6, 6, "11", "update release: worker 12 -> 11"},
		{7, 5, "12", "update release: moves 1 worker to another zone"},
		{7, 5, "14", "update release: worker 12 -> 14"},
		{0, 12, "13", "update release: worker 12 -> 13; moves 6 workers to another zone"},
		{0, 12, "11", "update release: worker 12 -> 11; moves 6 workers to another zone [budget]"},
	} {
		w := newWorld(t)
		w.inZones(c.first, c.second)
		if got := describe(w.plan(loadFleet(t, "12}", c.replicas+twoZones), "")); got != c.want {
			t.Errorf("from %d and %d to %s: got %q, want %q", c.first, c.second, c.replicas, got, c.want)
		}
	}
}

// store keeps what a plan would write to the record.
func (w *world) store(plan planner.Plan) { w.state = *plan.Actions[0].State }

func TestAnApprovalNamesItsChangeAndOutlastsAKill(t *testing.T) {
	w, edits := newWorld(t), []string{`"ubuntu"`, `"next"`}
	fleet := loadFleet(t, edits...)
	digest := w.plan(fleet, "").Digest
	if other := w.plan(loadFleet(t, `"m1.large"`, `"big"`), digest); other.Active() {
		t.Errorf("the digest releases another change: %s", describe(other))
	}
	w.store(w.plan(fleet, digest))
	w.addRevision("pending-upgrade", edits...)
	if plan := w.plan(fleet, ""); !plan.Active() || plan.Digest != "" {
		t.Errorf("after a kill: %s", describe(plan))
	}
}

func TestAClusterWhoseNamespaceWasDeletedIsBuiltOnlyAfterApproval(t *testing.T) {
	const create = "create release: ctlplane 0 -> 3; worker 0 -> 12; chart openstack-cluster 0.10.1 in the namespace magnum-edge"
	fleet := loadFleet(t)
	if got := describe(emptyWorld(t).plan(fleet, "")); !strings.HasSuffix(got, create) {
		t.Errorf("a new cluster: %s", got)
	}
	w := newWorld(t)
	namespaces := w.namespaces
	w.listing = listing{credentials: w.credentials}
	plan := w.plan(fleet, "")
	if !strings.HasSuffix(describe(plan), create+" [approval]") {
		t.Fatalf("with only the credential left: %s", describe(plan))
	}
	if got := describe(w.plan(fleet, plan.Digest)); !strings.HasSuffix(got, create) {
		t.Errorf("approved: %s", got)
	}
	w.store(plan)
	w.namespaces = namespaces
	if got := describe(w.plan(fleet, "")); !strings.HasSuffix(got, create+" [approval]") {
		t.Errorf("once there is a new record: %s", got)
	}
}

func TestARolloutKeepsItsTurnUntilClusterAPIIsDone(t *testing.T) {
	w, edits := newWorld(t), []string{"12}", `12, image: "next", update: "rolling"}`}
	fleet := loadFleet(t, edits...)
	w.store(w.plan(fleet, ""))
	if !w.state.Rolling {
		t.Fatal("the rollout takes no turn")
	}
	w.addRevision(statusDeployed, edits...).CreationTimestamp = metav1.NewTime(noon)
	status := &w.deployments[0].Status
	status.Replicas, status.UpToDateReplicas = 12, 5
	if plan := w.plan(fleet, ""); len(plan.Actions) != 1 || describe(plan) != "wait set: 12 ready of 12; 7 still to replace" {
		t.Errorf("in mid-rollout: %+v", plan.Actions)
	}
	status.UpToDateReplicas = 12
	w.store(w.plan(fleet, ""))
	if w.state.Rolling {
		t.Error("the turn is not given back")
	}
}

func TestTurningOffTheAddonsOfAStatedCNIReplacesCtlplanes(t *testing.T) {
	const cilium = onSite + `, values: addons: cni: type: "cilium"`
	w := newWorld(t)
	w.addRevision(statusDeployed, onSite, cilium)
	got := describe(w.plan(loadFleet(t, onSite, cilium+", values: addons: enabled: false"), ""))
	if !strings.HasPrefix(got, "update release: replaces 3 ctlplanes: values.addons.cni") || !strings.HasSuffix(got, "[approval]") {
		t.Error(got)
	}
}

func TestMachinesAreNodes(t *testing.T) {
	w := newWorld(t)
	if err := json.Unmarshal([]byte(`{"conditions": [{"type": "NodeHealthy", "status": "Unknown", "message": "no kubelet"}]}`), &w.machines[0].Status); err != nil {
		t.Fatal(err)
	}
	plan := w.plan(loadFleet(t), "")
	sets := []planner.SetStatus{{Name: "ctlplane", Role: "ctlplane", Desired: 3, Ready: 2}, {Name: "worker", Role: "worker", Desired: 12, Ready: 12}}
	if diff := cmp.Diff(sets, plan.Sets); diff != "" || plan.Quorum != (planner.QuorumStatus{Voters: 3, Ready: 2, Formed: true}) {
		t.Errorf("quorum %+v, sets (-want +got):\n%s", plan.Quorum, diff)
	}
	if node := plan.Nodes[0]; len(plan.Nodes) != 15 || node.State != planner.NodeUnready || node.Detail != "not ready: no kubelet" {
		t.Errorf("%d nodes, the first %+v", len(plan.Nodes), node)
	}
}

// TestValues keeps the values that have been rendered through the real chart: see docs/development/testing.md.
func TestValues(t *testing.T) {
	fleet := loadFleet(t, "{replicas: 3}", `{replicas: 3, rootVolume: {sizeGiB: 40, type: "Fast SSD"}, taints: [{key: "ops", effect: "NoExecute"}]}`,
		"{replicas: 12}", `{replicas: 5, flavor: "m1.medium", repair: after: "5m", rootVolume: {sizeGiB: 60, zones: ["s1", "s2"]}}
	nodes: gpu: {
		role: "worker", replicas: 0, image: "next", kubernetesVersion: "1.30.5", zones: [], maxSurge: 0, maxUnavailable: 2
		labels: "example.com/gpu": "a100"
		taints: [{key: "gpu", value: "yes", effect: "NoSchedule"}]
	}
	machine: zones: ["az1", "az2"]
	network: {cidr: "10.1.0.0/24", dnsServers: ["192.0.2.53"]}
	loadBalancer: {kind: "octavia", apiAddress: "10.1.0.5", apiFloatingIP: "203.0.113.5"}
	access: api: ["192.0.2.0/24"]
	storage: {defaultVolumeType: "Fast SSD", fsType: "xfs", allowVolumeExpansion: false}
	values: {machineSSHKeyName: "ops", apiServer: loadBalancerProvider: "amphora", addons: monitoring: enabled: false}`)
	got, err := yaml.JSONToYAML(emptyWorld(t).inventory(fleet).desiredOf(fleet.Clusters[0]).values("acme/edge"))
	if err == nil && *update {
		err = os.WriteFile("testdata/values.yaml", got, 0o644)
	}
	want, missing := os.ReadFile("testdata/values.yaml")
	if diff := cmp.Diff(string(want), string(got)); err != nil || missing != nil || diff != "" {
		t.Errorf("%v, %v (-want +got):\n%s", err, missing, diff)
	}
}

func TestAllowedTopologiesGoIntoManifests(t *testing.T) {
	storage := loadFleet(t, onSite, onSite+`, storage: allowedTopologies: ["az1"]`).Clusters[0].Kubernetes.Storage
	got := string(mustJSON(storageAddons(storage, []schema.StorageClass{{Name: "fast", VolumeType: "Fast", Default: true}})))
	for _, want := range []string{`"defaultStorageClass":{"enabled":false}`, `"fast.yaml":`, `\"values\":[\"az1\"]`, `is-default-class\":\"true`, `\"type\":\"Fast`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
