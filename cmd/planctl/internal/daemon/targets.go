package daemon

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/inventory"
	"github.com/planctl/planctl/cmd/planctl/internal/report"
)

// hosts are the nodes as the daemon last saw them.
type hosts struct {
	mu     sync.Mutex
	memory inventory.Memory
}

func (d *Daemon) rememberHosts() {
	d.hosts.mu.Lock()
	defer d.hosts.mu.Unlock()
	s := d.current()
	// A report of older plans lacks the clusters that the newer ones add.
	if result := d.result(s); result.Report.Revision == s.revision.Number {
		d.hosts.memory.Update(result.Live(new(report.Journal), time.Now()))
	}
}

func (d *Daemon) hostsOn(site string) ([]inventory.Host, error) {
	d.rememberHosts()
	d.hosts.mu.Lock()
	defer d.hosts.mu.Unlock()
	return d.hosts.memory.Hosts(site)
}

// serveTargets answers with an error rather than a part of the list, as Prometheus then keeps the one that it has.
func (d *Daemon) serveTargets(w http.ResponseWriter, r *http.Request) {
	query, err := inventory.ParseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch found, err := d.hostsOn(query.Site); {
	case errors.Is(err, inventory.ErrNoSuchSite):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		serveJSON(w, inventory.Targets(found, query))
	}
}
