package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// A survey is an observation under way.
type survey struct {
	*inventory
	client *api.Client
	// plans are those of the scope that are not absent.
	plans []*schema.Cluster
	// gone holds the IDs of servers that are not asked for, though a record names them.
	gone  map[string]bool
	group *errgroup.Group
	// stored is set once the records are listed.
	stored storedRecords

	// mu guards what the listings, which run at once, all add to.
	mu       sync.Mutex
	free     []providers.Amount
	quotas   []providers.Quota
	warnings []string
}

func (p *provider) Observe(ctx context.Context, scope providers.Scope) (*providers.Snapshot, error) {
	session, err := p.client.Session(ctx)
	if err != nil {
		return nil, err
	}
	s := &survey{
		inventory: newInventory(scope.Fleet, p.site, session),
		client:    p.client,
		gone:      scope.Gone,
		plans:     slices.DeleteFunc(slices.Clone(scope.Clusters), func(c *schema.Cluster) bool { return c.Absent }),
	}
	if err := s.listAll(ctx); err != nil {
		return nil, err
	}
	if err := listingOf[*serverListing](s.inventory).complete(ctx, s); err != nil {
		return nil, err
	}
	for _, kind := range slices.Backward(kinds) {
		if listing, ok := s.listings[kind.name()].(confirmer); ok {
			if err := listing.confirm(ctx, s); err != nil {
				return nil, err
			}
		}
	}
	// Glance stamps the records, so its clock is the one by which a lease lapses.
	s.now = cmp.Or(p.client.Clock(api.Glance), p.client.Clock(api.Nova), p.client.Clock(api.Neutron))
	objects := s.collect()
	if err := s.preflight(ctx, objects, scope.Quotas); err != nil {
		return nil, err
	}
	s.flagPredecessors(objects)
	slices.SortFunc(s.free, func(a, b providers.Amount) int { return cmp.Compare(a.Quota, b.Quota) })
	slices.SortFunc(s.quotas, func(a, b providers.Quota) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(s.warnings)
	return &providers.Snapshot{
		Place:     session.Place,
		Project:   session.Project,
		Now:       s.now,
		Objects:   objects,
		Records:   s.records(),
		Namesakes: listingOf[*serverListing](s.inventory).namesakes(s.fleet),
		Free:      s.free,
		Quotas:    s.quotas,
		Warnings:  s.warnings,
		Expander:  s.inventory,
	}, nil
}

// listAll lists at once all that the plans call for. What only a record calls for
// follows as soon as the records are in.
func (s *survey) listAll(ctx context.Context) error {
	s.group, ctx = errgroup.WithContext(ctx)
	var unplanned []kind
	for _, kind := range kinds {
		switch {
		case kind.name() == kindOldRecord: // listed below
		case kind.usedBy(&schema.Cluster{}) || slices.ContainsFunc(s.plans, kind.usedBy):
			s.group.Go(func() error { return s.list(ctx, kind) })
		default:
			unplanned = append(unplanned, kind)
		}
	}
	s.group.Go(func() error {
		if err := s.list(ctx, oldRecordKind{}); err != nil {
			return err
		}
		s.mu.Lock()
		copies := listingOf[recordCopies](s.inventory)
		s.mu.Unlock()
		s.stored = copies.stored()
		for _, kind := range unplanned {
			if s.stored.callFor(kind.name()) {
				s.group.Go(func() error { return s.list(ctx, kind) })
			}
		}
		return nil
	})
	if len(s.plans) > 0 {
		s.also(func() error { return s.listFlavors(ctx) })
		s.also(func() error { return s.listImages(ctx) })
		s.also(func() error { return s.listVolumeTypes(ctx) })
	}
	return s.group.Wait()
}

func (s *survey) list(ctx context.Context, kind kind) error {
	listing, err := kind.list(ctx, s)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listings[kind.name()] = listing
	return err
}

// listToo lets a confirmer list a kind that neither a plan nor a record has called for.
func (s *survey) listToo(ctx context.Context, kind kind) error {
	if s.listings[kind.name()] != nil {
		return nil
	}
	return s.list(ctx, kind)
}

// also lets a kind's list make a further request at the same time. If it fails, the observation does.
func (s *survey) also(read func() error) { s.group.Go(read) }

func (s *survey) warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, text)
}

const fetchAtOnce = 8

// An item is one entry of a collection.
type item interface{ id() string }

// A table holds the items of a collection, by ID.
type table[T item] map[string]T

func listTable[T item](ctx context.Context, c *api.Client, at api.URL, name string) (table[T], error) {
	items, err := api.List[T](ctx, c, at, name)
	result := make(table[T], len(items))
	for _, item := range items {
		result[item.id()] = item
	}
	return result, err
}

// fetchMissing adds the items with these IDs that the listing left out and that do exist.
func (t table[T]) fetchMissing(ctx context.Context, c *api.Client, ids []string, kind kind, name string) error {
	ids = slices.DeleteFunc(ids, func(id string) bool { _, listed := t[id]; return listed || id == "" })
	slices.Sort(ids)
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchAtOnce)
	for _, id := range slices.Compact(ids) {
		group.Go(func() error {
			item, found, err := api.Find[T](ctx, c, kind.url(providers.Object{ID: id}), name)
			if err != nil {
				return fmt.Errorf("confirming %s %s: %w", name, id, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if found {
				t[id] = item
			}
			return nil
		})
	}
	return group.Wait()
}
