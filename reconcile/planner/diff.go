package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A differ is the outcome of the third stage: an action for each thing that is not
// as it should be. It knows no kind but the VM, whose fate lifecycle has decided.
type differ struct {
	nodes    *nodePlan
	site     string
	actions  []Action
	attempts []providers.Attempt
	notes    []string
	faults   []string
	retained []RetainedDisk
	// objects holds those of the site at hand by key, and disks those with data by node.
	objects map[providers.Key][]*providers.Object
	disks   map[string][]*providers.Object
}

func diff(c *nodePlan, sites []desired) *differ {
	d := &differ{nodes: c, actions: slices.Clone(c.actions), attempts: c.state.Attempts}
	for _, site := range sites {
		d.site = site.site.Name
		d.objects, d.disks = map[providers.Key][]*providers.Object{}, map[string][]*providers.Object{}
		for i := range site.site.Objects {
			object := &site.site.Objects[i]
			d.objects[object.Key] = append(d.objects[object.Key], object)
			if object.Disk != nil && object.HoldsData && isLive(object) {
				d.disks[object.Mark.Node] = append(d.disks[object.Mark.Node], object)
			}
		}
		first := len(d.actions)
		unwanted := maps.Clone(d.objects)
		for i := range site.Resources {
			resource := &site.Resources[i]
			d.provide(resource, d.objects[resource.Key])
			delete(unwanted, resource.Key)
		}
		d.priceGrowth(d.actions[first:], site.Resources)
		d.removeUnwanted(site.site.Objects, maps.Clone(unwanted), d.actions[first:])
		d.tendDisks(unwanted, d.actions[first:])
	}
	c.handover.amend(d.actions)
	// A count of failures lasts for as long as there is work on its resource.
	d.attempts = slices.DeleteFunc(slices.Clone(d.attempts), func(a providers.Attempt) bool {
		return !slices.ContainsFunc(d.actions, func(action Action) bool { return action.Kind == a.Kind && action.Name == a.Name })
	})
	return d
}

// provide makes the actions that give a resource one working object.
func (d *differ) provide(resource *providers.Resource, objects []*providers.Object) {
	n := d.nodes.byName[resource.Mark.Node]
	born := resource.CreateOnly && n != nil && n.vm != nil
	if born && len(objects) < 2 {
		return
	}
	live := slices.DeleteFunc(slices.Clone(objects), func(o *providers.Object) bool { return !isLive(o) })
	again := true
	for _, object := range objects {
		switch {
		case object.Phase == providers.Failed && len(live) == 0 && (n == nil || n.verb == ""):
			again = d.retry(object) && again
		case !isLive(object):
			d.remove(object, Delete, "it never came up: "+object.Detail)
		}
	}

	switch {
	case len(live) > 1 || resource.Kind == providers.KindNode && n.twinned:
		d.reportTwins(live)
	case born:
	case len(live) == 1:
		d.maintain(resource, live[0], n)
	case n != nil && n.verb != "":
		// Nothing is made for a node on its way out.
	case again:
		d.create(resource, n)
	}
}

func (d *differ) add(action Action, mark providers.Mark) *Action {
	action.Site, action.Node = d.site, mark.Node
	d.actions = append(d.actions, action)
	return &d.actions[len(d.actions)-1]
}

