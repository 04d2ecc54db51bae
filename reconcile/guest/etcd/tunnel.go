package etcd

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

// A Tunnel leads to members that planctl cannot dial itself, and that join by themselves.
type Tunnel struct {
	// TLS is planctl's side. Each member's certificate has the name of its node.
	TLS  *tls.Config
	Dial func(ctx context.Context, vm providers.Object) (net.Conn, error)
}

// delay is what a tunnel, which may be nil, may add to an answer: it takes three TLS handshakes.
func (t *Tunnel) delay() time.Duration {
	if t == nil {
		return 0
	}
	return 15 * time.Second
}

func (t *Tunnel) client(vm providers.Object) (*clientv3.Client, error) {
	dial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return t.Dial(ctx, vm) })
	return clientv3.New(clientv3.Config{Endpoints: []string{"https://" + vm.Name + ":2379"}, TLS: t.TLS, DialOptions: []grpc.DialOption{dial}, Logger: zap.NewNop()})
}

// Inspect adds the members, and what a person should know of them.
func (t *Tunnel) Inspect(ctx context.Context, view planner.View, found *planner.GuestState) {
	s := inspect(ctx, view, t)
	s.close()
	found.Etcd = &planner.Etcd{Members: s.plannerMembers(), Err: s.err, NodesJoin: true}
	s.tell(found)
}

// Remove takes a node out of etcd, if all the other voters are healthy. One that is out already is no error.
func (t *Tunnel) Remove(ctx context.Context, view planner.View, node string) error {
	return remove(ctx, view, t, node)
}
