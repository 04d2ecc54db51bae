package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A site that manages whole sets picks the nodes and keeps the quorum itself. There lifecycle
// gives no node a decision. It plans one write, the setUpdate, which tells the site of all sets, and
// which is held if any part of it would be. Only growth then goes ahead of it.

// kindSet is a set that its site is still working on.
const kindSet providers.Kind = "set"

// A SetChange counts what one action has a site do to the nodes of a set.
type SetChange struct {
	Set                        string
	Creates, Replaces, Deletes int
}

// A setUpdate is that write.
type setUpdate struct {
	key     providers.Key
	sets    []SetChange
	changes []providers.Change
	// steady has those of the sets and the changes that no step of an autoscaler alters.
	steady struct {
		sets    []SetChange
		changes []providers.Change
	}
	// growth has those of the changes that only add nodes.
	growth []providers.Change
	// disruptions has those that replace or move any.
	disruptions []disruption
	// renewed names the sets of which it gives nodes another machine, and moved those of which it only moves some.
	renewed, moved []string
	// replaced names the groups whose nodes it replaces, and keeps is true if a changed set has others.
	replaced []string
	keeps    bool
	reasons  []string
	hold     *Hold
	approval setApproval
	// ahead has the writes that grow sets while it is held, and notes tell of the growth that waits with it.
	ahead []Action
	notes []string
}

func (p *nodePlan) newSetUpdate(key providers.Key, sets []providers.ManagedSet) *setUpdate {
	u := &setUpdate{key: key}
	for _, set := range sets {
		plan := p.cluster.Set(set.Name)
		if p.cluster.Absent {
			plan = nil
		}
		if set.Differs(plan) {
			u.add(set, plan, p.desired(plan))
		}
	}
	return u
}

// concerns reports whether a resource has to be written for the sake of the sets.
func (u *setUpdate) concerns(key providers.Key) bool {
	return u != nil && u.key == key && len(u.sets) > 0
}

// planManaged is lifecycle for a site that manages whole sets.
func (p *nodePlan) planManaged(manager providers.SetManager) {
	key, sets := manager.Sets(p.cluster)
	p.sizes = map[string]int{}
	for _, set := range sets {
		p.sizes[set.Name] = set.Size()
	}
	u := p.newSetUpdate(key, sets)
	p.setUpdate = u
	objects := p.view.Home().Objects
	i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.Key == key })
	if i >= 0 {
		grown := p.newSetUpdate(key, grownSets(sets, func(*providers.SetGrowth) bool { return true }))
		u.approval = u.findApproval(grown, p.cluster, p.state, &objects[i])
	}
	if p.cluster.Absent {
		return
	}

	p.planCounts()
	p.state.Voters = nil
	// The record comes first and goes last, so what outlives it is left of a cluster that someone removed.
	p.state.Formed = p.state.Formed || p.view.Home().Record == nil && len(objects) > 0
	rebuild := p.holdRebuild(sets)
	u.hold = stricter(rebuild, p.setUpdateHold())
	if u.hold != nil && rebuild == nil && i >= 0 {
		p.growAhead(sets, &objects[i])
	}
	busy := false
	for _, set := range sets {
		busy = i >= 0 && p.watchSet(set, &objects[i]) || busy
		if set.Role == schema.RoleCtlplane && set.Replicas > 0 && count(p.nodesOf(set.Name), (*node).ready) > set.Replicas/2 {
			p.state.Formed = true
		}
	}
	p.keepTurn(p.rolls || busy)
}