func (d *differ) create(resource *providers.Resource, n *node) {
	if why := pause(d.attempts, resource.Key, d.nodes.view.Now); why != "" {
		d.add(Action{Verb: Wait, Key: resource.Key, Reason: why}, resource.Mark)
	}
	a := d.add(Action{Verb: Create, Key: resource.Key, Reason: cmp.Or(resource.Summary, "missing"), Resource: resource}, resource.Mark)
	if n != nil && n.vm == nil {
		a.Hold = n.hold
	}
	if resource.Kind == providers.KindNode {
		a.Reason, a.approvalID = cmp.Or(n.reason, "missing"), n.approvalID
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

func duplicate() *Hold {
	return hold(HoldDuplicate, "planctl does not choose between them: delete all but one by hand")
}

func twinsOf(objects []*providers.Object) string {
	var ids []string
	for _, object := range objects {
		if isLive(object) {
			ids = append(ids, object.ID)
		}
	}
	slices.Sort(ids)
	return "several carry its mark: " + strings.Join(ids, ", ")
}

func (d *differ) reportTwins(twins []*providers.Object) {
	if len(twins) > 0 {
		d.add(Action{Verb: Report, Key: twins[0].Key, Reason: twinsOf(twins), Hold: duplicate()}, twins[0].Mark)
	}
}

// maintain makes the actions for an object that should stay, or whose node's fate is held.
func (d *differ) maintain(resource *providers.Resource, object *providers.Object, n *node) {
	update := Action{Verb: Update, Key: object.Key, Resource: resource, Object: object}
	isVM := object.Kind == providers.KindNode
	if isVM {
		update.Changes = n.changes
	}
	if object.Unfinished != "" {
		update.Reason = object.Unfinished
		d.add(update, object.Mark)
		return
	}
	if isVM && n.verb != "" {
		// What ails a retired node is no longer of interest.
		if d.carryOut(n, update); n.hold == nil || n.retired() {
			return
		}
	}
	if object.Phase != providers.Ready || isVM && !n.ready() {
		d.watch(object, n)
	}
	if object.Phase != providers.Ready {
		return
	}

	if resource.Unusable != "" {
		// While its node is held, it may be all that is left of that node's data.
		if a := d.remove(object, Replace, resource.Unusable); n != nil {
			a.Hold = stricter(a.Hold, n.hold)
		}
		d.create(resource, n)
		return
	}
	update.Changes = fieldChanges(resource, object)
	update.Reason = describe(update.Changes)
	has := func(effect providers.Effect) bool {
		return slices.ContainsFunc(update.Changes, func(c providers.Change) bool { return c.Effect == effect })
	}
	switch {
	case len(update.Changes) == 0 && !d.nodes.handover.tells(object.Key):
	case has(providers.Immutable) || has(providers.Recreate) && (isVM || object.HoldsData):
		update.Verb, update.Hold = Report, immutable()
		d.add(update, object.Mark)
	case resource.Fault != "" || resource.Blocked != "":
		update.Hold = hold(HoldBlocked, "%s", cmp.Or(resource.Fault, resource.Blocked))
		d.add(update, object.Mark)
		if resource.Fault != "" {
			d.faults = append(d.faults, resource.Fault)
		}
	case has(providers.Recreate):
		d.remove(object, Replace, update.Reason).Changes = update.Changes
		d.create(resource, n)
	default:
		d.add(update, object.Mark)
	}
}

func immutable() *Hold {
	return hold(HoldImmutable, "this cannot change under a live cluster: undo the change, or tear the cluster down and build it again")
}

func fieldChanges(resource *providers.Resource, object *providers.Object) []providers.Change {
	var changes []providers.Change
	for _, field := range resource.Fields {
		if have, found := object.Field(field.Name); found && have != field.Value {
			changes = append(changes, field.ChangeFrom(have))
		}
	}
	return changes
}

// carryOut makes the action of a node's fate. resize is the action for one that stays.
func (d *differ) carryOut(n *node, resize Action) {
	var a *Action
	if n.verb == Update {
		resize.Reason, resize.Hold, resize.approvalID = "resize in place: "+n.reason, n.hold, n.approvalID
		a = d.add(resize, n.vm.Mark)
	} else {
		a = d.remove(n.vm, n.verb, n.reason)
	}
	a.Outage = n.outage
}

// watch waits for an object that will become ready by itself, and reports any other.
func (d *differ) watch(object *providers.Object, n *node) {
	a := d.add(Action{Verb: Report, Key: object.Key, Reason: string(object.Phase), Object: object}, object.Mark)
	limit, detail := buildLimit, object.Detail
	if object.Kind == providers.KindNode {
		limit, detail = n.set.Ready.Timeout, n.detail
	}
	if object.Phase == providers.Ready {
		a.Reason = "not ready"
	}
	if detail != "" {
		a.Reason += ": " + detail
	}
	switch late := d.nodes.view.older(object, limit); {
	case object.Phase == providers.Building && late:
		a.Hold = hold(HoldStuck, "it has been building for more than %s: ask the cloud's operator, or delete it by hand", limit)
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

// remove makes the action that deletes an object, or that waits for it to go.
func (d *differ) remove(object *providers.Object, verb Verb, reason string) *Action {
	a := d.add(Action{Verb: verb, Key: object.Key, Reason: reason, Object: object, removes: true}, object.Mark)
	n := d.nodes.byName[object.Mark.Node]
	switch {
	case object.ID == "":
		a.Verb, a.Reason = Wait, object.Detail
	case object.Phase == providers.Deleting && d.nodes.view.older(object, deleteLimit):
		a.Verb, a.Reason = Report, "being deleted"
		a.Hold = hold(HoldStuck, "it has not gone in %s: ask the cloud's operator to remove %s", deleteLimit, object.ID)
	case object.Phase == providers.Deleting:
		a.Verb, a.Reason = Wait, "being deleted"
	case n != nil && n.verb != "" && n.verb != Update && (!n.intended() || object == n.vm):
		a.Hold = n.hold
		if object.Kind == providers.KindNode {
			a.approvalID, a.budgeted = n.approvalID, n.budgeted
			if n.verb == Replace {
				a.Changes = n.changes
			}
		}
	}
	if !a.Writes() {
		return a
	}
	a.Loses, a.discards = d.losses(object), d.nodes.keeps(object)
	live := func(o *providers.Object) bool { return o != object && isLive(o) }
	switch {
	case d.nodes.spares(object):
		a.Hold = hold(HoldBlocked, "it is a kept disk: to have it deleted, name %s in discard", diskName(object))
	case isLive(object) && slices.ContainsFunc(d.objects[object.Key], live):
		a.Reason, a.Hold = a.Reason+"; "+twinsOf(d.objects[object.Key]), duplicate()
	}
	return a
}

// removeUnwanted deletes the objects that no resource calls for, but for those that
// something which stays still uses.
func (d *differ) removeUnwanted(all []providers.Object, unwanted map[providers.Key][]*providers.Object, planned []Action) {
	if len(unwanted) == 0 {
		return
	}
	// One that is about to change or go may let go of what it uses: order puts it first.
	lettingGo := map[*providers.Object]bool{}
	for _, a := range planned {
		if a.Hold == nil && (a.removes || a.Verb == Update && a.Kind != providers.KindNode) {
			lettingGo[a.Object] = true
		}
	}
	var keep func(user *providers.Object)
	keep = func(user *providers.Object) {
		for _, key := range user.Needs {
			used := unwanted[key]
			if key.Kind == providers.KindNode {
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
		if object := &all[i]; unwanted[object.Key] != nil && (!d.nodes.spares(object) || !isLive(object)) {
			d.removeOne(object)
		}
	}
}

func (d *differ) removeOne(object *providers.Object) {
	n := d.nodes.byName[object.Mark.Node]
	switch {
	case object.Kind == providers.KindNode && isLive(object) && (n.verb == "" || n.verb == Update):
		// Only lifecycle sends a VM away, whatever a provider leaves out.
		d.add(Action{Verb: Report, Key: object.Key, Reason: "the plan has no place for it on this site", Hold: immutable()}, object.Mark)
	case object.Kind == providers.KindNode:
		d.remove(object, cmp.Or(n.verb, Delete), cmp.Or(n.reason, "it never came up"))
	case d.nodes.keeps(object):
		d.remove(object, Delete, "the plan discards it")
	case d.nodes.cluster.Absent:
		d.remove(object, Delete, "teardown")
	case object.Mark.Node != "" && (n == nil || !n.intended()):
		d.remove(object, Delete, "goes with "+object.Mark.Node)
	default:
		d.remove(object, Delete, "no longer needed")
	}
}
