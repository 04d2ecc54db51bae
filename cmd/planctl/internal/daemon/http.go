package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// ServeHTTP answers requests until ctx ends, and then gives those in progress a second.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	return serveHTTP(ctx, listener, handler, (*http.Server).Serve)
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, serve func(*http.Server, net.Listener) error) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- serve(server, listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends whatever is left.
	return nil
}

// routes is what the token guards.
func (d *Daemon) routes() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(d.metrics, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /api/v1/clusters", d.serveClusters)
	mux.HandleFunc("GET /api/v1/targets", d.serveTargets)
	mux.HandleFunc("GET /api/v1/clusters/{cluster}/history", d.serveHistory)
	mux.HandleFunc("GET /api/v1/verdict", d.serveVerdict)
	mux.Handle("GET /{$}", pageHandler(d.live, d.history))
	return mux
}

// serveReady stays ready through an outage of Git or a site, which is when the metrics
// and the API are needed most.
func (d *Daemon) serveReady(w http.ResponseWriter, _ *http.Request) {
	if !d.current().ready {
		http.Error(w, "no fleet has been read yet; /api/v1/clusters says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
