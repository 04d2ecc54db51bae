// Package autoscaler serves the externalgrpc interface of Kubernetes' cluster-autoscaler, which does all the deciding.
//
// A call that reads answers from the engine's report. One that writes edits the cluster's record, and whoever
// holds the cluster does the rest. So any replica can answer, and a kill loses nothing that was acknowledged.
package autoscaler

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/schema"
)

const (
	service = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"
	// expiryLead is how long before a client's certificate ends the log says so, once a day.
	expiryLead = 30 * 24 * time.Hour
	// handshakeLimit is how long a stranger can keep a connection open.
	handshakeLimit = 10 * time.Second
)

// An Engine is the part of a reconcile.Engine that the server uses.
type Engine interface {
	Report() reconcile.Report
	Edit(ctx context.Context, cluster string, edit reconcile.Edit) error
}

// A Server answers the autoscalers of one fleet.
type Server struct {
	Engine Engine
	// Revision returns the plans in force, with the age key. Its Fleet is nil before the first.
	Revision func() reconcile.Revision
	Log      *slog.Logger

	// warned holds, by cluster, when the log last told of a certificate's end.
	warned sync.Map
}

// A call is one request of a cluster's autoscaler.
type call struct {
	*Server
	fleet   *schema.Fleet
	cluster reconcile.ClusterReport
	request message
}

// methods lacks the optional ones, which gRPC then answers with Unimplemented.
var methods = map[string]func(call, context.Context) (message, error){
	"Refresh":                     call.nothing,
	"Cleanup":                     call.nothing,
	"GPULabel":                    call.nothing,
	"GetAvailableGPUTypes":        call.nothing,
	"NodeGroups":                  call.nodeGroups,
	"NodeGroupForNode":            call.nodeGroupForNode,
	"NodeGroupTargetSize":         call.targetSize,
	"NodeGroupNodes":              call.nodes,
	"NodeGroupTemplateNodeInfo":   call.template,
	"NodeGroupIncreaseSize":       call.increaseSize,
	"NodeGroupDecreaseTargetSize": call.decreaseTargetSize,
	"NodeGroupDeleteNodes":        call.deleteNodes,
}

// Serve answers until ctx ends or the listener fails. It then lets the calls under way finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	transport := loggedTLS{credentials.NewTLS(&tls.Config{GetConfigForClient: s.configFor, MinVersion: tls.VersionTLS13}), s.Log}
	server := grpc.NewServer(grpc.Creds(transport), grpc.ForceServerCodec(rawCodec{}), grpc.ConnectionTimeout(handshakeLimit))
	description := grpc.ServiceDesc{ServiceName: service}
	for name, method := range methods {
		description.Methods = append(description.Methods, grpc.MethodDesc{MethodName: name, Handler: s.handler(method)})
	}
	server.RegisterService(&description, nil)
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(editLimit, server.Stop).Stop()
		server.GracefulStop()
	})()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *Server) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	revision := s.Revision()
	if revision.Fleet == nil || revision.Observed().Name == "" {
		return nil, errors.New("the plans have not been read yet")
	}
	authority, err := NewAuthority(revision.AgeKey, revision.Observed().Name)
	if err != nil {
		return nil, err
	}
	return authority.serverConfig(hello)
}

// loggedTLS tells why a client was turned away, which gRPC keeps to itself.
type loggedTLS struct {
	credentials.TransportCredentials
	log *slog.Logger
}

func (t loggedTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := t.TransportCredentials.ServerHandshake(conn)
	if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused {
		t.log.Warn("an autoscaler's certificate is refused; planctl render autoscaler makes one, with this daemon's age key", "from", conn.RemoteAddr().String(), "error", err)
	} else if err != nil {
		t.log.Debug("an autoscaler's handshake failed", "from", conn.RemoteAddr().String(), "error", err)
	}
	return secured, info, err
}

func (s *Server) handler(method func(call, context.Context) (message, error)) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		c, err := s.admit(ctx)
		if err != nil {
			return nil, err
		}
		if err := decode(&c.request); err != nil {
			return nil, err
		}
		return method(c, ctx)
	}
}

// admit returns a call for the cluster that the client's certificate names. No request can name another.
func (s *Server) admit(ctx context.Context) (call, error) {
	client, _ := peer.FromContext(ctx)
	certificate := client.AuthInfo.(credentials.TLSInfo).State.VerifiedChains[0][0]
	name, left := certificate.Subject.CommonName, time.Until(certificate.NotAfter)
	if left < 0 {
		return call{}, status.Error(codes.Unauthenticated, "the certificate has expired: apply the output of planctl render autoscaler again")
	}
	if today := time.Now().YearDay(); left < expiryLead {
		if last, _ := s.warned.Swap(name, today); last != today {
			s.Log.Warn("an autoscaler's certificate ends soon; apply the output of planctl render autoscaler again", "cluster", name, "ends", certificate.NotAfter)
		}
	}
	for _, cluster := range s.Engine.Report().Clusters {
		if cluster.Cluster == name && cluster.Spec != nil && !cluster.Spec.Absent && cluster.Sighting.Record != nil && cluster.Nodes != nil {
			return call{Server: s, fleet: s.Revision().Observed(), cluster: cluster}, nil
		}
	}
	return call{}, status.Errorf(codes.Unavailable, "this daemon has not seen a cluster %q with a valid plan", name)
}

func (call) nothing(context.Context) (message, error) { return message{}, nil }

func (c call) nodeGroups(context.Context) (reply message, _ error) {
	for _, g := range c.groups() {
		reply = reply.withBytes(1, g.message())
	}
	return reply, nil
}

// nodeGroupForNode gives a Node of no group one without an ID.
func (c call) nodeGroupForNode(context.Context) (message, error) {
	for _, node := range c.request.messages(1) {
		for _, g := range c.groups() {
			if _, found := g.instance(node.text(fieldProviderID)); found {
				return message{}.withBytes(1, g.message()), nil
			}
		}
	}
	return message{}.withBytes(1, nil), nil
}

func (c call) targetSize(context.Context) (message, error) {
	g, err := c.group(c.request.text(1))
	if err != nil {
		return nil, err
	}
	return message{}.withInt(1, g.target()), nil
}

func (c call) nodes(context.Context) (reply message, _ error) {
	g, err := c.group(c.request.text(1))
	if err != nil {
		return nil, err
	}
	for _, i := range g.instances() {
		reply = reply.withBytes(1, i.message())
	}
	return reply, nil
}

// template fills two fields alike, as the autoscaler reads the first until 1.34 and the second from 1.35.
func (c call) template(context.Context) (message, error) {
	g, err := c.group(c.request.text(1))
	if err != nil {
		return nil, err
	}
	node, err := g.template()
	if err != nil {
		return nil, err
	}
	encoded, err := node.Marshal()
	return message{}.withBytes(1, encoded).withBytes(2, encoded), err
}
