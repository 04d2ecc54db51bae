package openstack

import (
	"cmp"
	"errors"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Drift implements providers.Expander.
func (inv *inventory) Drift(cluster *schema.Cluster, set *schema.NodeSet, vm providers.Object) ([]providers.Change, error) {
	plan := set.Machine
	var changes, sizes []providers.Change
	for _, change := range inv.inputChanges(plan, vm) {
		if change.Effect == providers.Resize {
			sizes = append(sizes, change)
		} else {
			changes = append(changes, change)
		}
	}
	actual, reported := flavorOf(vm)
	resized := reported && (len(sizes) > 0 || inv.resizedByHand(plan, vm.Mark, actual))
	if len(changes) == 0 && !resized {
		return nil, nil // whatever has become of the image and the flavor since
	}
	m := inv.resolve(plan)
	if m.flavorFault != "" {
		return nil, errors.New(m.flavorFault)
	}
	if resized && !satisfies(actual, plan, m.flavor) {
		changes = append(changes, sizeChanges(plan, sizes, actual, m.flavor)...)
	}
	if pending := providers.Pending(set, changes); !slices.ContainsFunc(pending, func(c providers.Change) bool { return c.Effect == providers.Recreate }) {
		if len(pending) > 0 {
			return changes, resizeOf(vm).exhausted(vm, m.flavor, cluster.PublicHash)
		}
		return changes, nil
	}
	if fault := cmp.Or(m.fault(), listingOf[*volumeListing](inv).fault(inv, plan), inv.portFault(cluster, set)); fault != "" {
		return nil, errors.New(fault)
	}
	return changes, nil
}

// satisfies reports whether a VM's flavor is as good as the wanted one. A named flavor may
// differ from another of its size in what it does not show, such as a GPU.
func satisfies(actual flavor, plan schema.Machine, wanted flavor) bool {
	return actual.Name == wanted.Name || plan.Flavor == "" && actual.size == wanted.size
}

// resizedByHand reports whether a VM no longer has the size that both its mark and its plan
// declare. A flavor that was renamed, redefined or added since is no such thing.
func (inv *inventory) resizedByHand(plan schema.Machine, mark providers.Mark, actual flavor) bool {
	declared := func(field string) bool {
		return slices.ContainsFunc(mark.Inputs, func(in schema.Input) bool { return in.Field == field && in.Value != schema.Undeclared })
	}
	if plan.Flavor != "" {
		if !declared(fieldFlavor) || plan.Flavor == actual.Name {
			return false
		}
		wanted, fault := choose("flavor", plan.Flavor, inv.flavors)
		return fault == "" && wanted.size != actual.size
	}
	asked := askedSize(plan)
	return declared(fieldCPUs) && actual.CPUs < asked.CPUs ||
		declared(fieldMemory) && actual.MemoryMiB < asked.MemoryMiB ||
		declared(fieldDisk) && actual.DiskGiB < asked.DiskGiB
}

// sizeChanges words a change of flavor as the plan does: by name, or by the sizes that changed.
func sizeChanges(plan schema.Machine, sizes []providers.Change, actual, wanted flavor) []providers.Change {
	if plan.Flavor != "" || len(sizes) == 0 {
		sizes = []providers.Change{{Field: fieldFlavor, From: actual.Name, To: wanted.Name, Effect: providers.Resize}}
	}
	if plan.RootVolume == nil && wanted.DiskGiB < actual.DiskGiB {
		for i := range sizes {
			sizes[i].Effect = providers.Recreate // Nova cannot shrink a disk
		}
	}
	return sizes
}
