package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// answerLimit outlasts an election at etcd's default timeouts.
const answerLimit = 4 * time.Second

var errNoLeader = errors.New("it reaches no leader")

// A conn is a connection to one VM's etcd, and what that has answered.
type conn struct {
	vm     providers.Object
	client *clientv3.Client
	// status is nil if it has not answered.
	status *pb.StatusResponse
	// members is set only by a voter that has just heard from a majority.
	members []*pb.Member
	err     error
}

func (c *conn) answered() bool { return c.status != nil }

// refusedTLS goes by the text, as gRPC passes no more of a failed handshake on.
func (c *conn) refusedTLS() bool { return c.err != nil && strings.Contains(c.err.Error(), "tls: ") }

func (c *conn) connect(plan *schema.Etcd, tlsConfig *tls.Config, tunnel *Tunnel) (err error) {
	address := c.vm.Floating
	if !plan.Floating && len(c.vm.Addresses) > 0 {
		address = c.vm.Addresses[0]
	}
	switch {
	case c.vm.Phase != providers.Ready:
		return errors.New("its VM is " + string(c.vm.Phase))
	case tunnel != nil:
		c.client, err = tunnel.client(c.vm)
		return err
	case !address.IsValid() && plan.Endpoints[c.vm.Name] == "":
		return errors.New("its address is not known")
	}
	options := []grpc.DialOption{grpc.WithNoProxy()}
	if plan.TLS != nil && (plan.TLS.ServerName != "" || plan.PeerDomain != "") {
		options = append(options, grpc.WithAuthority(cmp.Or(plan.TLS.ServerName, plan.Host(c.vm.Name, address))))
	}
	c.client, err = clientv3.New(clientv3.Config{
		Endpoints: []string{plan.Endpoint(c.vm.Name, address)}, TLS: tlsConfig, DialOptions: options, Logger: zap.NewNop(),
	})
	return err
}

func (c *conn) query(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// The client's own Status would wait out a refused connection, and then hide the cause.
	answer, err := pb.NewMaintenanceClient(c.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("no answer in " + limit.String())
	case err != nil:
		return cause(err)
	}
	c.status = answer
	if answer.IsLearner {
		return nil
	}
	// A linearizable read proves a quorum, and that the list below is current: etcd 3.4 lists from
	// memory. Permissions are checked after that proof.
	_, err = c.client.Get(ctx, "health", clientv3.WithCountOnly())
	if err != nil && !errors.Is(err, rpctypes.ErrPermissionDenied) {
		if ctx.Err() != nil || errors.Is(err, rpctypes.ErrNoLeader) {
			return errNoLeader
		}
		return err
	}
	list, err := c.client.MemberList(ctx)
	if err == nil {
		c.members = list.Members
	}
	return err
}

// cause strips gRPC's wrapping from a failed connection.
func cause(err error) error {
	text := status.Convert(err).Message()
	if _, inner, wrapped := strings.Cut(text, `desc = "`); wrapped {
		text = strings.TrimSuffix(inner, `"`)
	}
	return errors.New(strings.TrimPrefix(strings.TrimPrefix(text, "transport: "), "Error while dialing: "))
}

// alarms returns those of the whole etcd, such as a full database.
func (c *conn) alarms() (alarms []string) {
	for _, text := range c.status.GetErrors() {
		if strings.Contains(text, "alarm:") {
			alarms = append(alarms, strings.TrimSpace(text))
		}
	}
	return alarms
}
