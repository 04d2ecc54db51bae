// Package guest looks into a cluster's VMs and acts there. An Inspector is made of Checks: the
// readiness probes here, and those of the packages etcd and kubernetes. The latter leaves
// to a Distribution, such as the packages openshift and kubeadm, what only that kind of Kubernetes has.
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
const (
	inspectLimit = 10 * time.Second
	// tunnelLimit comes on top where etcd is asked through the API, after the Nodes and by way of a kubelet.
	tunnelLimit = 20 * time.Second
)

// An Inspector is to what runs inside a cluster's VMs what a provider is to a site. It is
// called concurrently, but for one cluster an Inspect never overlaps another call.
type Inspector interface {
	// Concerns reports whether there is anything to inspect in a cluster.
	Concerns(cluster *schema.Cluster) bool
	// Inspect writes nothing, and gives up on what does not answer within seconds. The
	// view's Guest is that of the last inspection.
	Inspect(ctx context.Context, view planner.View) planner.GuestState
	// Act makes the one write of an action within the guest. Repeating it is harmless.
	Act(ctx context.Context, view planner.View, action planner.Action) error
}

// A Check is the part of an Inspector that knows one thing within the VMs.
type Check interface {
	// Concerns reports whether a cluster's plan calls for the check. Only then are the other methods called.
	Concerns(cluster *schema.Cluster) bool
	// Inspect runs beside the other checks', and returns a function that adds its findings.
	// Those functions are called in the order of the checks.
	Inspect(ctx context.Context, view planner.View) (add func(*planner.GuestState))
	// Act makes an action's write, or reports that the action is not this check's.
	Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error)
}

// Checks is the Inspector that runs each of them.
type Checks []Check

// Concerns reports whether any check does.
func (all Checks) Concerns(cluster *schema.Cluster) bool {
	return !cluster.Absent && slices.ContainsFunc(all, func(c Check) bool { return c.Concerns(cluster) })
}

// Inspect gathers the findings of the checks that concern the cluster.
func (all Checks) Inspect(ctx context.Context, view planner.View) planner.GuestState {
	limit := inspectLimit
	if view.Cluster.Kubeadm != nil {
		limit += tunnelLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	findings := make([]func(*planner.GuestState), len(all))
	var group sync.WaitGroup
	for i, check := range all {
		if check.Concerns(view.Cluster) {
			group.Go(func() { findings[i] = check.Inspect(ctx, view) })
		}
	}
	group.Wait()
	state := planner.GuestState{Health: map[string]planner.Health{}, Workloads: map[string]planner.Workload{}}
	for _, add := range findings {
		if add != nil {
			add(&state)
		}
	}
	return state
}

// Act hands an action to the first check that takes it.
func (all Checks) Act(ctx context.Context, view planner.View, action planner.Action) error {
	for _, check := range all {
		if !check.Concerns(view.Cluster) {
			continue
		}
		if handled, err := check.Act(ctx, view, action); handled {
			return err
		}
	}
	return fmt.Errorf("the plan gives no way to %s a %s", action.Verb, action.Kind)
}
