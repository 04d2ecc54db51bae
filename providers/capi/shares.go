package capi

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
)

// A set of workers has a group for each of its zones. This file says how many Machines each is to have.

// boundsAt returns one group's share of a set's bounds. Without autoscale, both are its share of the replicas.
// A greater number gives no group less, so a set that is spread by this rule fits all bounds that its size fits.
func boundsAt(set *schema.NodeSet, slot int) schema.Bounds {
	groups := len(set.NodeGroups())
	share := func(n int) int { return (n + groups - 1 - slot) / groups }
	return schema.Bounds{Min: share(set.Fewest()), Max: share(set.Replicas)}
}

// slotOf returns which of a set's groups of workers this is, or -1.
func (c *cluster) slotOf(set *schema.NodeSet, g group) int {
	if g.set != set.Name || deleting(g.Metadata) {
		return -1
	}
	return slices.Index(set.NodeGroups(), strings.TrimPrefix(g.Metadata.Name, c.name+"-"))
}

// present returns the replicas of a set of workers, by slot.
func (c *cluster) present(set *schema.NodeSet) []int {
	counts := make([]int, len(set.NodeGroups()))
	for _, g := range c.groups {
		if slot := c.slotOf(set, g); slot >= 0 {
			counts[slot] = g.Spec.Replicas
		}
	}
	return counts
}

// shares returns the replicas that a write leaves a set of workers with, by slot. Each group keeps what its bounds allow.
func (c *cluster) shares(set *schema.NodeSet) []int {
	counts, short := c.present(set), set.Fit(c.replicas(set.Name))
	for slot, n := range counts {
		bounds := boundsAt(set, slot)
		counts[slot] = min(max(n, bounds.Min), bounds.Max)
		short -= counts[slot]
	}
	// What one zone has to give up is made in the others, so that the set shrinks no further than its own max asks.
	for slot := 0; short > 0; slot = (slot + 1) % len(counts) {
		if counts[slot] < boundsAt(set, slot).Max {
			counts[slot]++
			short--
		}
	}
	return counts
}

// wanted returns how many Machines a set asks of a group, and whether that is one of its groups at all.
func (c *cluster) wanted(set *schema.NodeSet, g group) (n int, found bool) {
	if set.Role != schema.RoleWorker && g.set == set.Name && !deleting(g.Metadata) {
		return set.Replicas, true
	}
	slot := c.slotOf(set, g)
	if slot < 0 {
		return 0, false
	}
	return c.shares(set)[slot], true
}

// size returns how many nodes a write leaves a set with.
func (c *cluster) size(set *schema.NodeSet) (n int) {
	if set.Autoscale == nil {
		return set.Replicas
	}
	for _, share := range c.shares(set) {
		n += share
	}
	return n
}

// missing returns by how many nodes a write grows a set. It is negative for one that shrinks.
func (c *cluster) missing(set *schema.NodeSet) int { return c.size(set) - c.replicas(set.Name) }
