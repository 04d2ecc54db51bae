package harness

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A DeadEnd is a proxy on loopback that refuses everything. The addresses that the OpenStack lab and
// the sandbox hand out lead to no VM, and may be somebody else's on the network of the test.
type DeadEnd struct {
	// Env is the variable that sends a shell's HTTPS requests there, but for those to loopback.
	Env string

	mu    sync.Mutex
	asked []string
}

// NewDeadEnd starts one.
func NewDeadEnd(t *testing.T) *DeadEnd {
	d := &DeadEnd{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !slices.Contains(d.asked, r.Host) {
			d.asked = append(d.asked, r.Host)
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	d.Env = "HTTPS_PROXY=" + server.URL
	return d
}

// Asked returns each HOST:PORT that has been asked for so far.
func (d *DeadEnd) Asked() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.asked)
}
