package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A differ is the third step. It makes an action for each thing that is not as it should be.
// It knows no kind: what a node's decision means for a key comes to it as a directive.
type differ struct {
	nodes *nodePlan
	// attempts, notes and faults gather over all sites.
	attempts []providers.Attempt
	notes    []string
	faults   []string

	// The rest is of the site at hand.
	site    string
	objects map[providers.Key][]*providers.Object
	actions []Action
}

// diff returns the actions that bring one site to what is desired there.
func (d *differ) diff(want desired) []Action {
	d.site, d.objects, d.actions = want.site.Name, map[providers.Key][]*providers.Object{}, nil
	for i := range want.site.Objects {
		// What becomes of the keys, lifecycle has said.
		if object := &want.site.Objects[i]; !isKeys(*object) {
			d.objects[object.Key] = append(d.objects[object.Key], object)
		}
	}
	unwanted := maps.Clone(d.objects)
	for i := range want.Resources {
		resource := &want.Resources[i]
		d.provide(resource, d.objects[resource.Key])
		delete(unwanted, resource.Key)
	}
	d.removeUnwanted(want.site.Objects, unwanted)
	return d.actions
}

// provide makes the actions that give a resource one working object.
func (d *differ) provide(resource *providers.Resource, objects []*providers.Object) {
	dir := d.nodes.directiveFor(resource.Key, resource.Mark)
	settled := resource.CreateOnly && dir.built
	if settled && len(objects) < 2 {
		return
	}
	live := slices.DeleteFunc(slices.Clone(objects), func(o *providers.Object) bool { return !isLive(o) })
	again := true
	for _, object := range objects {
		switch {
		case object.Phase == providers.Failed && len(live) == 0 && dir.stays():
			again = d.retry(object) && again
		case !isLive(object):
			d.remove(object, Delete, "it never came up: "+object.Detail)
		}
	}

	switch {
	case len(live) > 1 || dir.duplicated:
		d.reportDuplicates(live)
	case settled:
	case len(live) == 1:
		d.maintain(resource, live[0], dir)
	case !dir.stays():
		// Nothing is made for a node on its way out.
	case again:
		d.create(resource, dir)
	}
}

func (d *differ) add(action Action, mark providers.Mark) *Action {
	action.Site, action.Node = d.site, mark.Node
	d.actions = append(d.actions, action)
	return &d.actions[len(d.actions)-1]
}

func (d *differ) create(resource *providers.Resource, dir directive) {
	if why := backoffReason(d.attempts, resource.Key, d.nodes.view.Now); why != "" {
		d.add(Action{Verb: Wait, Key: resource.Key, Reason: why}, resource.Mark)
	}
	a := d.add(Action{Verb: Create, Key: resource.Key, Reason: cmp.Or(resource.Summary, "missing"), Resource: resource}, resource.Mark)
	if !dir.built {
		a.Hold = dir.hold
	}
	if dir.directed {
		a.Hold = stricter(a.Hold, dir.createHold)
		a.Reason, a.approvalID = cmp.Or(dir.reason, "missing"), dir.approvalID
		if resource.Summary != "" {
			a.Reason += " (" + resource.Summary + ")"
		}
	}
	if resource.Blocked != "" {
		a.Hold = stricter(hold(HoldBlocked, "%s", resource.Blocked), a.Hold)
	}
	if resource.Fault != "" {
		d.faults = append(d.faults, resource.Fault)
	}
}

// retry deletes an object that never came up, and reports whether another may follow.
func (d *differ) retry(object *providers.Object) bool {
	state := d.nodes.state
	state.Attempts = d.attempts
	a := d.remove(object, Replace, "it failed to come up: "+object.Detail)
	d.attempts, a.Hold = attempt(state, d.nodes.cluster.Hash, object, object.Detail, d.nodes.view.Now)
	return a.Hold == nil
}

func duplicateHold() *Hold {
	return hold(HoldDuplicate, "planctl does not choose between them: delete all but one by hand")
}

func duplicatesOf(objects []*providers.Object) string {
	var ids []string
	for _, object := range objects {
		if isLive(object) {
			ids = append(ids, object.ID)
		}
	}
	slices.Sort(ids)
	return "several carry its mark: " + strings.Join(ids, ", ")
}

func (d *differ) reportDuplicates(duplicates []*providers.Object) {
	if len(duplicates) > 0 {
		d.add(Action{Verb: Report, Key: duplicates[0].Key, Reason: duplicatesOf(duplicates), Hold: duplicateHold()}, duplicates[0].Mark)
	}
}

