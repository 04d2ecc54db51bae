package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

// Cinder deletes no volume that has a snapshot, and a snapshot is never planctl's to delete. So such a
// volume is set aside: it becomes a kept disk of another name, and is in nobody's way.
//
// Cinder's refusal decides, as no list shows all that causes one. The list of snapshots only lets the diff foretell it.

// setAsideKey holds why a volume was set aside.
const setAsideKey = "planctl:set-aside"

// asideName follows from the ID, as a node may leave many volumes behind and the mark may have no room.
func asideName(name, volumeID string) string { return fmt.Sprintf("%s-%.8s", name, volumeID) }

// setAside takes a volume that Cinder will not delete away from its node. It then returns providers.ErrSetAside.
func setAside(ctx context.Context, c *api.Client, object providers.Object, now volume) error {
	if now.Metadata[setAsideKey] != "" {
		return providers.ErrSetAside
	}
	// One that was adopted or renamed keeps the name that a person gave it.
	if now.Name == object.Name {
		rename := volumes.UpdateOpts{Name: new(asideName(object.Name, object.ID))}
		if err := c.Put(ctx, volumeKind{}.url(object), rename.ToVolumeUpdateMap); err != nil && !isDenial(err) {
			return err
		}
	}
	why := "it had snapshots"
	if object.Disk == nil || object.Disk.Undeletable == "" {
		why = "Cinder refused to delete it, as it does while a volume has snapshots or is in a group"
	}
	return cmp.Or(setVolumeItems(ctx, c, object.ID, metadata{setAsideKey: why, usedKey: "true"}), providers.ErrSetAside)
}

// showSetAside amends the object of a volume that was set aside.
func (v volume) showSetAside(o *observed) {
	why := api.Sentence(v.Metadata[setAsideKey])
	if why == "" {
		return
	}
	o.Name, o.Disk.Name = asideName(o.Name, v.ID), asideName(o.Disk.Name, v.ID)
	o.Disk.Keep, o.Disk.SetAside = providers.KeepYes, why
	o.Mark.Set, o.usedBy = "", nil
}

// findUndeletable lists the snapshots, if one of the plans may be about to delete a volume.
func (obs *observer) findUndeletable(ctx context.Context, plans []*schema.Cluster, objects []providers.Object) error {
	l := listingOf[*volumeListing](obs.inventory)
	if len(l.all()) == 0 {
		return nil
	}
	byCluster := providers.ByCluster(objects)
	if !slices.ContainsFunc(plans, func(plan *schema.Cluster) bool { return obs.mayLoseVolume(plan, byCluster[plan.Name]) }) {
		return nil
	}
	type snapshot struct {
		VolumeID string `json:"volume_id"`
	}
	snapshots, err := api.List[snapshot](ctx, obs.client, api.Cinder.At("snapshots").With("limit", largestPage), "snapshots")
	if err != nil && ctx.Err() == nil {
		obs.warn(fmt.Sprintf("a volume that is to go may turn out to have snapshots, as they cannot be read: %v", err))
		return nil
	}
	hasSnapshots := map[string]bool{}
	for _, s := range snapshots {
		hasSnapshots[s.VolumeID] = true
	}
	for _, o := range objects {
		if o.Kind == kindVolume && hasSnapshots[o.ID] {
			o.Disk.Undeletable = "it has snapshots"
		}
	}
	return err
}

// mayLoseVolume is false for a cluster at rest.
func (obs *observer) mayLoseVolume(plan *schema.Cluster, objects []providers.Object) bool {
	vms, sizes, state := map[string]*providers.Object{}, map[string]int{}, obs.stored[plan.Name].State
	for i, o := range objects {
		if o.Kind == providers.KindNode {
			vms[o.Name] = &objects[i]
			sizes[o.Mark.Set]++
		}
	}
	return slices.ContainsFunc(objects, func(o providers.Object) bool {
		if o.Kind != kindVolume {
			return false
		}
		if o.Disk.Keep == providers.KeepYes {
			return slices.Contains(plan.Discard, o.Name)
		}
		set, vm := plan.Set(o.Mark.Set), vms[o.Mark.Node]
		return plan.Absent || set == nil || vm == nil || vm.Phase != providers.Ready ||
			sizes[set.Name] > state.CountOf(set, sizes[set.Name]) || state.For(vm.ID).Op != "" || obs.mayBeReplaced(plan, set, *vm)
	})
}
