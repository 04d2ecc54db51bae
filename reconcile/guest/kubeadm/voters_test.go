package kubeadm

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/clusterkeys"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// threeVoters is a formed cluster with the voters a, b and c and the worker w, all Ready. A VM's ID is its name.
// It plays its own API servers: one that is in neither map does not answer.
type threeVoters struct {
	session
	state *providers.State
	nodes guest.Nodes

	expires map[string]time.Time
	metrics map[string]string
	asked   atomic.Int32
}

func newThreeVoters(recorded, planned string) *threeVoters {
	record, endpoint := new(providers.StoredRecord), netip.MustParseAddrPort("192.0.2.1:6443")
	record.State = providers.State{Formed: true, Voters: []string{"a", "b", "c"}, API: providers.API{Internal: endpoint, Public: endpoint}}
	record.Kubeadm.Settings = providers.Settings{{Field: schema.SettingVersion, Value: recorded}}
	w := &threeVoters{state: &record.State, nodes: guest.Nodes{OfVM: map[string]*corev1.Node{}}}
	site := planner.SiteView{Name: "site", Record: record}
	for _, name := range []string{"a", "b", "c", "w"} {
		site.Objects = append(site.Objects, providers.Object{
			Key: providers.Key{Kind: providers.KindNode, Name: name}, ID: name, Phase: providers.Ready, Mark: providers.Mark{Nonce: "nonce"},
		})
		w.setReady(name, corev1.ConditionTrue)
	}
	w.session = session{servers: w, keys: clusterkeys.Keys{PKI: new(clusterkeys.PKI)}, view: planner.View{
		Now: time.Unix(1900000000, 0), Sites: []planner.SiteView{site},
		Cluster: &schema.Cluster{
			Name: "shop", Site: "site", Ports: schema.Ports{API: 8443},
			Kubeadm: &schema.Kubeadm{PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}},
			Sets:    []*schema.NodeSet{{Role: schema.RoleWorker}, {Role: schema.RoleCtlplane}},
		},
	}}
	w.plan(planned)
	return w
}

func (w *threeVoters) plan(version string) {
	w.view.Cluster.Sets[1].Machine.KubernetesVersion = version
}

func (w *threeVoters) setReady(name string, status corev1.ConditionStatus) {
	w.nodes.OfVM[name] = &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}}}
}

var errNoAnswer = errors.New("connection refused")

func (w *threeVoters) Certificate(_ context.Context, vm providers.Object) (*x509.Certificate, error) {
	w.asked.Add(1)
	if end, answers := w.expires[vm.Name]; answers {
		return &x509.Certificate{NotBefore: end.AddDate(-1, 0, 0), NotAfter: end}, nil
	}
	return nil, errNoAnswer
}

func (w *threeVoters) Metrics(_ context.Context, vm providers.Object) (io.ReadCloser, error) {
	w.asked.Add(1)
	if text, answers := w.metrics[vm.Name]; answers {
		return io.NopCloser(strings.NewReader(text)), nil
	}
	return nil, errNoAnswer
}
