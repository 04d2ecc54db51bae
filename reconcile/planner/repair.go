package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
)

const (
	// maxAttempts is how often one resource is made under one plan before a person is asked.
	maxAttempts = 3
	// firstBackoff is the wait after the first failure. It doubles with each.
	firstBackoff = 2 * time.Second
)

// repair is the rule that replaces a worker that has stayed unhealthy for too long. One that a
// rollout is about to replace is left to that.
func (p *nodePlan) repair(n *node) (decision, bool) {
	set, rebootsFirst := n.set, n.awaitsStop() && n.state != NodeFailed
	if set.Repair == nil || set.Voter || !n.unhealthy() || p.mayUpdate(n) || rebootsFirst || !p.unhealthyTooLong(n) {
		return decision{}, false
	}
	d := decision{verb: Replace, reason: fmt.Sprintf("repair: unready for over %s: %s", set.Repair.After, n.detail)}
	if d.hold = p.openShiftHold(n); d.hold != nil {
		return d, true
	}
	limit := cmp.Or(set.Repair.MaxUnready, max(1, p.desired(set)/3))
	if p.unhealthy[set] > limit {
		d.hold = hold(HoldUnhealthy, "%d nodes of %s are unready, and repair stops at more than %d: "+
			"look for a common cause", p.unhealthy[set], set.Name, limit)
		return d, true
	}
	d.hold = cmp.Or(p.keepVMHold(n), p.successorHold(n), p.joinHold(set))
	if d.hold == nil {
		p.state.Attempts, d.hold = attempt(p.state, p.cluster.Hash, n.vm, n.detail, p.view.Now)
	}
	return d, true
}

// unhealthy reports whether a node has worked, or should by now, and does not.
func (n *node) unhealthy() bool {
	return n.state == NodeUnready || n.state == NodeFailed && n.vm.Phase == providers.Broken
}

func (p *nodePlan) unhealthyTooLong(n *node) bool {
	after := n.set.Repair.After
	if n.state == NodeFailed {
		return p.view.older(n.vm, after)
	}
	return n.join.Waits == "" && p.view.older(n.vm, n.readyTimeout()) && p.view.Now.Sub(p.view.Guest.Health[n.vm.ID].Since) > after
}

// attempt counts an object's failure, once, and returns a hold when it was the last try.
func attempt(state providers.State, plan string, object *providers.Object, cause string, now time.Time) ([]providers.Attempt, *Hold) {
	attempts := slices.Clone(state.Attempts)
	i := findAttempt(attempts, object.Key)
	if i < 0 {
		i, attempts = len(attempts), append(attempts, providers.Attempt{Kind: object.Kind, Name: object.Name, Plan: plan})
	}
	a := &attempts[i]
	if a.ID != object.ID {
		a.Count++
		a.ID, a.At, a.Cause = object.ID, now.UTC().Truncate(time.Second), fmt.Sprintf("%.120s", cause)
	}
	id := approvalOf("retry", object, nil)
	if approved(state, id) {
		a.Count = 0
	}
	if a.Count < maxAttempts {
		return attempts, nil
	}
	return attempts, hold(HoldFailed, "it has failed %d times: fix the cause, then approve or change the plan", a.Count).until(id)
}

// openAttempts keeps a count of failures for as long as there is work on its resource. That of a VM's power is the VM's.
func openAttempts(attempts []providers.Attempt, actions []Action) []providers.Attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a providers.Attempt) bool {
		return !slices.ContainsFunc(actions, func(action Action) bool {
			return action.Name == a.Name && (action.Kind == a.Kind || a.Kind == KindPower && action.Kind == providers.KindNode)
		})
	})
}

func findAttempt(attempts []providers.Attempt, key providers.Key) int {
	return slices.IndexFunc(attempts, func(a providers.Attempt) bool { return a.Kind == key.Kind && a.Name == key.Name })
}

// backoffReason returns why a resource that failed is not made again just yet, or nothing.
func backoffReason(attempts []providers.Attempt, key providers.Key, now time.Time) string {
	i := findAttempt(attempts, key)
	if i < 0 || attempts[i].Count == 0 {
		return ""
	}
	a := attempts[i]
	if now.Sub(a.At) >= firstBackoff<<min(a.Count-1, maxAttempts) {
		return ""
	}
	return fmt.Sprintf("pausing after failure %d of %d: %s", a.Count, maxAttempts, a.Cause)
}
