package kubeadm

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/internal/kubeconfig"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/providers"
)

// dialling leads to one address, for every VM.
func dialling(address string, config *rest.Config) dialledServers {
	return dialledServers{config, func(ctx context.Context, _ providers.Object) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
}

func TestOnlyAnAPIServerOfTheClusterIsBelieved(t *testing.T) {
	ours, now := kubetest.NewAuthority(t), time.Now().Truncate(time.Second)
	for _, c := range []struct {
		what                 string
		signer               *kubetest.Authority
		end                  time.Time
		status               int
		certificate, metrics string
	}{
		{"its own", ours, now.Add(time.Hour), http.StatusOK, "<nil>", "<nil>"},
		{"an expired one", ours, now.Add(-time.Minute), http.StatusOK, "<nil>", "expired"},
		{"another cluster's", kubetest.NewAuthority(t), now.Add(time.Hour), http.StatusOK, "unknown authority", "unknown authority"},
		{"one that refuses", ours, now.Add(time.Hour), http.StatusForbidden, "<nil>", "/metrics answers Forbidden (403)"},
	} {
		pair, err := tls.X509KeyPair(c.signer.Issue(t, "kube-apiserver", c.end))
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(c.status) }))
		server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		servers := dialling(server.Listener.Addr().String(), endpoint(providers.API{}, ours.Cert))
		cert, err := servers.Certificate(t.Context(), providers.Object{})
		if !strings.Contains(fmt.Sprint(err), c.certificate) || err == nil && !cert.NotAfter.Equal(c.end) {
			t.Errorf("%s: its certificate: %v", c.what, err)
		}
		metrics, err := servers.Metrics(t.Context(), providers.Object{})
		if !strings.Contains(fmt.Sprint(err), c.metrics) {
			t.Errorf("%s: its metrics: %v", c.what, err)
		}
		if err == nil {
			metrics.Close()
		}
	}
}

func TestASilentAPIServerIsLeftWhenTheInspectionEnds(t *testing.T) {
	for what, ask := range map[string]func(context.Context, APIServers) error{
		"certificate": func(ctx context.Context, s APIServers) error {
			_, err := s.Certificate(ctx, providers.Object{})
			return err
		},
		"metrics": func(ctx context.Context, s APIServers) error {
			_, err := s.Metrics(ctx, providers.Object{})
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		near, far := net.Pipe()
		go func() {
			_, _ = far.Read(make([]byte, 1))
			cancel()
		}()
		dial := func(context.Context, providers.Object) (net.Conn, error) { return near, nil }
		if err := ask(ctx, dialledServers{endpoint(providers.API{}, kubetest.NewAuthority(t).Cert), dial}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", what, err)
		}
		_, _ = io.Copy(io.Discard, far) // It ends once the connection is closed.
	}
}

func TestAnAPIServerIsReachedThroughItsPod(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI
		http.NotFound(out, r)
	}))
	defer server.Close()
	w := newThreeVoters("1.34.3", "1.34.3")
	var err error
	if w.api, err = kubeconfig.Connect(&rest.Config{Host: server.URL}); err != nil {
		t.Fatal(err)
	}
	w.servers = nil
	_, err = w.apiServers().Certificate(t.Context(), w.view.VMs()[1])
	if got := <-asked; err == nil || got != "/api/v1/namespaces/kube-system/pods/kube-apiserver-b/portforward?ports=8443" {
		t.Errorf("it asked for %s: %v", got, err)
	}
}
