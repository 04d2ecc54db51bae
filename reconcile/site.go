package reconcile

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/executor"
	"github.com/planctl/planctl/reconcile/internal/ledger"
	"github.com/planctl/planctl/schema"
)

// A site is the loop's connection to one site, and what it last saw there.
type site struct {
	executor.Site
	name string
	spec *schema.Site
	// fleet is whose objects it lists.
	fleet string
	// former is true once the plans no longer have it. It is then only watched.
	former bool
	// users counts the jobs that use the provider.
	users sync.WaitGroup

	// observation is the last whole observation. It is current only while err is nil.
	observation *observation
	err         error
	// project is the one that the site has to stay in, once it is known.
	project string
	// failures counts those in a row, and retry is when to try again.
	failures int
	retry    time.Time
	// tried is when the last observation that has ended began.
	tried     seq
	observing bool
	// quotas are from the last observation that asked for them, which began at quotasRead.
	quotas     []providers.Quota
	quotasRead time.Time
}

// An observation is a snapshot, by cluster.
type observation struct {
	*providers.Snapshot
	began, ended time.Time
	// skew is how far the site's clock is ahead.
	skew    time.Duration
	objects map[string][]providers.Object
	records map[string]*providers.StoredRecord
}

func newSite(plan *schema.Site, fleet string) *site {
	return &site{name: plan.Name, spec: plan, fleet: fleet, Site: executor.Site{Ledger: new(ledger.Ledger), Slots: make(chan struct{}, max(plan.Concurrency, 1))}}
}

// inheritProject binds an edited site to the project in which it had clusters, unless its plan
// names one. In another project they would all be built a second time.
func (s *site) inheritProject(old *site) {
	if old != nil && s.spec.ProjectUnpinned() && (old.observation == nil || len(old.observation.records) > 0) {
		s.project = old.project
	}
}

// record returns a cluster's record as the site was last seen to hold it, or nil.
func (s *site) record(cluster string) *providers.StoredRecord {
	if s.observation == nil {
		return nil
	}
	return s.observation.records[cluster]
}

func (s *site) samePlace(other *site) bool {
	return s.observation != nil && other.observation != nil && other.observation.Place == s.observation.Place
}

func newObservation(snapshot *providers.Snapshot, began time.Time) *observation {
	o := &observation{
		Snapshot: snapshot, began: began, ended: time.Now(),
		objects: providers.ByCluster(snapshot.Objects), records: map[string]*providers.StoredRecord{},
	}
	if !snapshot.Now.IsZero() {
		o.skew = time.Until(snapshot.Now)
	}
	for i := range snapshot.Records {
		o.records[snapshot.Records[i].Cluster] = &snapshot.Records[i]
	}
	return o
}

func (o *observation) shows(cluster string) bool {
	return o != nil && (o.objects[cluster] != nil || o.records[cluster] != nil)
}

func (o *observation) vms(cluster string) []providers.Object {
	return slices.DeleteFunc(slices.Clone(o.objects[cluster]), func(object providers.Object) bool { return object.Kind != providers.KindNode })
}

// now is the time by the site's clock.
func (o *observation) now() time.Time { return time.Now().Add(o.skew) }

func (s *site) close(log *slog.Logger) {
	s.users.Wait()
	if s.Provider == nil {
		return
	}
	if err := s.Provider.Close(); err != nil {
		log.Warn("cannot close the site", "error", err)
	}
}
