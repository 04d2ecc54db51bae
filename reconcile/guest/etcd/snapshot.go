package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/planctl/planctl/reconcile/planner"
)

// stallLimit is how long a member may send nothing. The time that the reader takes does not count.
const stallLimit = time.Minute

var errStalled = errors.New("it has sent nothing for " + stallLimit.String())

// Snapshot streams a copy of a plain etcd from one of its voters, with etcd's hash at its end.
func (Check) Snapshot(ctx context.Context, view planner.View) (io.ReadCloser, error) {
	return openSnapshot(ctx, view, nil)
}

// Snapshot is Check's, through the tunnel.
func (t *Tunnel) Snapshot(ctx context.Context, view planner.View) (io.ReadCloser, error) {
	return openSnapshot(ctx, view, t)
}

func openSnapshot(ctx context.Context, view planner.View, tunnel *Tunnel) (io.ReadCloser, error) {
	// A full database is one more reason for a backup.
	s := inspectDespiteAlarms(ctx, view, tunnel)
	from, err := s.snapshotSource()
	if err != nil {
		s.close()
		return nil, err
	}
	r := &snapshot{inspection: s, node: from.vm.Name}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	// The client's own Snapshot would wait without end for a member that has gone since.
	err = r.await(func() (err error) {
		r.stream, err = pb.NewMaintenanceClient(from.client.ActiveConnection()).Snapshot(r.ctx, &pb.SnapshotRequest{})
		return err
	})
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// snapshotSource picks a voter that has just proved to be current. It spares the leader if it can,
// and picks by chance among the rest, so that one bad disk does not fail every try.
func (s *inspection) snapshotSource() (*conn, error) {
	if s.err != nil {
		return nil, s.err
	}
	if alarms := strings.Join(s.alarms(), ", "); strings.Contains(alarms, pb.AlarmType_CORRUPT.String()) {
		return nil, fmt.Errorf("etcd has an alarm (%s), so a copy of it may be corrupt too: fix its cause, then run etcdctl alarm disarm", alarms)
	}
	var leaders, followers []*conn
	for _, m := range s.members {
		switch {
		case !m.healthy || m.IsLearner || !slices.Contains(s.state.Voters, m.node):
		case m.conn.status.Leader == m.ID:
			leaders = append(leaders, m.conn)
		default:
			followers = append(followers, m.conn)
		}
	}
	switch {
	case len(followers) > 0:
		return followers[rand.N(len(followers))], nil
	case len(leaders) > 0:
		return leaders[0], nil
	}
	return nil, errors.New("no voter of etcd is healthy")
}

// A snapshot is the stream from one member, with the connections to close after it.
type snapshot struct {
	inspection *inspection
	node       string
	ctx        context.Context
	cancel     context.CancelCauseFunc
	stream     pb.Maintenance_SnapshotClient
	unread     []byte
}

func (r *snapshot) Read(data []byte) (int, error) {
	for len(r.unread) == 0 {
		err := r.await(func() error {
			part, err := r.stream.Recv()
			r.unread = part.GetBlob()
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	n := copy(data, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// await makes a call that waits for the member, and ends the stream if that stalls.
func (r *snapshot) await(call func() error) error {
	defer time.AfterFunc(stallLimit, func() { r.cancel(errStalled) }).Stop()
	err := call()
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case r.ctx.Err() != nil:
		err = context.Cause(r.ctx)
	default:
		err = cause(err)
	}
	return fmt.Errorf("the snapshot from %s broke off: %w", r.node, err)
}

func (r *snapshot) Close() error {
	r.cancel(nil)
	r.inspection.close()
	return nil
}
