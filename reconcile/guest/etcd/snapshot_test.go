package etcd

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/planctl/planctl/providers"
)

func TestWhoServesASnapshot(t *testing.T) {
	const leader = 1
	for _, c := range []struct{ members, alarm, want string }{
		{members: "leader follower", want: "follower"},
		{members: "leader stale learner unrecorded", want: "leader"},
		{members: "leader", alarm: "alarm:NOSPACE", want: "leader"},
		{members: "leader follower", alarm: "alarm:CORRUPT", want: "may be corrupt"},
		{members: "stale learner unrecorded", want: "no voter"},
	} {
		s := &inspection{state: providers.State{Voters: []string{"leader", "follower", "stale", "learner"}}}
		for i, name := range strings.Fields(c.members) {
			link := &conn{status: &pb.StatusResponse{Leader: leader, Errors: []string{c.alarm}}}
			link.vm.Name = name
			s.conns = append(s.conns, link)
			s.members = append(s.members, &member{Member: &pb.Member{ID: uint64(leader + i), IsLearner: name == "learner"}, node: name, conn: link, healthy: name != "stale"})
		}
		from, err := s.snapshotSource()
		if err == nil && from.vm.Name != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v, %v", c, from, err)
		}
	}
}

// A slowMember sends a byte after each pause.
type slowMember struct {
	pb.Maintenance_SnapshotClient
	ctx    context.Context
	pauses []time.Duration
}

func (m *slowMember) Recv() (*pb.SnapshotResponse, error) {
	if len(m.pauses) == 0 {
		return nil, io.EOF
	}
	select {
	case <-time.After(m.pauses[0]):
		m.pauses = m.pauses[1:]
		return &pb.SnapshotResponse{Blob: []byte("x")}, nil
	case <-m.ctx.Done():
		return nil, m.ctx.Err()
	}
}

func TestOnlyASilentMemberEndsASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &snapshot{inspection: new(inspection), node: "db-ctlplane-1"}
		r.ctx, r.cancel = context.WithCancelCause(t.Context())
		defer r.Close()
		slow := stallLimit - time.Second
		r.stream = &slowMember{ctx: r.ctx, pauses: []time.Duration{slow, slow, slow, time.Hour}}
		if _, err := r.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour) // as for a slow store
		if rest, err := io.ReadAll(r); string(rest) != "xx" || !errors.Is(err, errStalled) {
			t.Errorf("got %q, %v", rest, err)
		}
	})
}
