package capi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

var _ providers.SetManager = (*inventory)(nil)

// changesOf compares a set with each revision that may have reached its nodes.
func (c *cluster) changesOf(set string, want setInputs, source string) []providers.Change {
	if c.replicas(set) == 0 && len(c.appliedInputs()) == 0 {
		return nil
	}
	for _, r := range c.applied() {
		if r.byHand() || r.inputs == nil {
			return []providers.Change{{Field: "values", From: fmt.Sprintf("revision %d, made by hand", r.number()), To: "the plan's", Effect: providers.Recreate}}
		}
		if old, found := r.inputs.Sets[set]; found {
			if changes := want.changesFrom(old); len(changes) > 0 {
				return changes
			}
			if was := r.Labels[labelSource]; was != "" && was != source {
				return []providers.Change{{Field: "the chart's source", From: schema.HashPrefix + was, To: schema.HashPrefix + source, Effect: providers.Recreate}}
			}
		}
	}
	return nil
}

// replicas is read from Cluster API's objects, so that it is true whoever set it.
func (c *cluster) replicas(set string) (n int) {
	for _, g := range c.groups {
		if g.set == set && !deleting(g.Metadata) {
			n += g.Spec.Replicas
		}
	}
	return n
}

// moves counts the nodes that an upgrade would take from one of a set's groups and give to another.
func (c *cluster) moves(set *schema.NodeSet) int {
	if set == nil || set.Role != schema.RoleWorker {
		return 0
	}
	names, surplus := set.NodeGroups(), 0
	for _, g := range c.groups {
		if slot := slices.Index(names, strings.TrimPrefix(g.Metadata.Name, c.name+"-")); slot >= 0 && g.set == set.Name && !deleting(g.Metadata) {
			surplus += max(g.Spec.Replicas-share(set, slot), 0)
		}
	}
	return max(surplus-max(c.replicas(set.Name)-set.Replicas, 0), 0)
}

func (inv *inventory) Sets(plan *schema.Cluster) (providers.Key, []providers.ManagedSet) {
	c := inv.cluster(plan.Name)
	busy := map[string]string{}
	for _, set := range plan.Sets {
		busy[set.Name] = ""
	}
	for _, m := range c.machines {
		busy[m.set] = ""
	}
	for _, g := range c.groups {
		busy[g.set] = cmp.Or(busy[g.set], g.busy())
	}
	delete(busy, "")
	var sets []providers.ManagedSet
	for _, name := range slices.Sorted(maps.Keys(busy)) {
		set := providers.ManagedSet{Name: name, Role: roleOf(name), Replicas: c.replicas(name), Busy: busy[name]}
		if !plan.Absent {
			set.Changes, set.Moves = inv.desiredOf(plan).changes[name], c.moves(plan.Set(name))
		}
		sets = append(sets, set)
	}
	return releaseKey(plan.Name), sets
}

func (inv *inventory) Drift(plan *schema.Cluster, set *schema.NodeSet, _ providers.Object) ([]providers.Change, error) {
	return inv.desiredOf(plan).changes[set.Name], nil
}
