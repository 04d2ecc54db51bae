package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// stream is a session over one connection, as SSH and git:// have it. go-git's own cannot be
// interrupted while it connects, so a host that accepts and then stalls would stop all polling.
type stream struct {
	in   io.Writer
	out  io.Reader
	conn io.Closer
	// explain may replace the error of a host that hung up with what it said.
	explain func(error) error
	asked   bool
}

func address(endpoint transport.Endpoint, defaultPort int) string {
	return net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, defaultPort)))
}

// connect returns a connection that is closed when ctx ends, as it does after each Fetch.
func connect(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func (s *stream) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	advertised := packp.NewAdvRefs()
	err := advertised.Decode(s.out)
	if err != nil && s.explain != nil {
		err = s.explain(err)
	}
	return advertised, err
}

func (s *stream) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.asked = true
	var message bytes.Buffer
	if err := cmp.Or(
		request.UploadRequest.Encode(&message),
		request.UploadHaves.Encode(&message, false),
		pktline.NewEncoder(&message).EncodeString("done\n"),
	); err != nil {
		return nil, err
	}
	if _, err := message.WriteTo(s.in); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.out))
}

func (s *stream) Close() error {
	if !s.asked {
		_, _ = s.in.Write(pktline.FlushPkt) // or the host logs every idle poll as a broken fetch
	}
	return s.conn.Close()
}

// daemonHost is a git:// URL.
type daemonHost transport.Endpoint

func (h daemonHost) dial(ctx context.Context) (session, error) {
	host := address(transport.Endpoint(h), 9418)
	conn, err := connect(ctx, host)
	if err != nil {
		return nil, err
	}
	request := packp.GitProtoRequest{RequestCommand: transport.UploadPackServiceName, Pathname: h.Path, Host: host}
	return &stream{in: conn, out: conn, conn: conn}, request.Encode(conn)
}
