//go:build lab

package player

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

const apiPort = "6443"

// A Router is a proxy that stands for the way to the clusters' endpoints. It looks up no name and dials
// only loopback, as the addresses that a lab hands out may be somebody else's on the network of the test.
type Router struct {
	// Proxy is what HTTPS_PROXY has to be.
	Proxy *url.URL

	mu     sync.Mutex
	routes map[string]*Cluster
	asked  map[string]bool
}

func newRouter(t *testing.T) *Router {
	r := &Router{routes: map[string]*Cluster{}, asked: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(r.connect))
	t.Cleanup(server.Close)
	r.Proxy = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	return r
}

// Asked returns each HOST:PORT that has been asked for so far, sorted.
func (r *Router) Asked() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.asked))
}

func (r *Router) lead(to *Cluster, hosts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, host := range hosts {
		r.routes[net.JoinHostPort(host, apiPort)] = to
	}
}

func (r *Router) forget(gone *Cluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.routes, func(_ string, c *Cluster) bool { return c == gone })
}

func (r *Router) connect(out http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.asked[request.Host] = true
	cluster := r.routes[request.Host]
	r.mu.Unlock()
	if cluster == nil || request.Method != http.MethodConnect {
		out.WriteHeader(http.StatusBadGateway)
		return
	}
	far, err := new(net.Dialer).DialContext(request.Context(), "tcp", strings.TrimPrefix(cluster.API.URL, "https://"))
	if err != nil {
		out.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(out).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	// Either side sees a failure as the end of its connection.
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
