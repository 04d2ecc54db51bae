// Package load reads CUE plans into a schema.Fleet. It holds the CUE schema, and a pair of
// files for each topic of a plan: decode.go lists them.
package load

import (
	"context"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A Loader reads sources into fleets. It evaluates a directory again only when
// something that it read has changed, and returns the same *Cluster and *Site for
// as long as they are equal. The zero value is ready, and safe for concurrent use.
type Loader struct {
	// Secrets is read anew by each Load. It must not change after the first.
	Secrets Secrets

	// explain has the evaluations keep the values of their clusters.
	explain bool

	mu          sync.Mutex
	evaluations map[job]*evaluation
	last        schema.Fleet
	// loading is the repository as the load under way has seen it, or nil.
	loading atomic.Pointer[repo.Snapshot]
}

// Load reads the plans of a source. It never returns nil: faults are in Fleet.Problems.
func (l *Loader) Load(ctx context.Context, source Source) *schema.Fleet {
	l.mu.Lock()
	defer l.mu.Unlock()
	source.Dir = path.Clean(source.Dir)
	snapshot := repo.NewSnapshot(source.FS)
	l.loading.Store(snapshot)
	defer l.loading.Store(nil)
	layout := snapshot.Scan(source.Dir)
	in := l.Secrets.open(snapshot)
	in.fetch = source.Fetch.once(ctx)
	evaluations, err := l.evaluateAll(ctx, in, layout.Dirs, source.Prefix)
	if err != nil {
		fleet := emptyFleet()
		fleet.Problems = []schema.Problem{{Message: "the plans were not read to the end: " + err.Error()}}
		return fleet
	}
	fleet := merge(source, layout, evaluations)
	for i, cluster := range fleet.Clusters {
		fleet.Clusters[i] = keepEqual(l.last.Cluster(cluster.Name), cluster)
	}
	for name, site := range fleet.Sites {
		fleet.Sites[name] = keepEqual(l.last.Sites[name], site)
	}
	l.last = schema.Fleet{Clusters: slices.Clone(fleet.Clusters), Sites: maps.Clone(fleet.Sites)}
	return fleet
}

// Outdated reports whether a Load is under way that has read something which differs in this source.
func (l *Loader) Outdated(source Source) bool {
	snapshot := l.loading.Load()
	return snapshot != nil && snapshot.Outdated(source.FS)
}

func keepEqual[T any](old, fresh *T) *T {
	if reflect.DeepEqual(old, fresh) {
		return old
	}
	return fresh
}

// evaluateAll returns an evaluation for each directory, and keeps just those for the next load.
// If it is cancelled, it adds those that have finished, so that the next has less to do.
func (l *Loader) evaluateAll(ctx context.Context, in inputs, dirs []*repo.Dir, prefix string) ([]*evaluation, error) {
	cached := l.evaluations
	trials := newSharedTrials(in, cached)
	// There is room for all, as a cancelled load receives no more.
	finished := make(chan *evaluation, len(dirs))
	evaluations := make([]*evaluation, len(dirs))
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer children.Drain()
		var group errgroup.Group
		group.SetLimit(min(runtime.GOMAXPROCS(0), maxEvaluations))
		results := make(map[*repo.Dir]func() *evaluation, len(dirs))
		for i, dir := range dirs {
			job, parent := job{Dir: dir.Path, Module: dir.Module, Prefix: prefix, Explain: l.explain}, results[dir.Parent]
			result := sync.OnceValue(func() *evaluation {
				if parent != nil && parent().OverLimit {
					return parent().sharedBy(job)
				}
				if old := cached[job]; old != nil && in.unchanged(old) {
					return old
				}
				return trials.run(ctx, dir, job, nil)
			})
			results[dir] = result
			if ctx.Err() == nil {
				group.Go(func() error {
					evaluations[i] = result()
					finished <- evaluations[i]
					return nil
				})
			}
		}
		_ = group.Wait() // Faults are in the evaluations.
	}()
	// CUE cannot be interrupted, so a cancelled load leaves what runs in this process to end by itself.
	select {
	case <-done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		// What still runs reads the old map.
		l.evaluations = make(map[job]*evaluation, len(dirs))
		maps.Copy(l.evaluations, cached)
		for range len(finished) {
			if e := <-finished; !e.Retry {
				l.evaluations[e.Job] = e
			}
		}
		return nil, context.Cause(ctx)
	}
	l.evaluations = trials.tried
	for _, e := range evaluations {
		l.evaluations[e.Job] = e
	}
	return evaluations, nil
}
