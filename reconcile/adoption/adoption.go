// Package adoption takes running VMs into a cluster, and releases a cluster. It writes only marks
// and the record, under the cluster's lease. The record halts the cluster from the first write to
// the last, so that no other writer acts on half of the marks.
package adoption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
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
	// Waiting is called with the writer whose lease the job waits for.
	Waiting func(holder string)

	sites map[string]providers.Adopter
}

// errChanged means that what was shown is no longer what would be done.
var errChanged = errors.New("the site has changed since it was shown, and nothing was written: run the command again")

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
	adopter, ok := provider.(providers.Adopter)
	if !ok {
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
		site := planner.SiteViewOf(name, j.Cluster, snapshot)
		if site.Record != nil {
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
