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
// gives no node a fate. It words one write, the handover, which tells the site of all sets, and
// which is held if any part of it would be.

// KindSet is a set that its site is still working on.
const KindSet providers.Kind = "set"

// A SetChange counts what one action has a site do to the nodes of a set.
type SetChange struct {
	Set                        string
	Creates, Replaces, Deletes int
}

type handover struct {
	key        providers.Key
	sets       []SetChange
	changes    []providers.Change
	reasons    []string
	hold       *Hold
	approvalID approvalID
}

// tells reports whether a resource has to be written for the sake of the sets.
func (h *handover) tells(key providers.Key) bool { return h != nil && h.key == key && len(h.sets) > 0 }

// planManaged is lifecycle for a site that manages whole sets.
func (c *nodePlan) planManaged(manager providers.SetManager) {
	key, sets := manager.Sets(c.cluster)
	h := &handover{key: key}
	c.handover = h
	for _, set := range sets {
		h.add(set, c.planned(set.Name))
	}
	objects := c.view.Home().Objects
	i := slices.IndexFunc(objects, func(o providers.Object) bool { return o.Key == key })
	if i >= 0 {
		h.approvalID = approvalOfPlan(c.cluster, func(plan string) approvalID { return approvalOf("hand over "+plan, &objects[i], h.changes) })
	}
	if c.cluster.Absent {
		return
	}

	c.state.Voters = nil
	// The record comes first and goes last, so what outlives it is left of a cluster that someone removed.
	c.state.Formed = c.state.Formed || c.view.Home().Record == nil && len(objects) > 0
	h.hold = stricter(c.holdRebuild(sets), c.clearHandover())
	busy := false
	for _, set := range sets {
		busy = i >= 0 && c.watchSet(set, &objects[i]) || busy
		if set.Role == schema.RoleCtlplane && set.Replicas > 0 && count(c.members(set.Name), (*node).ready) > set.Replicas/2 {
			c.state.Formed = true
		}
	}
	c.state.Rolling = c.state.Rolling && (c.rolls || busy)
}

// planned returns how many nodes the plan gives a set.
func (c *nodePlan) planned(name string) int {
	if set := c.cluster.Set(name); set != nil && !c.cluster.Absent {
		return set.Replicas
	}
	return 0
}

func (h *handover) add(set providers.ManagedSet, want int) {
	have := set.Replicas
	if want == have && set.Moves == 0 && len(set.Changes) == 0 {
		return
	}
	change := SetChange{Set: set.Name, Creates: max(want-have, 0) + set.Moves, Deletes: max(have-want, 0) + set.Moves}
	if want != have {
		scale := providers.Change{Field: set.Name, From: strconv.Itoa(have), To: strconv.Itoa(want), Effect: providers.InPlace}
		h.changes, h.reasons = append(h.changes, scale), append(h.reasons, scale.String())
	}
	if set.Moves > 0 {
		move := providers.Change{Field: set.Name + " in the wrong zone", From: strconv.Itoa(set.Moves), To: "0", Effect: providers.InPlace}
		h.changes, h.reasons = append(h.changes, move), append(h.reasons, fmt.Sprintf("moves %s to another zone", nodesOf(set, set.Moves)))
	}
	if len(set.Changes) > 0 {
		change.Replaces = min(have, want) - set.Moves
		h.changes = append(h.changes, set.Changes...)
		h.reasons = append(h.reasons, fmt.Sprintf("replaces %s: %s", nodesOf(set, change.Replaces), describe(set.Changes)))
	}
	h.sets = append(h.sets, change)
}

// nodesOf words some nodes of a set: "3 ctlplanes", "1 node of gpu".
func nodesOf(set providers.ManagedSet, n int) string {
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
func (c *nodePlan) holdRebuild(sets []providers.ManagedSet) *Hold {
	if !c.state.Formed || slices.ContainsFunc(sets, func(s providers.ManagedSet) bool { return s.Role == schema.RoleCtlplane && s.Replicas > 0 }) {
		return nil
	}
	step := approvalOfPlan(c.cluster, func(plan string) approvalID { return approvalNamed("rebuild", plan) })
	if approved(c.state, step) {
		c.state.Formed = false
		return nil
	}
	return hold(HoldApproval, "the cluster ran once and has been removed: approve to build a new, empty one").until(step)
}

// clearHandover returns the first thing that the handover still waits for.
func (c *nodePlan) clearHandover() *Hold {
	h := c.handover
	replaces, deletes := false, false
	for _, change := range h.sets {
		replaces, deletes = replaces || change.Replaces > 0, deletes || change.Deletes > 0
		if why := c.doubtAge(h.approvalID); change.Replaces > 0 && why != nil {
			return why
		}
		if change.Replaces > 0 && c.cluster.Set(change.Set).Update != schema.UpdateRolling && !approved(c.state, h.approvalID) {
			return hold(HoldApproval, `needs approval, or update: "rolling" in set %s`, change.Set).until(h.approvalID)
		}
	}
	c.rolls = replaces
	if why := closedWindow(c.cluster, c.view); why != nil && (replaces || deletes) {
		return why
	}
	if replaces && !c.state.Rolling {
		c.wantsTurn = true
		return hold(HoldRollout, "waits for its turn to roll")
	}
	return nil
}

// watchSet waits for a set that is not as its site was told, for as long as it makes
// progress, and reports whether it does.
func (c *nodePlan) watchSet(set providers.ManagedSet, orders *providers.Object) bool {
	members := c.members(set.Name)
	ready := count(members, (*node).ready)
	if set.Busy == "" && ready == set.Replicas && len(members) == ready {
		return false
	}
	limit := buildLimit
	if plan := c.cluster.Set(set.Name); plan != nil {
		limit = plan.Ready.Timeout
	}
	state := []string{fmt.Sprintf("%d ready of %d", ready, set.Replicas)}
	late := c.view.older(orders, limit)
	for _, n := range members {
		late = late && c.view.older(n.vm, limit)
	}
	if behind := filter(members, func(n *node) bool { return !n.ready() }); len(behind) > 0 {
		state = append(state, fmt.Sprintf("%s is %s", behind[0].name, cmp.Or(behind[0].detail, string(behind[0].state))))
	}
	if set.Busy != "" {
		state = append(state, set.Busy)
	}
	action := Action{Verb: Wait, Key: providers.Key{Kind: KindSet, Name: set.Name}, Site: c.cluster.Site, Reason: strings.Join(state, "; ")}
	if late {
		action.Verb, action.Hold = Report, hold(HoldStuck, "the site has made no progress in %s: look at its controllers", limit)
	}
	c.actions = append(c.actions, action)
	return true
}

// amend makes the write of the handover's resource tell what it does to the nodes.
func (h *handover) amend(actions []Action) {
	for i := range actions {
		a := &actions[i]
		if !h.tells(a.Key) || !a.Writes() {
			continue
		}
		reasons := slices.DeleteFunc(append(slices.Clone(h.reasons), a.Reason), func(s string) bool { return s == "" })
		a.Reason, a.Changes = strings.Join(reasons, "; "), slices.Concat(h.changes, a.Changes)
		a.Sets, a.approvalID, a.Hold = h.sets, h.approvalID, stricter(a.Hold, h.hold)
		for _, change := range h.sets {
			a.budgeted = a.budgeted || change.Deletes > 0
			if n := change.Deletes + change.Replaces; n > 0 {
				a.Loses = append(a.Loses, fmt.Sprintf("the root disks of %d of %s", n, change.Set))
			}
		}
	}
}
