// Package adoption takes running VMs into a cluster, and lets a cluster go. It writes only marks
// and the record, under the cluster's lease. The record halts the cluster from the first write to
// the last, so that no other writer acts on half of the marks.
package adoption

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/internal/lease"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Job is the adoption or the release of one cluster.
type Job struct {
	reconcile.Revision
	Cluster string
	// Open returns a site's provider without using the network.
	Open func(site *schema.Site) (providers.Provider, error)
	// Machines asks a cluster with a kubeconfig which of the VMs its Machine API manages, by their IDs.
	Machines func(ctx context.Context, cluster *schema.Cluster, vms []providers.VM) (map[string]string, error)
	// Holder tells other writers who this is.
	Holder string
	// Waiting is told of another writer whose lease is waited for.
	Waiting func(holder string)

	sites map[string]providers.Adopter
}

// ErrChanged means that what was shown is no longer what would be done.
var ErrChanged = errors.New("the site has changed since it was shown, and nothing was written: run the command again")

// tidyLimit is how long putting the record in order may take after the job's own time has run out.
const tidyLimit = 20 * time.Second

// Close ends the connections.
func (j *Job) Close() {
	for _, site := range j.sites {
		_ = site.Close() // Nothing is left to write.
	}
}

func (j *Job) site(name string) (providers.Adopter, error) {
	if j.sites[name] != nil {
		return j.sites[name], nil
	}
	provider, err := j.Open(j.Fleet.Sites[name])
	if err != nil {
		return nil, fmt.Errorf("site %s: %w", name, err)
	}
	adopter, able := provider.(providers.Adopter)
	if !able {
		return nil, errors.Join(fmt.Errorf("site %s can neither adopt nor release VMs", name), provider.Close())
	}
	if j.sites == nil {
		j.sites = map[string]providers.Adopter{}
	}
	j.sites[name] = adopter
	return adopter, nil
}

// observe returns what some sites hold of the cluster. All must answer.
func (j *Job) observe(ctx context.Context, sites []string) (planner.View, error) {
	view := planner.View{Fleet: j.Fleet, Name: j.Cluster, Cluster: j.Fleet.Cluster(j.Cluster), Now: time.Now()}
	for _, name := range sites {
		provider, err := j.site(name)
		if err != nil {
			return view, err
		}
		scope := providers.Scope{Fleet: j.Fleet.Name}
		if view.Cluster != nil {
			scope.Clusters = []*schema.Cluster{view.Cluster}
		}
		snapshot, err := provider.Observe(ctx, scope)
		if err != nil {
			return view, fmt.Errorf("site %s: %w", name, err)
		}
		if slices.ContainsFunc(view.Sites, func(s planner.SiteView) bool { return s.Place == snapshot.Place }) {
			continue
		}
		site := planner.SiteView{Name: name, Place: snapshot.Place, Expander: snapshot.Expander}
		site.Objects = slices.DeleteFunc(slices.Clone(snapshot.Objects), func(o providers.Object) bool { return o.Mark.Cluster != j.Cluster })
		if i := slices.IndexFunc(snapshot.Records, func(r providers.StoredRecord) bool { return r.Cluster == j.Cluster }); i >= 0 {
			site.Record = &snapshot.Records[i]
			if site.Record.Unreadable != nil {
				return view, fmt.Errorf("site %s: %w", name, site.Record.Unreadable)
			}
			if !snapshot.Now.IsZero() {
				view.Now = snapshot.Now
			}
		}
		view.Sites = append(view.Sites, site)
	}
	view.Source = j.Source(j.Cluster, view.Home().Record)
	return view, nil
}

// A turn is the time for which the job holds the lease.
type turn struct {
	*lease.Lease
	// before is the record as it was found, or nil.
	before *providers.StoredRecord
	// holdings is what the record is to name in the end.
	holdings providers.Inventory
}

// lock takes the lease, once any other writer has let go, and halts the cluster with the same write.
func (j *Job) lock(ctx context.Context, sites []string, halt string) (turn, error) {
	var t turn
	for told := false; ; {
		view, err := j.observe(ctx, sites)
		if err != nil {
			return t, err
		}
		home := view.Home()
		if t.before = home.Record; t.Lease == nil {
			t.Lease = lease.New(j.sites[home.Name], lease.Holder{Name: j.Holder, ID: rand.Text()})
		}
		rival, left := t.Rival(t.before, view.Now)
		if rival == "" {
			next := providers.Record{Fleet: j.Fleet.Name, Cluster: j.Cluster}
			if t.before != nil {
				next = t.before.Record
			}
			next.Halted, t.holdings = halt, next.Inventory
			if err := t.Take(ctx, t.before, next, false); !errors.Is(err, providers.ErrConflict) {
				return t, err
			}
		} else if !told {
			j.Waiting(rival)
			told = true
		}
		select {
		case <-ctx.Done():
			return t, fmt.Errorf("another writer holds the cluster: %w", context.Cause(ctx))
		case <-time.After(min(left, 2*time.Second)):
		}
	}
}

// end stores the facts and gives up the lease. With no facts it deletes the record.
func (t turn) end(ctx context.Context, facts *providers.State, origin *providers.Origin) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	if facts == nil {
		return t.Delete(ctx)
	}
	if err := t.Store(ctx, *facts, origin); err != nil {
		return err
	}
	return t.Release(ctx, t.holdings, nil)
}

// undo puts the record back as it was, for a job that has written no mark.
func (t turn) undo(ctx context.Context, why error) error {
	if t.before == nil {
		return errors.Join(why, t.end(ctx, nil, nil))
	}
	return errors.Join(why, t.end(ctx, &t.before.State, nil))
}

// abandon gives up the lease and leaves the cluster halted.
func (t turn) abandon(ctx context.Context, why error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	_ = t.Release(ctx, t.holdings, nil) // It lapses in any case.
	return fmt.Errorf("%w\nThe cluster is held until the command has been run to its end", why)
}

// write makes the writes in order, for as long as the lease lasts.
func (t turn) write(ctx context.Context, n int, one func(ctx context.Context, i int) error) error {
	kept, stop := t.Keep(ctx)
	defer stop()
	for i := range n {
		if err := t.Ensure(kept); err != nil {
			return err
		}
		if err := one(kept, i); err != nil {
			return err
		}
	}
	return nil
}