// add enters a set that differs from its plan, which is nil if the set is to go.
func (u *setUpdate) add(set providers.ManagedSet, plan *schema.NodeSet, want int) {
	have, first := set.Replicas, len(u.changes)
	autoscaled, bounds := set.Autoscale != nil || plan != nil && plan.Autoscale != nil, set.BoundsChanges(plan)
	for _, change := range bounds {
		u.changes, u.reasons = append(u.changes, change), append(u.reasons, change.String())
	}
	change := SetChange{Set: set.Name, Creates: max(want-have, 0) + set.Moves, Deletes: max(have-want, 0) + set.Moves}
	if want != have {
		scale := scaleOf(set.Name, have, want)
		u.changes, u.reasons = append(u.changes, scale), append(u.reasons, scale.String())
		if want > have {
			u.growth = append(u.growth, scale)
		}
	}
	if set.Moves > 0 {
		move := providers.Change{Field: set.Name + " in the wrong zone", From: strconv.Itoa(set.Moves), To: "0", Effect: providers.InPlace}
		u.changes, u.reasons = append(u.changes, move), append(u.reasons, fmt.Sprintf("moves %s to another zone", describeNodes(set, set.Moves)))
		if autoscaled {
			move.From = "some" // The stages tell a change by its values, and the autoscaler alters this one.
		}
		// Nodes that move get the plan's machine, so its changes are what has to pass the stages, if there are any.
		if len(set.Changes) == 0 {
			u.disruptions = append(u.disruptions, disruptionsOf(set.Name, move)...)
		}
	}
	if len(set.Changes) > 0 {
		change.Replaces = max(min(have, want)-set.Moves-set.Keeps, 0)
		u.replaced, u.keeps = append(u.replaced, set.Replaced...), u.keeps || set.Keeps > 0 || len(set.Kept) > 0
		if change.Replaces+set.Moves > 0 {
			u.disruptions = append(u.disruptions, disruptionsOf(set.Name, set.Changes...)...)
		}
		effect := "replaces " + describeNodes(set, change.Replaces)
		if change.Replaces == 0 && set.Keeps > 0 {
			effect = "keeps " + describeNodes(set, set.Keeps)
		} else if change.Replaces == 0 && set.Moves > 0 {
			effect = "with another machine"
		}
		u.changes, u.reasons = append(u.changes, set.Changes...), append(u.reasons, effect+": "+describe(set.Changes))
	}
	if change.Replaces > 0 || set.Moves > 0 && len(set.Changes) > 0 && set.Keeps == 0 {
		u.renewed = append(u.renewed, set.Name)
	} else if set.Moves > 0 {
		u.moved = append(u.moved, set.Name)
	}
	u.sets = append(u.sets, change)
	if !autoscaled {
		u.steady.sets, u.steady.changes = append(u.steady.sets, change), append(u.steady.changes, u.changes[first:]...)
		return
	}
	u.steady.changes = slices.Concat(u.steady.changes, bounds, set.Changes)
	if len(set.Changes) > 0 || plan == nil {
		u.steady.sets = append(u.steady.sets, SetChange{Set: set.Name})
	}
}

func scaleOf(set string, from, to int) providers.Change {
	return providers.Change{Field: set, From: strconv.Itoa(from), To: strconv.Itoa(to), Effect: providers.InPlace}
}

// describeNodes words some nodes of a set: "3 ctlplanes", "1 node of gpu".
func describeNodes(set providers.ManagedSet, n int) string {
	noun, of := set.Name, ""
	if set.Name != string(set.Role) {
		noun, of = "node", " of "+set.Name
	}
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s%s", n, noun, of)
}

// holdRebuild keeps an empty cluster from quietly taking the place of one that someone removed.
func (p *nodePlan) holdRebuild(sets []providers.ManagedSet) *Hold {
	if !p.state.Formed || slices.ContainsFunc(sets, func(s providers.ManagedSet) bool { return s.Role == schema.RoleCtlplane && s.Replicas > 0 }) {
		return nil
	}
	id := approvalOfPlan(p.cluster, func(plan string) approvalID { return approvalNamed("rebuild", plan) })
	if approved(p.state, id) {
		p.state.Formed = false
		return nil
	}
	return hold(HoldApproval, "the cluster ran once and has been removed: approve to build a new, empty one").until(id)
}

