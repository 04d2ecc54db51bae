// Package guest looks into a cluster's VMs and acts there: readiness probes, and the
// membership of etcd.
package guest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// inspectLimit bounds one inspection, as the cluster's next step waits for it.
const inspectLimit = 10 * time.Second

// An Inspector is to what runs inside a cluster's VMs what a provider is to a site. It is
// called concurrently, but for one cluster an Inspect never overlaps another call.
type Inspector interface {
	// Concerns reports whether there is anything to inspect in a cluster.
	Concerns(cluster *schema.Cluster) bool
	// Inspect writes nothing, and gives up on what does not answer within seconds. The
	// view's Inside is that of the last inspection.
	Inspect(ctx context.Context, view planner.View) planner.GuestState
	// Act makes the one write of an action that is marked Inside. Repeating it is harmless.
	Act(ctx context.Context, view planner.View, action planner.Action) error
}

// An Check is one thing within the VMs that planctl can know of.
type Check interface {
	// Concerns reports whether a cluster's plan calls for the aspect.
	Concerns(cluster *schema.Cluster) bool
	// Inspect runs beside the other aspects', and returns what adds its findings.
	Inspect(ctx context.Context, view planner.View) (add func(*planner.GuestState))
}

// An Actor is an aspect that has actions.
type Actor interface {
	Check
	// Makes reports whether an action is the aspect's.
	Makes(action planner.Action) bool
	Act(ctx context.Context, view planner.View, action planner.Action) error
}

// Checks is the Inspector that runs each of them.
type Checks []Check

// Concerns reports whether any aspect does.
func (all Checks) Concerns(cluster *schema.Cluster) bool {
	return !cluster.Absent && slices.ContainsFunc(all, func(a Check) bool { return a.Concerns(cluster) })
}

// Inspect gathers the findings of the aspects that concern the cluster.
func (all Checks) Inspect(ctx context.Context, view planner.View) planner.GuestState {
	ctx, cancel := context.WithTimeout(ctx, inspectLimit)
	defer cancel()
	findings := make([]func(*planner.GuestState), len(all))
	var group sync.WaitGroup
	for i, aspect := range all {
		if aspect.Concerns(view.Cluster) {
			group.Go(func() { findings[i] = aspect.Inspect(ctx, view) })
		}
	}
	group.Wait()
	inside := planner.GuestState{Health: map[string]planner.Health{}, Workloads: map[string]planner.Workload{}}
	for _, add := range findings {
		if add != nil {
			add(&inside)
		}
	}
	return inside
}

// Act hands an action to its aspect.
func (all Checks) Act(ctx context.Context, view planner.View, action planner.Action) error {
	for _, aspect := range all {
		if actor, ok := aspect.(Actor); ok && actor.Concerns(view.Cluster) && actor.Makes(action) {
			return actor.Act(ctx, view, action)
		}
	}
	return fmt.Errorf("the plan gives no way to %s a %s", action.Verb, action.Kind)
}
