package daemon

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/planctl/planctl/cmd/planctl/internal/report"
	"github.com/planctl/planctl/schema"
)

// A Replica divides the sites between this daemon and others.
type Replica interface {
	// Run takes part until ctx ends, and then lets the others take over.
	Run(ctx context.Context)
	// Share says which fleet and sites there are now. It does not block.
	Share(fleet string, sites []string)
	// Led sends the sites that this daemon leads, whenever they change.
	Led() <-chan []string
	// Leader names the replica that leads a site, if one is known to.
	Leader(site string) string
}

func (o Options) led() <-chan []string {
	if o.Replica == nil {
		return nil
	}
	return o.Replica.Led()
}

// startReplica runs the replica, if there is one, until stop is called.
func (d *Daemon) startReplica(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	if replica := d.options.Replica; replica != nil {
		running.Go(func() { replica.Run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (d *Daemon) share(fleet *schema.Fleet) {
	if replica := d.options.Replica; replica != nil {
		replica.Share(fleet.Name, slices.Sorted(maps.Keys(fleet.Sites)))
	}
}

func (d *Daemon) addLeaders(live *report.Live) {
	if d.options.Replica == nil {
		return
	}
	for i := range live.Sites {
		site := &live.Sites[i]
		site.Leader = d.options.Replica.Leader(site.Name)
		if site.Leader == "" {
			live.Warnings = append(live.Warnings, "site "+site.Name+": no replica is known to lead it, and only its leader writes there")
		}
	}
}
