package preview

import (
	"maps"
	"reflect"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/capi"
	"github.com/planctl/planctl/schema"
)

// managedSets is a Cluster API site that was given the sets of a plan. That is nil for a new cluster.
// An autoscaled set is taken to be at its max, where a change deletes and replaces the most.
type managedSets struct{ built *schema.Cluster }

func release(cluster string) providers.Key { return providers.Key{Kind: "release", Name: cluster} }

func (managedSets) Expand(request providers.Request) (expansion providers.Expansion) {
	if !request.Cluster.Absent {
		expansion.Resources = []providers.Resource{{Key: release(request.Cluster.Name), Mark: request.Mark()}}
	}
	return expansion
}

func (managedSets) Drift(_ *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	return providers.InputChanges(set.Machine, vm.Mark), nil
}

func (s managedSets) Sets(plan *schema.Cluster) (key providers.Key, sets []providers.ManagedSet) {
	for _, set := range plan.Sets {
		if s.built == nil || s.built.Set(set.Name) == nil {
			sets = append(sets, providers.ManagedSet{Name: set.Name, Role: set.Role})
		}
	}
	if s.built == nil {
		return release(plan.Name), sets
	}
	for _, old := range s.built.Sets {
		managed := providers.ManagedSet{Name: old.Name, Role: old.Role, Replicas: old.Replicas, Autoscale: old.Autoscale}
		if set := plan.Set(old.Name); set != nil && !plan.Absent {
			managed = managedSet(old, set, old.Replicas)
			if size := set.Fit(old.Replicas); size > old.Replicas {
				managed.Growth = &providers.SetGrowth{After: managedSet(old, set, size)}
				if old.Autoscale != nil {
					managed.Growth.Obstacle = capi.OldBounds
				}
			}
		}
		sets = append(sets, managed)
	}
	return release(plan.Name), sets
}

// managedSet compares a set with so many nodes of its old machine.
func managedSet(old, set *schema.NodeSet, replicas int) providers.ManagedSet {
	managed := providers.ManagedSet{Name: old.Name, Role: old.Role, Replicas: replicas, Autoscale: old.Autoscale}
	managed.Changes = providers.InputChanges(set.Machine, providers.Mark{Inputs: old.Machine.Inputs})
	if !slices.ContainsFunc(managed.Changes, func(c providers.Change) bool { return !capi.LeavesMachines(old.Role, c) }) {
		managed.Keeps = min(replicas, set.Fit(replicas))
	}
	return managed
}

// flagChart marks the changes that replace nodes on a Cluster API site, and that are no inputs of a machine.
func (c *Cluster) flagChart(p pair, was, is *schema.Cluster) {
	old, site := p.base.Fleet.Sites[was.Site], p.head.Fleet.Sites[is.Site]
	if old == nil || old.CAPI == nil || site == nil || site.CAPI == nil {
		return
	}
	if !reflect.DeepEqual(old.CAPI.Chart, site.CAPI.Chart) || !reflect.DeepEqual(was.ChartValues, is.ChartValues) {
		c.unknown("which nodes the change of the chart or its values would replace")
	}
	for _, set := range is.Sets {
		before := was.Set(set.Name)
		if before != nil && (before.Machine.KubernetesVersion != set.Machine.KubernetesVersion ||
			!maps.Equal(before.Labels, set.Labels) || !slices.Equal(before.Taints, set.Taints)) {
			c.unknown("nodes.%s: its Kubernetes version, labels or taints differ, so its nodes would be replaced", set.Name)
		}
	}
}
