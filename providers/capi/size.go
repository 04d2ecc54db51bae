package capi

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A Machine does not tell its size. That follows from the inputs of its set, once all have been made from those.

// SizeOf implements providers.Expander.
func (inv *inventory) SizeOf(plan *schema.Cluster, set *schema.NodeSet, _ *providers.Object) providers.NodeSize {
	return providers.NodeSize{VM: inv.sizeFrom(inv.desiredOf(plan).Sets[set.Name])}
}

func (inv *inventory) sizeFrom(s setInputs) providers.Size {
	var rootGiB int
	_, _ = fmt.Sscan(s.Machine[settingRootVolume], &rootGiB) // It begins with the size, if there is one.
	size := inv.catalog.FlavorSize(s.Flavor, s.ImageID, rootGiB > 0)
	size.DiskGiB.N += rootGiB
	// The plan's own values may give the nodes other disks.
	if values := s.Machine["values.controlPlane"] + s.Machine["values.nodeGroupDefaults"]; values != "" {
		size.DiskGiB = providers.Quantity{Unknown: fmt.Sprint(size.DiskGiB, values)}
	}
	return size
}

// machineSize returns the size of each of a set's Machines, or nil while they may differ.
func (inv *inventory) machineSize(c *cluster, set string) (size *providers.Size) {
	if slices.ContainsFunc(c.groups, func(g group) bool { return g.set == set && g.mayHaveOutdated() }) {
		return nil
	}
	for _, r := range c.applied() {
		if r.byHand() || r.inputs == nil {
			return nil
		}
		if applied, found := r.inputs.Sets[set]; found {
			next := inv.sizeFrom(applied)
			if size != nil && *size != next {
				return nil
			}
			size = &next
		}
	}
	return size
}

func (g group) mayHaveOutdated() bool { return !deleting(g.Metadata) && g.busy() != "" }
