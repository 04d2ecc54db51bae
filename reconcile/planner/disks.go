package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A disk is kept if its mark or its plan says so, and then only discard deletes it.
// A kept disk that no node is to have is retained.

// A RetainedDisk is a kept disk that stays without a node.
type RetainedDisk struct {
	// Name is what discard takes.
	Name    string `json:"name"`
	SizeGiB int    `json:"sizeGiB"`
	// InUse is true while the VM that had it still exists.
	InUse bool `json:"inUse,omitempty"`
}

func diskName(disk *providers.Object) string {
	return providers.DiskName(disk.Mark.Node, disk.Disk.Name)
}

func (p *nodePlan) plannedDisk(setName, name string) (disk schema.Disk, planned bool) {
	if set := p.cluster.Set(setName); set != nil {
		for _, disk := range set.Machine.Disks {
			if disk.Name == name {
				return disk, true
			}
		}
	}
	return schema.Disk{}, false
}

// vmOf returns the VM of a part's node, or nil.
func (p *nodePlan) vmOf(part *providers.Object) *providers.Object {
	if n := p.byName[part.Mark.Node]; n != nil {
		return n.vm
	}
	return nil
}

// keeps reports whether an object is a kept disk. One whose mark is silent is judged by the
// mark of its VM, then by the plan, and is kept in doubt.
func (p *nodePlan) keeps(object *providers.Object) bool {
	if object.Disk == nil || !object.HoldsData {
		return false
	}
	disk, planned := p.plannedDisk(object.Mark.Set, object.Disk.Name)
	if disk.Keep || object.Disk.Keep != providers.KeepUnmarked {
		return disk.Keep || object.Disk.Keep == providers.KeepYes
	}
	vm := p.vmOf(object)
	if vm == nil {
		return !planned
	}
	kept, told := schema.KeptAtCreation(vm.Mark.Inputs, object.Disk.Name)
	if told {
		return kept
	}
	changed := func(change providers.Change) bool { return change.Field == "disks" }
	return !planned || slices.ContainsFunc(providers.InputChanges(p.cluster.Set(object.Mark.Set).Machine, vm.Mark), changed)
}

// discards reports whether the plan names a disk for deletion. On libvirt, its object has another name.
func (p *nodePlan) discards(disk *providers.Object) bool {
	return slices.Contains(p.cluster.Discard, diskName(disk)) || slices.Contains(p.cluster.Discard, disk.Name)
}

func (p *nodePlan) mustKeep(object *providers.Object) bool {
	return p.keeps(object) && !p.discards(object)
}

// onlyKeptDisks reports whether the sites hold nothing else of the cluster.
func (p *nodePlan) onlyKeptDisks() bool {
	return !slices.ContainsFunc(p.view.Sites, func(site SiteView) bool {
		return slices.ContainsFunc(site.Objects, func(o providers.Object) bool { return !p.keeps(&o) })
	})
}

// keepVMHold returns why a node's VM may not be deleted, whatever else allows it.
func (p *nodePlan) keepVMHold(n *node) *Hold {
	if n.duplicated {
		return duplicateHold()
	}
	for _, name := range n.vm.OwnDisks {
		disk, _ := p.plannedDisk(n.setName, name)
		name = providers.DiskName(n.name, name)
		if disk.Keep && n.vm.HoldsData && !slices.Contains(p.cluster.Discard, name) {
			return hold(HoldBlocked, "the plan keeps %s, but it was not made a kept disk, and the site would delete it "+
				"with the VM: save what it holds, then name it in discard", name)
		}
	}
	return nil
}

// losses names the disks that are lost when an object is deleted.
func (d *differ) losses(object *providers.Object) []string {
	switch {
	case object.Phase == providers.Failed:
		return nil
	case object.Kind != providers.KindNode && object.HoldsData && object.Disk != nil:
		return []string{diskName(object)}
	case object.Kind != providers.KindNode:
		return nil
	}
	var names []string
	for _, name := range object.OwnDisks {
		names = append(names, providers.DiskName(object.Name, name))
	}
	for _, disk := range d.disks[object.Name] {
		if !d.nodes.keeps(disk) {
			names = append(names, diskName(disk))
		}
	}
	return distinct(names, []string{providers.DiskName(object.Name, providers.RootDisk)})
}

// planDisks notes which of a site's disks are retained, and has their marks say whether they are kept.
// unwanted holds the objects that no resource calls for, and planned the site's actions so far.
func (d *differ) planDisks(unwanted map[providers.Key][]*providers.Object, planned []Action) {
	if len(d.disks) == 0 {
		return
	}
	removals := map[*providers.Object]Action{}
	for _, a := range planned {
		if a.removes {
			removals[a.Object] = a
		}
	}
	for name, disks := range d.disks {
		n := d.nodes.byName[name]
		leaves := n != nil && (n.verb == Delete || n.verb == Replace && !n.keepsName())
		for _, disk := range disks {
			vm, kept := d.nodes.vmOf(disk), d.nodes.keeps(disk)
			_, goes := removals[disk]
			switch {
			case !kept || goes:
			case unwanted[disk.Key] != nil || leaves:
				inUse := vm != nil && slices.Contains(vm.Needs, disk.Key)
				d.retained = append(d.retained, RetainedDisk{Name: diskName(disk), SizeGiB: disk.Disk.SizeGiB, InUse: inUse})
			case d.nodes.discards(disk):
				d.notes = append(d.notes, diskName(disk)+" is not discarded while the plan has a node for it")
			}
			// Once the VM is gone, only the disk's own mark can tell.
			removal, vmGoes := removals[vm]
			switch {
			case disk.ID == "" || disk.Disk.Keep == providers.KeepYes || kept && goes:
			case kept && (vm == nil || disk.Disk.Keep == providers.KeepNo):
				d.markDisk(disk, kept, nil)
			case vmGoes && removal.Writes() && disk.Disk.Keep == providers.KeepUnmarked:
				d.markDisk(disk, kept, removal.Hold)
			}
		}
	}
}

func (d *differ) markDisk(disk *providers.Object, kept bool, why *Hold) {
	change := providers.Change{
		Field: providers.FieldKeep, From: cmp.Or(string(disk.Disk.Keep), schema.Undeclared), To: strconv.FormatBool(kept), Effect: providers.InPlace,
	}
	d.add(Action{
		Verb: Update, Key: disk.Key, Reason: "its mark is to say whether it is kept", Changes: []providers.Change{change},
		Object: disk, Resource: &providers.Resource{Key: disk.Key, Mark: disk.Mark}, Hold: why, marksDisk: true,
	}, disk.Mark)
}
