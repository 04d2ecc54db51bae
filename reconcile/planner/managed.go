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
// which is held if any part of it would be.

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
	// growth has those of the changes that only add nodes.
	growth []providers.Change
	// disruptions has those that replace any.
	disruptions []disruption
	// replaced names the groups whose nodes it replaces, and keeps is true if a changed set has others.
	replaced []string
	keeps    bool
	reasons  []string
	hold     *Hold
	approval setApproval
}

// concerns reports whether a resource has to be written for the sake of the sets.
func (u *setUpdate) concerns(key providers.Key) bool {
	return u != nil && u.key == key && len(u.sets) > 0
}

// planManaged is lifecycle for a site that manages whole sets.
func (p *nodePlan) planManaged(manager providers.SetManager) {
	key, sets := manager.Sets(p.cluster)
	u := &setUpdate{key: key}
	p.setUpdate = u
	for _, set := range sets {
		u.add(set, p.desired(p.cluster.Set(set.Name)))
	}
	objects := p.view.Home().Objects
	i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.Key == key })
	if i >= 0 {
		u.approval = u.findApproval(p.cluster, p.state, &objects[i])
	}
	if p.cluster.Absent {
		return
	}

	p.state.Voters = nil
	// The record comes first and goes last, so what outlives it is left of a cluster that someone removed.
	p.state.Formed = p.state.Formed || p.view.Home().Record == nil && len(objects) > 0
	u.hold = stricter(p.holdRebuild(sets), p.setUpdateHold())
	busy := false
	for _, set := range sets {
		busy = i >= 0 && p.watchSet(set, &objects[i]) || busy
		if set.Role == schema.RoleCtlplane && set.Replicas > 0 && count(p.nodesOf(set.Name), (*node).ready) > set.Replicas/2 {
			p.state.Formed = true
		}
	}
	p.keepTurn(p.rolls || busy)
}

func (u *setUpdate) add(set providers.ManagedSet, want int) {
	have := set.Replicas
	if !set.Differs(want) {
		return
	}
	change := SetChange{Set: set.Name, Creates: max(want-have, 0) + set.Moves, Deletes: max(have-want, 0) + set.Moves}
	if want != have {
		scale := providers.Change{Field: set.Name, From: strconv.Itoa(have), To: strconv.Itoa(want), Effect: providers.InPlace}
		u.changes, u.reasons = append(u.changes, scale), append(u.reasons, scale.String())
		if want > have {
			u.growth = append(u.growth, scale)
		}
	}
	if set.Moves > 0 {
		move := providers.Change{Field: set.Name + " in the wrong zone", From: strconv.Itoa(set.Moves), To: "0", Effect: providers.InPlace}
		u.changes, u.reasons = append(u.changes, move), append(u.reasons, fmt.Sprintf("moves %s to another zone", describeNodes(set, set.Moves)))
	}
	if len(set.Changes) > 0 {
		change.Replaces = max(min(have, want)-set.Moves-set.Keeps, 0)
		u.replaced, u.keeps = append(u.replaced, set.Replaced...), u.keeps || set.Keeps > 0
		if change.Replaces > 0 {
			u.disruptions = append(u.disruptions, disruptionsOf(set.Name, set.Changes...)...)
		}
		effect := "replaces " + describeNodes(set, change.Replaces)
		if change.Replaces == 0 && set.Keeps > 0 {
			effect = "keeps " + describeNodes(set, set.Keeps)
		}
		u.changes, u.reasons = append(u.changes, set.Changes...), append(u.reasons, effect+": "+describe(set.Changes))
	}
	u.sets = append(u.sets, change)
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
	u, id := p.setUpdate, p.setUpdate.approval.wanted
	p.noteDue(u.disruptions)
	if u.approval.outgrown != (approvalID{}) {
		return hold(HoldApproval, "it would replace more nodes than when it was approved: approve again").until(id)
	}
	replaces, deletes := false, false
	for _, change := range u.sets {
		replaces, deletes = replaces || change.Replaces > 0, deletes || change.Deletes > 0
		if change.Replaces == 0 {
			continue
		}
		if why := cmp.Or(p.unprovenHold(id), p.approvalHold(p.cluster.Set(change.Set), true, id)); why != nil {
			return why
		}
	}
	switch {
	case replaces:
		return p.askToRoll(wholeCluster, u.disruptions)
	case deletes:
		return windowHold(p.cluster, p.view)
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

// amend makes the write of the setUpdate's resource tell what it does to the nodes.
func (u *setUpdate) amend(actions []Action) {
	for i := range actions {
		a := &actions[i]
		if !u.concerns(a.Key) || !a.Writes() {
			continue
		}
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
}
