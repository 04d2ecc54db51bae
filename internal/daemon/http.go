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

	"github.com/planctl/planctl/internal/report"
)

// ServeHTTP answers requests until ctx ends, and then gives those under way a moment.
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

type clustersDocument struct {
	report.Document
	Source sourceDocument `json:"source"`
}

type sourceDocument struct {
	Location string    `json:"location"`
	Commit   string    `json:"commit,omitempty"`
	LastRead time.Time `json:"lastRead,omitzero"`
	Error    string    `json:"error,omitempty"`
}

func (d *Daemon) serveClusters(w http.ResponseWriter, _ *http.Request) {
	s := d.current()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// An error here means that the client has gone.
	_ = report.WriteJSON(w, clustersDocument{
		Document: d.result(s).StatusDocument(),
		Source: sourceDocument{
			Location: d.options.Source.String(), Commit: s.revision.Commit, LastRead: s.read.UTC(), Error: s.failure,
		},
	})
}
