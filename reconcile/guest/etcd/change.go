package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/planctl/planctl/reconcile/planner"
)

const (
	// changeLimit is well above the five seconds for which etcd wants its members connected before a change.
	changeLimit = 20 * time.Second
	changePause = 500 * time.Millisecond
)

// transient are the refusals that pass by themselves.
var transient = []error{rpctypes.ErrUnhealthy, rpctypes.ErrMemberLearnerNotReady, rpctypes.ErrNotLeader}

// change looks at etcd before each try, as the plan behind the change is some seconds old.
func change(ctx context.Context, view planner.View, tunnel *Tunnel, try func(context.Context, *inspection) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeLimit+tunnel.delay())
	defer cancel()
	for last := time.Now().Add(changeLimit / 2); ; {
		s := inspect(ctx, view, tunnel)
		err := s.err
		if err == nil {
			err = try(ctx, s)
		}
		s.close()
		if time.Now().After(last) || !slices.ContainsFunc(transient, func(refusal error) bool { return errors.Is(err, refusal) }) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(changePause):
		}
	}
}

// add makes a node, whose VM is on, a learner.
func add(ctx context.Context, view planner.View, node string) error {
	return change(ctx, view, nil, func(ctx context.Context, s *inspection) error {
		if s.member(node) != nil {
			return nil
		}
		c := s.conn(node)
		if c == nil || len(c.vm.Addresses) == 0 {
			return errors.New("its address is not known")
		}
		through, err := s.healthyVoter(node)
		if err == nil {
			_, err = through.conn.client.MemberAddAsLearner(ctx, []string{s.peerURL(c.vm)})
		}
		return err
	})
}

// promote makes a learner that has caught up a voter.
func promote(ctx context.Context, view planner.View, node string) error {
	return change(ctx, view, nil, func(ctx context.Context, s *inspection) error {
		m := s.member(node)
		switch {
		case m == nil:
			return errors.New("it is no member of etcd")
		case !m.IsLearner:
			return nil
		case !m.healthy:
			// etcd goes by the log alone, and would promote one that has died since it caught up.
			return rpctypes.ErrMemberLearnerNotReady
		}
		through, err := s.healthyVoter(node)
		if err != nil {
			return err
		}
		// Another voter would pass the request on to the leader, and lose the reason of a refusal.
		if leader := s.leader(); leader != nil {
			through = leader
		}
		_, err = through.conn.client.MemberPromote(ctx, m.ID)
		return err
	})
}

// remove takes a node out, having moved the leadership away from it. Its VM may be gone.
func remove(ctx context.Context, view planner.View, tunnel *Tunnel, node string) error {
	return change(ctx, view, tunnel, func(ctx context.Context, s *inspection) error {
		m := s.member(node)
		if m == nil {
			return nil
		}
		if leader := s.leader(); m.IsLearner && leader != nil {
			// It has no vote, so the other voters need not all be healthy.
			_, err := leader.conn.client.MemberRemove(ctx, m.ID)
			return err
		}
		successor, err := s.healthyVoter(node)
		if err != nil {
			return err
		}
		if s.leader() == m {
			if _, err := m.conn.client.MoveLeader(ctx, successor.ID); err != nil {
				return fmt.Errorf("moving the leadership to %s: %w", successor.node, err)
			}
		}
		_, err = successor.conn.client.MemberRemove(ctx, m.ID)
		return err
	})
}

// healthyVoter fails unless all voters but the changing one are healthy. Of them it returns
// that with the youngest VM, which a rollout is the least likely to take next.
func (s *inspection) healthyVoter(changing string) (youngest *member, err error) {
	for _, m := range s.members {
		switch {
		case m.IsLearner || m.node == changing:
		case !m.healthy:
			return nil, fmt.Errorf("etcd member %s is unhealthy, and members change only while all the other voters are healthy", m.node)
		case youngest == nil || m.conn.vm.Created.After(youngest.conn.vm.Created):
			youngest = m
		}
	}
	if youngest == nil {
		return nil, errors.New("it is etcd's only voter")
	}
	return youngest, nil
}

// leader returns the healthy member that says it leads, or nil.
func (s *inspection) leader() *member {
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.healthy && m.conn.status.Leader == m.ID }); i >= 0 {
		return s.members[i]
	}
	return nil
}
