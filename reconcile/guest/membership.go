package guest

import (
	"context"

	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A Membership reads and changes the members of a cluster's etcd. The planner decides
// when; each change is repeated after a kill, so one that is done already is no error.
type Membership interface {
	// Concerns reports whether a cluster's plan gives this way to its etcd.
	Concerns(cluster *schema.Cluster) bool
	// Members lists voters and learners. It fails if etcd has no quorum.
	Members(ctx context.Context, view planner.View) ([]planner.Member, error)
	// Add makes a node, whose VM is on, a learner.
	Add(ctx context.Context, view planner.View, node string) error
	// Promote makes a learner that has caught up a voter.
	Promote(ctx context.Context, view planner.View, node string) error
	// Remove takes a node out, having moved the leadership away from it. Its VM may be gone.
	Remove(ctx context.Context, view planner.View, node string) error
}

// Members is the aspect of a Membership.
type Members struct{ Membership }

// Inspect implements Aspect.
func (m Members) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	members, err := m.Members(ctx, view)
	return func(inside *planner.GuestState) { inside.Etcd = &planner.Etcd{Members: members, Err: err} }
}

// Makes implements Actor.
func (Members) Makes(action planner.Action) bool { return action.Kind == planner.KindMember }

// Act implements Actor.
func (m Members) Act(ctx context.Context, view planner.View, action planner.Action) error {
	switch action.Verb {
	case planner.Create:
		return m.Add(ctx, view, action.Name)
	case planner.Update:
		return m.Promote(ctx, view, action.Name)
	default:
		return m.Remove(ctx, view, action.Name)
	}
}
