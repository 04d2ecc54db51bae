package kubeadm

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest/etcd"
	"github.com/planctl/planctl/reconcile/planner"
)

const etcdPort = 2379

// Etcd is the way to a cluster's members, which an etcd.Tunnel is.
type Etcd interface {
	Inspect(ctx context.Context, view planner.View, found *planner.GuestState)
	Remove(ctx context.Context, view planner.View, node string) error
	Snapshot(ctx context.Context, view planner.View) (io.ReadCloser, error)
}

// tunnel leads to each voter's static pod, so that no port of etcd has to be open to planctl.
func (s session) tunnel() (Etcd, error) {
	if s.etcd != nil {
		return s.etcd, nil
	}
	ca := s.keys.PKI.EtcdCA
	client, err := ca.Issue(ownUser, nil, ownLife)
	if err != nil {
		return nil, err
	}
	cert, err := client.TLS()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(ca.Public))
	return &etcd.Tunnel{TLS: config, Dial: func(ctx context.Context, vm providers.Object) (net.Conn, error) {
		return s.api.Forward(ctx, metav1.NamespaceSystem, "etcd-"+vm.Name, etcdPort)
	}}, nil
}

func (s session) inspectEtcd(ctx context.Context, found *planner.GuestState) {
	tunnel, err := s.tunnel()
	if err != nil {
		found.Etcd, found.Errors = &planner.Etcd{Err: err}, []string{"etcd cannot be asked: " + err.Error()}
		return
	}
	tunnel.Inspect(ctx, s.view, found)
}

func (s session) removeMember(ctx context.Context, node string) error {
	tunnel, err := s.tunnel()
	if err != nil {
		return err
	}
	return tunnel.Remove(ctx, s.view, node)
}

// Snapshot streams a copy of the cluster's etcd. It may run beside any other call, as it has a connection of its own.
func (d Distribution) Snapshot(ctx context.Context, view planner.View) (io.ReadCloser, error) {
	config, err := d.Credentials(view)
	if err != nil {
		return nil, err
	}
	api, err := kubeconfig.Connect(config)
	if err != nil {
		return nil, err
	}
	s, err := d.open(api, view)
	if err != nil {
		return nil, err
	}
	tunnel, err := s.tunnel()
	if err != nil {
		return nil, err
	}
	return tunnel.Snapshot(ctx, view)
}
