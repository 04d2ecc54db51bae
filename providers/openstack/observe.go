package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// An observer builds the inventory of one observation.
type observer struct {
	*inventory
	client *api.Client
	// plans are those of the scope that are not absent.
	plans []*schema.Cluster
	// gone holds the IDs of servers that are not asked for, though a record names them.
	gone map[string]bool
	// only and lastKeys are those of the scope and of the provider.
	only     []string
	lastKeys *atomic.Pointer[keysListing]
	group    *errgroup.Group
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
	obs := &observer{
		inventory: newInventory(scope.Fleet, p.site, session),
		client:    p.client,
		gone:      scope.Gone,
		only:      scope.Only,
		lastKeys:  &p.lastKeys,
		plans:     slices.DeleteFunc(slices.Clone(scope.Clusters), func(c *schema.Cluster) bool { return c.Absent }),
	}
	if err := obs.listAll(ctx); err != nil {
		return nil, err
	}
	if err := listingOf[*serverListing](obs.inventory).complete(ctx, obs); err != nil {
		return nil, err
	}
	for _, kind := range slices.Backward(kinds) {
		if listing, ok := obs.listings[kind.name()].(confirmer); ok {
			if err := listing.confirm(ctx, obs); err != nil {
				return nil, err
			}
		}
	}
	if err := obs.nameRebuilds(ctx); err != nil {
		return nil, err
	}
	// Glance stamps the records, so its clock is the one by which a lease lapses.
	obs.now = cmp.Or(p.client.Clock(api.Glance), p.client.Clock(api.Nova), p.client.Clock(api.Neutron))
	objects := obs.collect()
	if err := obs.preflight(ctx, objects, scope.Quotas); err != nil {
		return nil, err
	}
	if err := obs.findUndeletable(ctx, scope.Clusters, objects); err != nil {
		return nil, err
	}
	obs.flagPredecessors(objects)
	slices.SortFunc(obs.free, func(a, b providers.Amount) int { return cmp.Compare(a.Quota, b.Quota) })
	slices.SortFunc(obs.quotas, func(a, b providers.Quota) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(obs.warnings)
	return &providers.Snapshot{
		Place:     session.Place,
		Project:   session.Project,
		Now:       obs.now,
		Objects:   objects,
		Records:   obs.records(),
		Namesakes: listingOf[*serverListing](obs.inventory).namesakes(obs.fleet),
		Free:      obs.free,
		Quotas:    obs.quotas,
		Warnings:  obs.warnings,
		Expander:  obs.inventory,
	}, nil
}

// listAll lists at once all that the plans call for. What only a record calls for
// follows as soon as the records are in.
func (obs *observer) listAll(ctx context.Context) error {
	obs.group, ctx = errgroup.WithContext(ctx)
	var unplanned []kind
	for _, kind := range kinds {
		switch {
		case kind.name() == providers.KindStaleRecord: // listed below
		case kind.usedBy(&schema.Cluster{}) || slices.ContainsFunc(obs.plans, kind.usedBy):
			obs.group.Go(func() error { return obs.list(ctx, kind) })
		default:
			unplanned = append(unplanned, kind)
		}
	}
	obs.group.Go(func() error {
		if err := obs.list(ctx, staleRecordKind{}); err != nil {
			return err
		}
		obs.mu.Lock()
		copies := listingOf[recordListing](obs.inventory).recordCopies
		obs.mu.Unlock()
		obs.stored = copies.stored()
		for _, kind := range unplanned {
			if obs.stored.callFor(kind.name()) {
				obs.group.Go(func() error { return obs.list(ctx, kind) })
			}
		}
		return nil
	})
	if len(obs.plans) > 0 {
		obs.spawn(func() error { return obs.listFlavors(ctx) })
		obs.spawn(func() error { return obs.listImages(ctx) })
		obs.spawn(func() error { return obs.listVolumeTypes(ctx) })
	}
	return obs.group.Wait()
}

func (obs *observer) list(ctx context.Context, kind kind) error {
	listing, err := kind.list(ctx, obs)
	obs.mu.Lock()
	defer obs.mu.Unlock()
	obs.listings[kind.name()] = listing
	return err
}

// ensureListed lets a confirmer list a kind that neither a plan nor a record has called for.
func (obs *observer) ensureListed(ctx context.Context, kind kind) error {
	if obs.listings[kind.name()] != nil {
		return nil
	}
	return obs.list(ctx, kind)
}

// concerns reports whether a cluster will be shown or acted on. That takes no plan.
func (obs *observer) concerns(cluster string) bool {
	return len(obs.only) == 0 || slices.Contains(obs.only, cluster)
}

// spawn lets a kind's list make a further request at the same time. If it fails, the observation does.
func (obs *observer) spawn(read func() error) { obs.group.Go(read) }

func (obs *observer) warn(text string) {
	obs.mu.Lock()
	defer obs.mu.Unlock()
	obs.warnings = append(obs.warnings, text)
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