// setUpdateHold returns the first thing that the setUpdate still waits for.
func (p *nodePlan) setUpdateHold() *Hold {
	u := p.setUpdate
	p.noteDue(u.disruptions)
	switch why := p.setConsentHold(u); {
	case why != nil:
		return why
	case len(u.renewed)+len(u.moved) > 0:
		return p.askToRoll(wholeCluster, u.disruptions)
	case slices.ContainsFunc(u.sets, func(change SetChange) bool { return change.Deletes > 0 }):
		return windowHold(p.cluster, p.view)
	}
	return nil
}

// setConsentHold holds a setUpdate that lacks an approval.
func (p *nodePlan) setConsentHold(u *setUpdate) *Hold {
	id, sets := u.approval.wanted, u.renewed
	if u.approval.outgrown != (approvalID{}) {
		return hold(HoldApproval, "it would replace more nodes than when it was approved: approve again").until(id)
	}
	// A set's update is about its machine, so only a stage asks for the approval of a mere move.
	if p.view.Fleet.StageOf(p.cluster).Approval {
		sets = slices.Concat(sets, u.moved)
	}
	for _, set := range sets {
		if why := cmp.Or(p.unprovenHold(id), p.approvalHold(p.cluster.Set(set), true, id)); why != nil {
			return why
		}
	}
	return nil
}

// watchSet waits for a set that is not as its site was told, for as long as it makes
// progress, and reports whether it does.
func (p *nodePlan) watchSet(set providers.ManagedSet, orders *providers.Object) bool {
	nodes := p.nodesOf(set.Name)
	ready := count(nodes, (*node).ready)
	if set.Busy == "" && ready == set.Replicas && len(nodes) == ready {
		return false
	}
	limit := buildLimit
	if plan := p.cluster.Set(set.Name); plan != nil {
		limit = plan.Ready.Timeout
	}
	details := []string{fmt.Sprintf("%d ready of %d", ready, set.Replicas)}
	late := p.view.older(orders, limit)
	for _, n := range nodes {
		late = late && p.view.older(n.vm, limit)
	}
	if behind := filter(nodes, func(n *node) bool { return !n.ready() }); len(behind) > 0 {
		details = append(details, fmt.Sprintf("%s is %s", behind[0].name, cmp.Or(behind[0].detail, string(behind[0].state))))
	}
	if set.Busy != "" {
		details = append(details, set.Busy)
	}
	action := Action{Verb: Wait, Key: providers.Key{Kind: kindSet, Name: set.Name}, Site: p.cluster.Site, Reason: strings.Join(details, "; ")}
	if late {
		action.Verb, action.Hold = Report, hold(HoldStuck, "the site has made no progress in %s: look at its controllers", limit)
	}
	p.actions = append(p.actions, action)
	return true
}

// amendSetUpdate makes the write of the setUpdate's resource tell what it does to the nodes, and adds those that go ahead of it.
func (p *nodePlan) amendSetUpdate(actions []Action) []Action {
	u := p.setUpdate
	var ahead []Action
	for i := range actions {
		a := &actions[i]
		if !u.concerns(a.Key) || !a.Writes() {
			continue
		}
		ahead, p.notes = u.ahead, append(p.notes, u.notes...)
		reasons := slices.DeleteFunc(append(slices.Clone(u.reasons), a.Reason), func(s string) bool { return s == "" })
		a.Reason, a.Changes = strings.Join(reasons, "; "), slices.Concat(u.changes, a.Changes)
		// An outgrown approval stays in the record, as the site may only for now be unable to tell what it keeps.
		a.Sets, a.approvalID, a.Hold = u.sets, cmp.Or(u.approval.outgrown, u.approval.wanted), stricter(a.Hold, u.hold)
		for _, change := range u.sets {
			a.budgeted = a.budgeted || change.Deletes > 0
			if n := change.Deletes + change.Replaces; n > 0 {
				a.Loses = append(a.Loses, fmt.Sprintf("the root disks of %d of %s", n, change.Set))
			}
		}
	}
	return append(actions, ahead...)
}
