package schema

import (
	"context"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/schema/internal/repo"
)

// A Loader reads sources into fleets. It evaluates a directory again only when
// something that it read has changed, and returns the same *Cluster and *Site for
// as long as they are equal. The zero value is ready, and safe for concurrent use.
type Loader struct {
	// Secrets is read anew by each Load. It must not change after the first.
	Secrets Secrets

	mu          sync.Mutex
	evaluations map[job]*evaluation
	last        Fleet
}

// Load reads the plans of a source. It never returns nil: faults are in Fleet.Problems.
func (l *Loader) Load(ctx context.Context, source Source) *Fleet {
	l.mu.Lock()
	defer l.mu.Unlock()
	source.Dir = path.Clean(source.Dir)
	snapshot := repo.NewSnapshot(source.FS)
	layout := snapshot.Scan(source.Dir)
	in := l.Secrets.open(snapshot)
	in.fetch = source.Fetch.once(ctx)
	evaluations, err := l.evaluateAll(ctx, in, layout.Dirs, source.Prefix)
	if err != nil {
		fleet := emptyFleet()
		fleet.Problems = []Problem{{Message: "the plans were not read to the end: " + err.Error()}}
		return fleet
	}
	fleet := merge(source, layout, evaluations)
	for i, cluster := range fleet.Clusters {
		fleet.Clusters[i] = keepEqual(l.last.Cluster(cluster.Name), cluster)
	}
	for name, site := range fleet.Sites {
		fleet.Sites[name] = keepEqual(l.last.Sites[name], site)
	}
	l.last = Fleet{Clusters: slices.Clone(fleet.Clusters), Sites: maps.Clone(fleet.Sites)}
	return fleet
}

func keepEqual[T any](old, fresh *T) *T {
	if reflect.DeepEqual(old, fresh) {
		return old
	}
	return fresh
}

// evaluateAll returns an evaluation for each directory, and keeps just those for the next load.
func (l *Loader) evaluateAll(ctx context.Context, in inputs, dirs []*repo.Dir, prefix string) ([]*evaluation, error) {
	cached := l.evaluations
	evaluations := make([]*evaluation, len(dirs))
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer children.Drain()
		var group errgroup.Group
		group.SetLimit(min(runtime.GOMAXPROCS(0), maxEvaluations))
		results := make(map[*repo.Dir]func() *evaluation, len(dirs))
		for i, dir := range dirs {
			job, parent := job{Dir: dir.Path, Module: dir.Module, Prefix: prefix}, results[dir.Parent]
			result := sync.OnceValue(func() *evaluation {
				if parent != nil && parent().OverLimit {
					return parent().below(job)
				}
				if old := cached[job]; old != nil && in.unchanged(old) {
					return old
				}
				return in.run(ctx, job, nil)
			})
			if results[dir] = result; ctx.Err() == nil {
				group.Go(func() error {
					evaluations[i] = result()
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
		return nil, context.Cause(ctx)
	}
	l.evaluations = make(map[job]*evaluation, len(dirs))
	for _, e := range evaluations {
		l.evaluations[e.Job] = e
	}
	return evaluations, nil
}
