package adoption

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/internal/history"
)

const (
	releasing = "its release has not ended: run planctl adopt --release again"
	released  = "it was released, and a sync would build it a second time: run planctl adopt to take it back, " +
		"or remove its plan and run planctl adopt --release again"
)

// A Release is what releasing a cluster would do.
type Release struct {
	Cluster string
	Items   []Item
	// hasRecord is true when the cluster has a record.
	hasRecord bool
	// KeepsRecord is true when the record stays, to hold a plan which would build the cluster again.
	KeepsRecord bool

	sites []string
}

// An Item is one of the cluster's objects. It loses its mark, or is Discarded.
type Item struct {
	providers.Object
	site      string
	Discarded bool
}

// Empty reports whether the sites hold nothing of the cluster.
func (r Release) Empty() bool { return len(r.Items) == 0 && !r.hasRecord }

// ProposeRelease lists what carries the cluster's mark, with or without a plan. It writes nothing.
func (j *Job) ProposeRelease(ctx context.Context) (Release, error) {
	r := Release{Cluster: j.Cluster}
	if plan := j.Fleet.Cluster(j.Cluster); plan != nil {
		r.sites, r.KeepsRecord = plan.Sites(), !plan.Absent && !plan.Paused
	} else {
		r.sites = slices.Sorted(maps.Keys(j.Fleet.Sites))
		if !j.Fleet.Whole {
			return r, errors.New("the cluster may have a plan that was not read: run the command on the whole repository, with no error in it")
		}
	}
	r.sites = slices.DeleteFunc(r.sites, func(name string) bool { return j.Fleet.Sites[name].Lost() })
	view, err := j.observe(ctx, r.sites)
	for _, site := range view.Sites {
		r.hasRecord = r.hasRecord || site.Record != nil
		for _, o := range site.Objects {
			r.Items = append(r.Items, Item{o, site.Name, j.sites[site.Name].Discards(o.Kind)})
		}
	}
	// As in an adoption, a VM that has its mark is a whole node.
	slices.SortStableFunc(r.Items, func(a, b Item) int { return a.rank() - b.rank() })
	return r, err
}

func (i Item) rank() int {
	if i.Kind == providers.KindNode {
		return 0
	}
	return 1
}

// Release takes off the marks that were shown, if they are still all that the cluster has.
func (j *Job) Release(ctx context.Context, shown Release) error {
	held, err := j.lock(ctx, shown.sites, releasing)
	if err != nil {
		return err
	}
	now, err := j.ProposeRelease(ctx)
	for _, item := range now.Items {
		known := slices.ContainsFunc(shown.Items, func(other Item) bool { return other.Kind == item.Kind && other.ID == item.ID })
		if !known && !item.Discarded {
			err = errors.Join(errChanged, err)
			break
		}
	}
	if err != nil {
		return held.undo(ctx, err)
	}
	held.inventory = providers.Inventory{}
	err = held.write(ctx, len(now.Items), func(ctx context.Context, i int) error {
		item := now.Items[i]
		deed := history.Deed{Verb: "released", Key: item.Key, ID: item.ID}
		if err := held.note(deed, j.sites[item.site].Release(ctx, item.Object)); err != nil {
			return fmt.Errorf("releasing %s: %w", item.Key, err)
		}
		return nil
	})
	if err == nil {
		now, err = j.ProposeRelease(ctx)
	}
	if i := slices.IndexFunc(now.Items, func(item Item) bool { return !item.Discarded }); err == nil && i >= 0 {
		err = fmt.Errorf("%s (%s) is still the cluster's: if no VM has it, delete it or move it by hand", now.Items[i].Key, now.Items[i].ID)
	}
	switch {
	case err != nil:
		return held.abandon(ctx, err)
	case now.KeepsRecord:
		return held.finish(ctx, &providers.State{Halted: released}, nil)
	}
	return held.finish(ctx, nil, nil)
}
