package openstack

import (
	"context"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// Nothing tells that a node has fetched its Ignition image. But one whose VM first started after
// its token had ended cannot have, and never will.

// ignitionIDKey holds the ID of the image to which a server's user data points.
const ignitionIDKey = "planctl:ignition"

// confirm finds the servers that have yet to start, and those that started too late.
func (l *ignitionImages) confirm(ctx context.Context, obs *observer) error {
	for _, vm := range listingOf[*serverListing](obs.inventory).byID {
		image, found := l.byID[vm.Metadata[ignitionIDKey]]
		if !found {
			continue
		}
		if vm.Launched.IsZero() {
			l.unfetched[image.ID] = true
		} else if image.endedBefore(vm.Launched.Time) {
			started, err := firstStart(ctx, obs.client, vm.ID)
			if err != nil {
				return err
			}
			l.unfetched[image.ID] = image.endedBefore(started.Time)
		}
	}
	return nil
}

// firstStart returns when a server's build ended, or zero if Nova does not tell. Its launched_at
// will not do, as a resize or a rebuild moves that.
func firstStart(ctx context.Context, c *api.Client, serverID string) (api.Time, error) {
	type action struct {
		Name  string   `json:"action"`
		Ended api.Time `json:"updated_at"`
	}
	actions, err := api.List[action](ctx, c, api.Nova.At("servers", serverID, "os-instance-actions"), "instanceActions")
	if err != nil && !isDenial(err) {
		return api.Time{}, fmt.Errorf("reading the history of server %s: %w", serverID, err)
	}
	if i := slices.IndexFunc(actions, func(a action) bool { return a.Name == "create" }); i >= 0 {
		return actions[i].Ended, nil
	}
	return api.Time{}, nil
}

// checkFirstBoot breaks a running VM that has no config.
func (l *ignitionImages) checkFirstBoot(vm server, o *providers.Object) {
	if l != nil && o.Phase == providers.Ready && l.unfetched[vm.Metadata[ignitionIDKey]] {
		o.Phase, o.Detail = providers.Broken, "it started after the token for its Ignition config had ended, and so has no config: delete the server, and it is made again"
	}
}
