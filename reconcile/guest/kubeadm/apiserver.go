package kubeadm

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/guest"
)

// APIServers is the way to each voter's own API server, where the endpoint leads to any of them.
type APIServers interface {
	// Certificate returns the one that it presents, if the cluster's CA has signed that. It may have expired.
	Certificate(ctx context.Context, vm providers.Object) (*x509.Certificate, error)
	// Metrics streams its /metrics, as text.
	Metrics(ctx context.Context, vm providers.Object) (io.ReadCloser, error)
}

func (s session) apiServers() APIServers {
	if s.servers != nil {
		return s.servers
	}
	return dialledServers{s.api.Config, func(ctx context.Context, vm providers.Object) (net.Conn, error) {
		return s.api.Forward(ctx, metav1.NamespaceSystem, "kube-apiserver-"+vm.Name, s.view.Cluster.Ports.API)
	}}
}

// servingVoters returns those whose API server should answer.
func (s session) servingVoters(nodes guest.Nodes) []providers.Object {
	return slices.DeleteFunc(joiners(s.view), func(vm providers.Object) bool {
		node := nodes.OfVM[vm.ID]
		return !slices.Contains(s.view.State().Voters, vm.Name) || s.isBeingAdded(vm) || node == nil || !guest.IsNodeReady(node)
	})
}

// askEach asks all VMs at once, and returns their answers and errors in their order.
func askEach[T any](vms []providers.Object, ask func(providers.Object) (T, error)) ([]T, []error) {
	answers, errs := make([]T, len(vms)), make([]error, len(vms))
	var jobs sync.WaitGroup
	for i, vm := range vms {
		jobs.Go(func() { answers[i], errs[i] = ask(vm) })
	}
	jobs.Wait()
	return answers, errs
}

// dialledServers speaks TLS with each of them, by the CA and the credentials that serve for the endpoint.
type dialledServers struct {
	config *rest.Config
	dial   func(ctx context.Context, vm providers.Object) (net.Conn, error)
}

func (d dialledServers) Certificate(ctx context.Context, vm providers.Object) (*x509.Certificate, error) {
	config, err := rest.TLSConfigFor(d.config)
	if err != nil {
		return nil, err
	}
	raw, err := d.dial(ctx, vm)
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	// The handshake would refuse the certificate that most needs to be known. Nothing is sent after it.
	conn := tls.Client(raw, &tls.Config{ServerName: serverName, InsecureSkipVerify: true})
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	leaf := conn.ConnectionState().PeerCertificates[0]
	options := x509.VerifyOptions{Roots: config.RootCAs, DNSName: serverName}
	if time.Now().After(leaf.NotAfter) {
		options.CurrentTime = leaf.NotAfter
	}
	if _, err := leaf.Verify(options); err != nil {
		return nil, err
	}
	return leaf, nil
}

func (d dialledServers) Metrics(ctx context.Context, vm providers.Object) (io.ReadCloser, error) {
	config, err := rest.TLSConfigFor(d.config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+serverName+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain")
	// The transport would dial and shake hands past the end of the request's context.
	once := &http.Transport{DisableKeepAlives: true, DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		raw, err := d.dial(ctx, vm)
		if err != nil {
			return nil, err
		}
		conn := tls.Client(raw, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			raw.Close()
			return nil, err
		}
		return conn, nil
	}}
	response, err := once.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("/metrics answers %s (%d)", http.StatusText(response.StatusCode), response.StatusCode)
	}
	return response.Body, nil
}
