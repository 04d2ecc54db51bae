package openstack

import (
	"context"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

var _ providers.VolumeCatalog = (*inventory)(nil)

func (inv *inventory) VolumeTypes() []string { return inv.volumeTypes }

// listVolumeTypes reads them if a plan makes storage classes of them.
func (obs *observer) listVolumeTypes(ctx context.Context) error {
	if !slices.ContainsFunc(obs.plans, func(c *schema.Cluster) bool { return c.Kubernetes.Storage != nil }) || obs.session.Lacks(api.Cinder) != "" {
		return nil
	}
	types, err := api.List[volumeType](ctx, obs.client, api.Cinder.At("types"), "volume_types")
	for _, t := range types {
		obs.volumeTypes = append(obs.volumeTypes, t.Name)
	}
	return err
}