// maintain makes the actions for an object that should stay, or whose node's decision is held.
func (d *differ) maintain(resource *providers.Resource, object *providers.Object, dir directive) {
	update := Action{Verb: Update, Key: object.Key, Resource: resource, Object: object, Changes: dir.changes}
	if object.Unfinished != "" {
		update.Reason = object.Unfinished
		d.add(update, object.Mark)
		if dir.directed && dir.deletes() && dir.hold != nil {
			// The guard judges the steps that lead up to a delete by that delete.
			d.carryOut(dir, update)
		}
		return
	}
	if dir.directed && !dir.stays() {
		d.carryOut(dir, update)
		if dir.hold == nil || dir.retired {
			return
		}
	}
	if (object.Phase != providers.Ready || dir.unready) && !object.OwnStop {
		d.watch(object, dir)
	}
	if object.Phase != providers.Ready {
		return
	}

	if resource.Unusable != "" {
		// While its node is held, it may be all that is left of that node's data.
		a := d.remove(object, Replace, resource.Unusable)
		a.Hold = stricter(a.Hold, dir.hold)
		d.create(resource, dir)
		return
	}
	update.Changes = providers.FieldChanges(resource.Fields, object)
	update.Reason = describe(update.Changes)
	has := func(effect providers.Effect) bool {
		return slices.ContainsFunc(update.Changes, func(c providers.Change) bool { return c.Effect == effect })
	}
	switch {
	case len(update.Changes) == 0 && !dir.rewrite:
	case has(providers.Immutable) || has(providers.Recreate) && (dir.directed || object.HoldsData):
		update.Verb, update.Hold = Report, immutableHold()
		d.add(update, object.Mark)
	case resource.Fault != "" || resource.Blocked != "":
		update.Hold = hold(HoldBlocked, "%s", cmp.Or(resource.Fault, resource.Blocked))
		d.add(update, object.Mark)
		if resource.Fault != "" {
			d.faults = append(d.faults, resource.Fault)
		}
	case has(providers.Recreate):
		d.remove(object, Replace, update.Reason).Changes = update.Changes
		d.create(resource, dir)
	default:
		d.add(update, object.Mark)
	}
}

func immutableHold() *Hold {
	return hold(HoldImmutable, "this cannot change under a live cluster: undo the change, or tear the cluster down and build it again")
}

// carryOut makes the action that a directive calls for. update is the one for an object that stays.
func (d *differ) carryOut(dir directive, update Action) {
	var a *Action
	if dir.deletes() {
		a = d.remove(dir.object, dir.verb, dir.reason)
	} else {
		update.Reason, update.Hold, update.approvalID = "resize in place: "+dir.reason, dir.hold, dir.approvalID
		a = d.add(update, dir.object.Mark)
	}
	a.Outage = dir.outage
}

// watch waits for an object that will become ready by itself, and reports any other.
func (d *differ) watch(object *providers.Object, dir directive) {
	a := d.add(Action{Verb: Report, Key: object.Key, Reason: string(object.Phase), Object: object}, object.Mark)
	limit, detail := buildLimit, object.Detail
	if dir.directed {
		limit, detail = dir.buildLimit, dir.detail
	}
	if object.Phase == providers.Ready {
		limit, a.Reason = dir.readyLimit, "not ready"
	}
	if detail != "" {
		a.Reason += ": " + detail
	}
	switch late := d.nodes.view.older(object, limit); {
	case object.Phase == providers.Building && late:
		a.Hold = hold(HoldStuck, "it has been building for more than %s: ask the cloud's operator, or delete it by hand", limit)
	case object.Phase == providers.Ready && dir.stall != nil:
		a.Hold = dir.stall
		if a.Hold.Code.passes() {
			a.Verb = Wait
		}
	case object.Phase == providers.Ready && dir.rebooting:
		a.Verb, a.Reason = Wait, a.Reason+"; the cluster reboots its nodes"
	case object.Phase == providers.Ready && late:
		a.Hold = hold(HoldUnhealthy, "it is on but not ready: look at its console, or retire it")
	case object.Phase == providers.Building || object.Phase == providers.Ready:
		a.Verb = Wait
	case object.Phase == providers.Stopped:
		a.Hold = hold(HoldUnhealthy, "planctl did not stop it and leaves it alone: start it, or retire it")
	default:
		a.Hold = hold(HoldUnhealthy, "planctl leaves it alone: fix it, or delete it by hand")
	}
}
