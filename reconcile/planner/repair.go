package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	// maxAttempts is how often one resource is made under one plan before a person is asked.
	maxAttempts = 3
	// firstPause is the wait after the first failure. It doubles with each.
	firstPause = 2 * time.Second
)

// repair replaces the workers that have stayed unready for too long.
func (c *nodePlan) repair(set *schema.NodeSet, live []*node) {
	if set.Repair == nil {
		return
	}
	sick := filter(live, func(n *node) bool {
		return n.state == NodeUnready || n.state == NodeFailed && n.vm.Phase == providers.Broken
	})
	limit := set.Repair.MaxUnready
	if limit == 0 {
		limit = max(1, set.Replicas/3)
	}
	for _, n := range sick {
		if cleared(n) || !c.sickTooLong(n) {
			continue
		}
		n.decision = decision{verb: Replace, reason: fmt.Sprintf("repair: unready for over %s: %s", set.Repair.After, n.detail)}
		if len(sick) > limit {
			n.hold = hold(HoldUnhealthy, "%d nodes of %s are unready, and repair stops at more than %d: "+
				"look for a common cause", len(sick), set.Name, limit)
			continue
		}
		if n.hold = cmp.Or(c.mustStay(n), c.noSuccessor(n)); n.hold == nil {
			c.state.Attempts, n.hold = attempt(c.state, c.cluster.Hash, n.vm, n.detail, c.view.Now)
		}
	}
}

func (c *nodePlan) sickTooLong(n *node) bool {
	after := n.set.Repair.After
	if n.state == NodeFailed {
		return c.view.older(n.vm, after)
	}
	return c.view.older(n.vm, n.set.Ready.Timeout) && c.view.Now.Sub(c.view.Guest.Health[n.vm.ID].Since) > after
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
	step := approvalOf("retry", object, nil)
	if approved(state, step) {
		a.Count = 0
	}
	if a.Count < maxAttempts {
		return attempts, nil
	}
	return attempts, hold(HoldFailed, "it has failed %d times: fix the cause, then approve or change the plan", a.Count).until(step)
}

func findAttempt(attempts []providers.Attempt, key providers.Key) int {
	return slices.IndexFunc(attempts, func(a providers.Attempt) bool { return a.Kind == key.Kind && a.Name == key.Name })
}

// pause returns why a resource that failed is not made again just yet, or nothing.
func pause(attempts []providers.Attempt, key providers.Key, now time.Time) string {
	i := findAttempt(attempts, key)
	if i < 0 || attempts[i].Count == 0 {
		return ""
	}
	a := attempts[i]
	if now.Sub(a.At) >= firstPause<<min(a.Count-1, maxAttempts) {
		return ""
	}
	return fmt.Sprintf("pausing after failure %d of %d: %s", a.Count, maxAttempts, a.Cause)
}
