// Package etcd reads and changes the members of a plain etcd that runs on a cluster's voters.
// It connects to the cluster's own VMs or the plan's endpoints only, and remembers nothing between calls.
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

// Membership is the guest.Membership of the clusters with an etcd block.
type Membership struct{}

// Concerns implements guest.Membership.
func (Membership) Concerns(cluster *schema.Cluster) bool { return cluster.Etcd != nil }

// Members implements guest.Membership.
func (Membership) Members(ctx context.Context, view planner.View) ([]planner.Member, error) {
	s := look(ctx, view)
	defer s.close()
	return s.listed(), s.err
}

// Check returns the membership, together with what else one look at etcd tells.
func Check() guest.Actor { return check{guest.Members{Membership: Membership{}}} }

type check struct{ guest.Members }

// Inspect implements guest.Aspect.
func (check) Inspect(ctx context.Context, view planner.View) func(*planner.GuestState) {
	s := look(ctx, view)
	s.close()
	return func(found *planner.GuestState) {
		found.Etcd = &planner.Etcd{Members: s.listed(), Err: s.err}
		for _, c := range s.contacts {
			set := view.Cluster.Set(c.vm.Mark.Set)
			if health, known := s.health(c); known && set != nil && set.Ready.Check == schema.CheckEtcd {
				found.Health[c.vm.ID] = health
			}
		}
		found.Notes = append(found.Notes, s.oddities()...)
		if _, lasting := errors.AsType[faultError](s.err); lasting {
			found.Errors = append(found.Errors, s.err.Error())
		} else if s.err != nil && s.facts.Formed {
			found.Notes = append(found.Notes, s.err.Error())
		}
	}
}

func (s *survey) listed() (members []planner.Member) {
	for _, m := range s.members {
		members = append(members, planner.Member{Node: m.node, Learner: m.IsLearner, Healthy: m.healthy})
	}
	return members
}

// health blames a node only for what is its own fault: not for a lost quorum, and not when
// planctl reaches no member at all.
func (s *survey) health(c *contact) (health planner.Health, known bool) {
	m := s.member(c.vm.Name)
	switch {
	case s.err != nil && (c.answered() || !slices.ContainsFunc(s.contacts, (*contact).answered)):
		return health, false
	case s.err == nil && m == nil:
		health.Detail = "it is no member of etcd"
	case c.err != nil:
		health.Detail = "etcd: " + c.err.Error()
	case m.contact == nil:
		health.Detail = "it runs another etcd than the cluster's"
	case m.IsLearner:
		health.Detail = "it is a learner in etcd"
	default:
		health.Ready = true
	}
	return health, true
}

// oddities tells of what will stand in the way of a change.
func (s *survey) oddities() (notes []string) {
	for _, m := range s.members {
		c := s.contact(m.node)
		switch {
		case !s.knows(m.node):
			notes = append(notes, fmt.Sprintf("etcd member %s belongs to no node: if it is left over, run etcdctl member remove %x", m.node, m.ID))
		case c != nil && len(c.vm.Addresses) > 0 && !slices.Equal(m.PeerURLs, []string{s.peerURL(c.vm)}):
			notes = append(notes, fmt.Sprintf("etcd has %s at %v, and a new member would look for it at %s: change the plan's etcd block to match",
				m.node, m.PeerURLs, s.peerURL(c.vm)))
		}
	}
	return notes
}
