package planner

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A disk is kept if its mark or its plan says so, and then only discard deletes it.
// A kept disk that no node is to have is retained. So is one that the site would not delete: see providers.Disk.

// A RetainedDisk is a kept disk that stays without a node.
type RetainedDisk struct {
	// Name is what discard takes.
	Name    string `json:"name"`
	SizeGiB int    `json:"sizeGiB"`
	// InUse is true while the VM that had it still exists.
	InUse bool `json:"inUse,omitempty"`
	// Reason is set where it would be deleted if the site allowed that.
	Reason string `json:"reason,omitempty"`
}

func (p *nodePlan) sortedRetained() []RetainedDisk {
	return slices.SortedFunc(slices.Values(p.retained), func(a, b RetainedDisk) int { return cmp.Compare(a.Name, b.Name) })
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
	return p.keeps(object) && (!p.discards(object) || undeletable(object))
}

// undeletable reports whether an object is a disk that its site would refuse to delete.
func undeletable(object *providers.Object) bool {
	return object.Disk != nil && object.Disk.Undeletable != ""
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

// planDisks adds to a site's actions which disks each one loses. It notes the disks that are
// retained, and adds the writes that have their marks say whether they are kept.
func (p *nodePlan) planDisks(want desired, actions []Action) []Action {
	byNode := map[string][]*providers.Object{}
	for i := range want.site.Objects {
		if object := &want.site.Objects[i]; object.Disk != nil && object.HoldsData && isLive(object) {
			byNode[object.Mark.Node] = append(byNode[object.Mark.Node], object)
		}
	}
	removals := map[*providers.Object]Action{}
	for i := range actions {
		a := &actions[i]
		if a.removes && a.Writes() {
			a.Loses, a.discards = p.losses(a.Object, byNode[a.Name]), p.keeps(a.Object)
			a.Reason += reprieves(a, byNode[a.Name])
		}
		if a.removes {
			removals[a.Object] = *a
		}
	}
	if len(byNode) == 0 {
		return actions
	}
	wanted := map[providers.Key]bool{}
	for _, resource := range want.Resources {
		wanted[resource.Key] = true
	}
	for _, disks := range byNode {
		for _, disk := range disks {
			if _, goes := removals[disk]; !goes && p.keeps(disk) {
				p.noteKept(disk, wanted[disk.Key])
			}
			if mark, due := p.markDisk(disk, removals); due {
				mark.Site = want.site.Name
				actions = append(actions, mark)
			}
		}
	}
	return actions
}

// losses names the disks that are lost when an object is deleted. attached are those of a VM.
// An undeletable one counts, as it may have ceased to be that by the time of the write.
func (p *nodePlan) losses(object *providers.Object, attached []*providers.Object) []string {
	switch {
	case object.Phase == providers.Failed:
		return nil
	case object.Kind != providers.KindNode && object.HoldsData && object.Disk != nil:
		return []string{diskName(object)}
	case object.Kind != providers.KindNode:
		return nil
	}
	names := []string{providers.DiskName(object.Name, providers.RootDisk)}
	for _, name := range object.OwnDisks {
		names = append(names, providers.DiskName(object.Name, name))
	}
	for _, disk := range attached {
		if !p.keeps(disk) {
			names = append(names, diskName(disk))
		}
	}
	return distinct(names)
}

// reprieves continues an action's reason with those of its losses that the site would now refuse.
func reprieves(a *Action, attached []*providers.Object) (text string) {
	for _, disk := range append([]*providers.Object{a.Object}, attached...) {
		if undeletable(disk) && slices.Contains(a.Loses, diskName(disk)) {
			text += "; " + diskName(disk) + " is set aside instead, but only if " + disk.Disk.Undeletable + " at that time"
		}
	}
	return text
}

// noteKept lists a kept disk as retained if no node is to have it. wanted is true if a resource calls for it.
func (p *nodePlan) noteKept(disk *providers.Object, wanted bool) {
	n, vm := p.byName[disk.Mark.Node], p.vmOf(disk)
	switch {
	case !wanted || n != nil && n.goesForGood():
		inUse := vm != nil && slices.Contains(vm.Needs, disk.Key)
		p.retained = append(p.retained, RetainedDisk{Name: diskName(disk), SizeGiB: disk.Disk.SizeGiB, InUse: inUse, Reason: disk.Disk.SetAside})
		if p.discards(disk) && undeletable(disk) {
			p.notes = append(p.notes, diskName(disk)+" is not discarded while "+disk.Disk.Undeletable)
		}
	case p.discards(disk):
		p.notes = append(p.notes, diskName(disk)+" is not discarded while the plan has a node for it")
	}
}

// markDisk returns the write that has a disk's mark say whether it is kept, if that is due.
// Once the VM is gone, only that mark can tell.
func (p *nodePlan) markDisk(disk *providers.Object, removals map[*providers.Object]Action) (mark Action, due bool) {
	vm, kept := p.vmOf(disk), p.keeps(disk)
	_, goes := removals[disk]
	removal, vmGoes := removals[vm]
	var why *Hold
	switch {
	case disk.ID == "" || disk.Disk.Keep == providers.KeepYes || kept && goes:
		return Action{}, false
	case kept && (vm == nil || disk.Disk.Keep == providers.KeepNo):
	case vmGoes && removal.Writes() && disk.Disk.Keep == providers.KeepUnmarked:
		why = removal.Hold
	default:
		return Action{}, false
	}
	change := providers.Change{
		Field: providers.FieldKeep, From: cmp.Or(string(disk.Disk.Keep), schema.Undeclared), To: strconv.FormatBool(kept), Effect: providers.InPlace,
	}
	return Action{
		Verb: Update, Key: disk.Key, Node: disk.Mark.Node, Reason: "its mark is to say whether it is kept", Changes: []providers.Change{change},
		Object: disk, Resource: &providers.Resource{Key: disk.Key, Mark: disk.Mark}, Hold: why, marksDisk: true,
	}, true
}
