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
func (s *survey) listVolumeTypes(ctx context.Context) error {
	if !slices.ContainsFunc(s.plans, func(c *schema.Cluster) bool { return c.Kubernetes.Storage != nil }) || s.session.Lacks(api.Cinder) != "" {
		return nil
	}
	types, err := api.List[volumeType](ctx, s.client, api.Cinder.At("types"), "volume_types")
	for _, t := range types {
		s.volumeTypes = append(s.volumeTypes, t.Name)
	}
	return err
}
