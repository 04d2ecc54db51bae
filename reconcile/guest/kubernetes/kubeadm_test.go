package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func sessionOf(set *schema.NodeSet) session {
	cluster := &schema.Cluster{Name: "c", Sets: []*schema.NodeSet{set}}
	return session{cluster: cluster, view: planner.View{Fleet: &schema.Fleet{Name: "acme"}, Name: "c", Cluster: cluster}}
}

func TestOnlyThePodNetworkIsAppliedBeforeTheNodesAreReady(t *testing.T) {
	s := sessionOf(&schema.NodeSet{Name: "worker", Role: schema.RoleWorker, Replicas: 1, Ready: schema.Readiness{Check: schema.CheckKubernetes}})
	s.cluster.Kubernetes.PostInstall = []schema.Manifest{{Path: "cni", PodNetwork: true}, {Path: "app"}, {Path: "more"}}
	const notReady, inOrder = " waits until the cluster is ready", " postInstall is applied in order"
	for _, c := range []struct {
		applied []string
		ready   bool
		want    []string
	}{
		{want: []string{"cni", "app" + notReady, "more" + notReady}},
		{ready: true, want: []string{"cni", "app" + inOrder, "more" + inOrder}},
		{applied: []string{"cni"}, want: []string{"app" + notReady, "more" + notReady}},
		{applied: []string{"cni"}, ready: true, want: []string{"app", "more" + inOrder}},
		{applied: []string{"cni", "app"}, want: []string{"more"}},
	} {
		receipts := corev1.Secret{Data: map[string][]byte{}}
		for _, path := range c.applied {
			receipts.Data[s.receiptKey(schema.Manifest{Path: path})] = []byte("{}")
		}
		server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if len(c.applied) == 0 {
				http.NotFound(out, r)
				return
			}
			out.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(out).Encode(receipts)
		}))
		t.Cleanup(server.Close)
		var err error
		if s.client, err = newClient(&rest.Config{Host: server.URL}); err != nil {
			t.Fatal(err)
		}
		look := &inspection{session: s, vms: []providers.Object{{ID: "id", Phase: providers.Ready, Mark: providers.Mark{Set: "worker"}}}}
		look.findManifests(t.Context())
		var got []string
		for _, a := range look.manifestActions(map[string]planner.Health{"id": {Ready: c.ready}}) {
			if a.Hold != nil {
				a.Name += " " + a.Hold.Message
			}
			got = append(got, a.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with %v applied and ready %v: %q", c.applied, c.ready, got)
		}
	}
}

func TestTheUnlabelledTaintGoesInTheWriteThatSetsTheLabels(t *testing.T) {
	const label = "node-role.kubernetes.io/infra"
	s := sessionOf(&schema.NodeSet{Name: "infra", Labels: map[string]string{label: "yes"}, Taints: []schema.Taint{{Key: "planned", Effect: "NoSchedule"}}})
	vm := providers.Object{ID: "id", Mark: providers.Mark{Set: "infra"}}
	n := new(corev1.Node)
	for _, key := range []string{"others", schema.UnlabelledTaint.Key, "planned"} {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	s.relabel(n, vm)
	var left []string
	for _, taint := range n.Spec.Taints {
		left = append(left, taint.Key)
	}
	if n.Labels[label] != "yes" || fmt.Sprint(left) != "[others planned]" {
		t.Errorf("the labels are %v, and the taints %v", n.Labels, left)
	}
	if again := s.relabel(n, vm); len(again) > 0 {
		t.Errorf("a second look would %q", again)
	}
}

func TestALibvirtProviderIDTellsAVMFromItsPredecessor(t *testing.T) {
	created := time.Unix(1900000000, 0)
	vm := providers.Object{Key: providers.Key{Name: "c-worker-0"}, ID: "uuid/new", Created: created}
	for _, c := range []struct {
		what, providerID string
		after            time.Duration
		want             bool
	}{
		{"its own, whatever the clocks say", "libvirt:///uuid/new", -time.Hour, true},
		{"the predecessor's, whatever the clocks say", "libvirt:///uuid/old", time.Hour, false},
		{"another's that ends alike", "libvirt:///otheruuid/new", time.Hour, false},
		{"only the UUID, and younger than the VM", "libvirt:///uuid", time.Hour, true},
		{"only the UUID, and older", "libvirt:///uuid", -time.Hour, false},
	} {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: vm.Name, CreationTimestamp: metav1.NewTime(created.Add(c.after))}}
		n.Status.NodeInfo.SystemUUID, n.Spec.ProviderID = "uuid", c.providerID
		if got := new(inspection).belongs(n, vm); got != c.want {
			t.Errorf("%s: belongs is %v", c.what, got)
		}
	}
}
