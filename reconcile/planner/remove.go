package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
)

// This is the half of the diff that deletes.

// remove makes the action that deletes an object, or that waits for it to go.
func (d *differ) remove(object *providers.Object, verb Verb, reason string) *Action {
	a := d.add(Action{Verb: verb, Key: object.Key, Reason: reason, Object: object, removes: true}, object.Mark)
	dir := d.nodes.directiveFor(object.Key, object.Mark)
	switch {
	case object.ID == "":
		a.Verb, a.Reason = Wait, object.Detail
	case object.Phase == providers.Deleting && d.nodes.view.older(object, deleteLimit):
		a.Verb, a.Reason = Report, "being deleted"
		a.Hold = hold(HoldStuck, "it has not gone in %s: ask the cloud's operator to remove %s", deleteLimit, object.ID)
	case object.Phase == providers.Deleting:
		a.Verb, a.Reason = Wait, "being deleted"
	case dir.deletes() && (!dir.intended || object == dir.object):
		a.Hold = dir.hold
		if dir.directed {
			a.approvalID, a.budgeted = dir.approvalID, dir.budgeted
		}
		if dir.verb == Replace {
			a.Changes = dir.changes
		}
	}
	if !a.Writes() {
		return a
	}
	live := func(o *providers.Object) bool { return o != object && isLive(o) }
	switch {
	case d.nodes.mustKeep(object):
		a.Hold = hold(HoldBlocked, "it is a kept disk: to have it deleted, name %s in discard", diskName(object))
	case isLive(object) && slices.ContainsFunc(d.objects[object.Key], live):
		a.Reason, a.Hold = a.Reason+"; "+duplicatesOf(d.objects[object.Key]), duplicateHold()
	}
	return a
}

// removeUnwanted deletes the objects that no resource calls for, but for those that
// something which stays still uses.
func (d *differ) removeUnwanted(all []providers.Object, unwanted map[providers.Key][]*providers.Object) {
	if len(unwanted) == 0 {
		return
	}
	// One that is about to change or go may let go of what it uses: order puts it first.
	lettingGo := map[*providers.Object]bool{}
	for _, a := range d.actions {
		if a.Hold == nil && (a.removes || a.Verb == Update && !directs(a.Key)) {
			lettingGo[a.Object] = true
		}
	}
	var keep func(user *providers.Object)
	keep = func(user *providers.Object) {
		for _, key := range user.Needs {
			used := unwanted[key]
			if directs(key) {
				continue
			}
			delete(unwanted, key)
			for _, object := range used {
				if object.Mark.Node == "" {
					d.notes = append(d.notes, fmt.Sprintf("%s is no longer in the plan, and stays while %s uses it", key, user.Key))
				}
				keep(object)
			}
		}
	}
	var staying []*providers.Object
	for i := range all {
		if unwanted[all[i].Key] == nil && !lettingGo[&all[i]] {
			staying = append(staying, &all[i])
		}
	}
	for _, object := range staying {
		keep(object)
	}
	for i := range all {
		if object := &all[i]; unwanted[object.Key] != nil && (!d.nodes.mustKeep(object) || !isLive(object)) {
			d.removeOne(object)
		}
	}
}

func (d *differ) removeOne(object *providers.Object) {
	dir := d.nodes.directiveFor(object.Key, object.Mark)
	switch {
	case dir.directed && isLive(object) && !dir.deletes():
		// Only lifecycle sends a VM away, whatever a provider leaves out.
		d.add(Action{Verb: Report, Key: object.Key, Reason: "the plan has no place for it on this site", Hold: immutableHold()}, object.Mark)
	case dir.directed:
		d.remove(object, cmp.Or(dir.verb, Delete), cmp.Or(dir.reason, "it never came up"))
	case d.nodes.keeps(object):
		d.remove(object, Delete, "the plan discards it")
	case d.nodes.cluster.Absent:
		d.remove(object, Delete, "teardown")
	case object.Mark.Node != "" && !dir.intended:
		d.remove(object, Delete, "goes with "+object.Mark.Node)
	default:
		d.remove(object, Delete, "no longer needed")
	}
}
