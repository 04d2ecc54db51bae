package daemon

import (
	"context"
	"net/http"
	"time"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/metrics"
	"github.com/planctl/planctl/reconcile"
)

const (
	// journalInterval is how often the journal looks for changes. It misses what is over sooner.
	journalInterval = time.Second
	quotaInterval   = 5 * time.Minute
)

// live returns what the API and the status page show.
func (d *Daemon) live() report.Live {
	s := d.current()
	live := d.result(s).Live(&d.journal, time.Now())
	live.DryRun = d.options.DryRun
	live.Source = d.describeSource(s)
	if metrics.Overdue(s.evaluating) {
		live.Warnings = append(live.Warnings, "the newest plans are not in force: their evaluation has taken "+live.Ago(s.evaluating)+" so far")
	}
	d.addLeaders(&live)
	return live
}

func (d *Daemon) describeSource(s state) report.Source {
	return report.Source{Location: d.options.Source.String(), Commit: s.revision.Commit, LastRead: s.read.UTC(), Error: s.failure}
}

func (d *Daemon) serveClusters(w http.ResponseWriter, _ *http.Request) { serveJSON(w, d.live()) }

func serveJSON(w http.ResponseWriter, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = report.WriteJSON(w, document) // An error means that the client has gone.
}

func (d *Daemon) onWrite(write reconcile.Write) {
	d.metrics.Write(write)
	d.journal.Write(write, time.Now())
}

func (d *Daemon) updateJournal(ctx context.Context) {
	ticker := time.NewTicker(journalInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			d.journal.Compare(d.engine.Report(), now)
			d.rememberHosts()
		case <-ctx.Done():
			return
		}
	}
}
