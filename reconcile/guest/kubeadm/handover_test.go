package kubeadm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/secrets"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A restoreSite stands for the endpoint of a cluster that is being restored.
type restoreSite struct {
	// status is what the API answers, or 0 if there is none.
	status  int
	pods    []corev1.Pod
	listens bool
	asked   bool
}

func (r *restoreSite) RoundTrip(*http.Request) (*http.Response, error) {
	if r.asked = true; r.status == 0 {
		return nil, errors.New("no TLS")
	}
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	answer.WriteHeader(r.status)
	err := json.NewEncoder(answer).Encode(corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: r.pods})
	return answer.Result(), err
}

func (r *restoreSite) Listens(context.Context, planner.View, providers.Object) error {
	if r.asked = true; !r.listens {
		return errors.New("no SSH")
	}
	return nil
}

func (r *restoreSite) Receive(context.Context, planner.View, providers.Object, *clusterkeys.PKI, io.Reader) error {
	return errors.New("an inspection writes nothing")
}

func restoreVM(name string, role schema.Role, phase providers.Phase) providers.Object {
	return providers.Object{Key: providers.Key{Kind: providers.KindNode, Name: name}, ID: name, Phase: phase, Mark: providers.Mark{Role: role, Node: name, Nonce: "n0nce"}}
}

// restoreView has a restore whose ctlplane is named new.
func restoreView(t *testing.T, vms ...providers.Object) planner.View {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	file := filepath.Join(t.TempDir(), "key")
	if err := errors.Join(err, os.WriteFile(file, []byte(identity.String()), 0o600)); err != nil {
		t.Fatal(err)
	}
	key, err := secrets.ReadKey(file)
	if err != nil {
		t.Fatal(err)
	}
	authority, keys := kubetest.NewAuthority(t), clusterkeys.New()
	pair := clusterkeys.Pair{Public: string(authority.Cert), Private: string(authority.Key)}
	keys.PKI = &clusterkeys.PKI{CA: pair, FrontProxyCA: pair, EtcdCA: pair, ServiceAccount: pair}
	sealed, err := clusterkeys.Keyring{AgeKey: key, Fleet: "acme", Cluster: "shop"}.Seal(keys, nil)
	if err != nil {
		t.Fatal(err)
	}
	record, api := new(providers.StoredRecord), netip.MustParseAddrPort("127.0.0.1:1")
	record.State = providers.State{
		Formed: true, Voters: []string{"new"}, API: providers.API{Internal: api, Public: api},
		Keys:    providers.KeysReference{ID: "keys", Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(sealed)))},
		Kubeadm: providers.Kubeadm{Initialized: true, Restore: &providers.Restore{Node: "new"}},
	}
	objects := append(slices.Clone(vms), providers.Object{Key: providers.Key{Kind: providers.KindKeys}, ID: "keys", Sealed: sealed})
	return planner.View{
		Fleet: &schema.Fleet{Name: "acme"}, Name: "shop", Cluster: &schema.Cluster{Site: "home"}, AgeKey: key, Now: time.Now(),
		Sites: []planner.SiteView{{Name: "home", Record: record, Objects: objects}},
	}
}

func TestARestoreIsFollowedUntilItsAPIAnswers(t *testing.T) {
	for _, c := range []struct {
		what             string
		phase            providers.Phase
		site             restoreSite
		detail           string
		awaits, underWay bool
	}{
		{what: "whatever answers before its VM is on is another", phase: providers.Building, site: restoreSite{status: http.StatusOK}, underWay: true},
		{what: "it boots", phase: providers.Ready, detail: "(no SSH) nor has an API (no TLS)", underWay: true},
		{what: "it listens", phase: providers.Ready, site: restoreSite{listens: true}, detail: "it waits for the backup", awaits: true, underWay: true},
		{what: "its API has just started", phase: providers.Ready, site: restoreSite{status: http.StatusForbidden}, detail: "(403)", underWay: true},
		{what: "its API answers", phase: providers.Ready, site: restoreSite{status: http.StatusOK}},
	} {
		d := Distribution{Receiver: &c.site, WrapTransport: func(http.RoundTripper) http.RoundTripper { return &c.site }}
		found, underWay := d.Install(t.Context(), restoreView(t, restoreVM("old", schema.RoleCtlplane, providers.Ready), restoreVM("new", schema.RoleCtlplane, c.phase)))
		health := found.Health["new"]
		if underWay != c.underWay || found.Joins["new"].AwaitsBackup != c.awaits || health.Ready || !strings.Contains(health.Detail, c.detail) ||
			found.Joins["old"].AwaitsBackup || len(found.Errors)+len(found.Unchecked) > 0 || c.site.asked != (c.phase == providers.Ready) {
			t.Errorf("%s: under way is %v, asked is %v, with %+v", c.what, underWay, c.site.asked, found)
		}
	}
}

func restoredNode(mark string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", UID: "own", Annotations: map[string]string{providers.RestoredMark: mark}}}
}

func TestARestoredCtlplaneIsReadyByItsOwnMarkAndPods(t *testing.T) {
	view := restoreView(t, restoreVM("new", schema.RoleCtlplane, providers.Ready))
	earlier := restoredNode("")
	earlier.UID = "earlier"
	for what, c := range map[string]struct {
		node, podsOf *corev1.Node
		ready        bool
	}{
		"no Node":                        {nil, earlier, false},
		"no mark":                        {restoredNode(""), restoredNode(""), false},
		"the mark of an earlier restore": {restoredNode("other"), restoredNode(""), false},
		"the pods in the backup":         {restoredNode("n0nce"), earlier, false},
		"all its own":                    {restoredNode("n0nce"), restoredNode(""), true},
	} {
		site := &restoreSite{status: http.StatusOK}
		for _, component := range components {
			site.pods = append(site.pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: component + "-new", OwnerReferences: []metav1.OwnerReference{{UID: c.podsOf.UID, Controller: new(true)}}},
				Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
		}
		s := session{view: view, core: typedcorev1.NewForConfigOrDie(&rest.Config{Host: "127.0.0.1:1", Transport: site})}
		if health := s.inspectNewVoter(t.Context(), guest.Nodes{OfVM: map[string]*corev1.Node{"new": c.node}}); (len(health) == 0) != c.ready {
			t.Errorf("%s: %v", what, health)
		}
	}
}

func TestNoTokenIsIssuedOrSpentDuringARestore(t *testing.T) {
	var vms []providers.Object
	for _, name := range []string{"new", "later", "joining"} {
		vms = append(vms, restoreVM(name, schema.RoleWorker, providers.Ready))
	}
	vms[0].Mark.Role = schema.RoleCtlplane
	j := joining{session: session{view: restoreView(t, vms...)}, members: &planner.Etcd{}, tokens: tokens{
		live: map[clusterkeys.VM]time.Time{identity(vms[2]): time.Now().Add(-time.Hour)},
		list: map[string]string{spentInit: "old", spentFirst: "joined"},
	}}
	joins, actions := j.inspect(guest.Nodes{OfVM: map[string]*corev1.Node{"new": restoredNode("")}})
	// Without the VM's ID, a deletion leaves the token unspent.
	if len(actions) != 1 || actions[0].Verb != planner.Delete || actions[0].Name != "joining" || actions[0].Object.ID != "" {
		t.Errorf("the actions are %+v", actions)
	}
	for _, worker := range []string{"later", "joining"} {
		if want := (planner.Join{Waits: afterRestore, Began: j.view.Now}); joins[worker] != want {
			t.Errorf("%s has %+v", worker, joins[worker])
		}
	}
}
