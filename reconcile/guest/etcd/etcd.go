// Package etcd reads and changes the members of a plain etcd that runs on a cluster's voters.
// With a Tunnel it serves kubeadm's too. It connects to the cluster's own VMs or the plan's endpoints only,
// and remembers nothing between calls.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// Check is the guest.Check for the clusters with an etcd block.
type Check struct{}

var _ guest.Check = Check{}

// Concerns implements guest.Check.
func (Check) Concerns(cluster *schema.Cluster) bool { return cluster.Etcd != nil }

// Act implements guest.Check. A change is repeated after a kill, so one that is done already is no error.
func (Check) Act(ctx context.Context, view planner.View, action planner.Action) (handled bool, err error) {
	switch {
	case action.Kind != planner.KindMember:
		return false, nil
	case action.Verb == planner.Create:
		return true, add(ctx, view, action.Name)
	case action.Verb == planner.Update:
		return true, promote(ctx, view, action.Name)
	default:
		return true, remove(ctx, view, nil, action.Name)
	}
}

// Inspect implements guest.Check.
func (Check) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	s := inspect(ctx, view, nil)
	s.close()
	return func(found *planner.GuestState) {
		found.Etcd = &planner.Etcd{Members: s.plannerMembers(), Err: s.err}
		for _, c := range s.conns {
			set := view.Cluster.Set(c.vm.Mark.Set)
			if health, known := s.health(c); known && set != nil && set.Ready.Check == schema.CheckEtcd {
				found.Health[c.vm.ID] = health
			}
		}
		s.tell(found)
	}
}

// tell adds what a person should know.
func (s *inspection) tell(found *planner.GuestState) {
	found.Notes = append(found.Notes, s.warnings()...)
	if _, permanent := errors.AsType[permanentError](s.err); permanent {
		found.Errors = append(found.Errors, s.err.Error())
	} else if s.err != nil && s.state.Formed {
		found.Notes = append(found.Notes, s.err.Error())
	}
}

func (s *inspection) plannerMembers() (members []planner.Member) {
	for _, m := range s.members {
		members = append(members, planner.Member{Node: m.node, Learner: m.IsLearner, Healthy: m.healthy})
	}
	return members
}

// health blames a node only for what is its own fault: not for a lost quorum, and not when
// planctl reaches no member at all.
func (s *inspection) health(c *conn) (health planner.Health, known bool) {
	m := s.member(c.vm.Name)
	switch {
	case s.err != nil && (c.answered() || !slices.ContainsFunc(s.conns, (*conn).answered)):
		return health, false
	case s.err == nil && m == nil:
		health.Detail = "it is no member of etcd"
	case c.err != nil:
		health.Detail = "etcd: " + c.err.Error()
	case m.conn == nil:
		health.Detail = "it runs another etcd than the cluster's"
	case m.IsLearner:
		health.Detail = "it is a learner in etcd"
	default:
		health.Ready = true
	}
	return health, true
}

// warnings tells of what will stand in the way of a change.
func (s *inspection) warnings() (notes []string) {
	for _, m := range s.members {
		c := s.conn(m.node)
		switch {
		case !s.knows(m.node):
			notes = append(notes, fmt.Sprintf("etcd member %s belongs to no node: if it is left over, run etcdctl member remove %x", m.node, m.ID))
		case s.tunnel == nil && c != nil && len(c.vm.Addresses) > 0 && !slices.Equal(m.PeerURLs, []string{s.peerURL(c.vm)}):
			notes = append(notes, fmt.Sprintf("etcd has %s at %v, and a new member would look for it at %s: change the plan's etcd block to match",
				m.node, m.PeerURLs, s.peerURL(c.vm)))
		}
	}
	return notes
}
