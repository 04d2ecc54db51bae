package reconcile

import (
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
	"github.com/planctl/planctl/reconcile/planner"
)

// A Sighting is a cluster's record as it was last seen. The zero value is that of a site that has not answered.
type Sighting struct {
	// Record is nil if the cluster has none.
	Record *providers.StoredRecord
	// Now is the site's time then.
	Now time.Time
}

// History returns the cluster's last changes, the newest first.
func (s Sighting) History() ([]providers.HistoryEntry, error) { return history.Read(s.Record, s.Now) }

func (c *cluster) sighting() Sighting {
	if c.home == nil || c.home.observation == nil || c.lease == nil {
		return Sighting{}
	}
	return Sighting{Record: c.lease.Shown(c.home.record(c.name)), Now: c.home.observation.now()}
}

func (l *loop) foresee(view planner.View, plan *planner.Plan) history.Outlook {
	return history.Foresee(view, plan, l.revision.Author)
}
