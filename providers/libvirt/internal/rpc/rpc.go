// Package rpc keeps a connection to libvirtd. It adds what go-libvirt lacks: contexts,
// and a new connection when the old one has ended.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
)

const (
	dialLimit = 30 * time.Second
	// callLimit ends a wait for a daemon that hangs.
	callLimit = 5 * time.Minute
)

// ErrUnreached is wrapped by the error of work that never began, for lack of a connection.
var ErrUnreached = errors.New("cannot reach libvirt")

// A Client is safe for concurrent use, and connects when it is first used.
type Client struct {
	uri *url.URL

	mu      sync.Mutex
	current *connection
}

type connection struct {
	*virt.Libvirt
	wire net.Conn
	// broken is set by a failed write, which go-libvirt itself notices only later.
	broken atomic.Bool
}

// New returns a client for a URI that the schema has checked.
func New(uri string) (*Client, error) {
	parsed, err := url.Parse(uri)
	if err != nil {
		return nil, errors.New("the site's uri is not a libvirt URI")
	}
	return &Client{uri: parsed}, nil
}

// Another returns a client for the same daemon, with a connection of its own.
func (c *Client) Another() *Client { return &Client{uri: c.uri} }

// Do runs calls on the shared connection. The only way to end a call early is to hang up,
// so when ctx ends, the calls of other goroutines fail as well.
func (c *Client) Do(ctx context.Context, work func(*virt.Libvirt) error) error {
	return c.DoWithin(ctx, callLimit, func(_ context.Context, l *virt.Libvirt) error { return work(l) })
}

// DoWithin is Do with a time limit, which begins once there is a connection and ends work's context.
func (c *Client) DoWithin(ctx context.Context, limit time.Duration, work func(context.Context, *virt.Libvirt) error) error {
	conn, err := c.shared(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("libvirt did not answer in time"))
	defer cancel()
	return conn.run(ctx, func(l *virt.Libvirt) error { return work(ctx, l) })
}

func (c *Client) shared(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	if c.current != nil && c.current.IsConnected() && !c.current.broken.Load() {
		return c.current, nil
	}
	if c.current != nil {
		c.current.wire.Close()
	}
	var err error
	c.current, err = c.connect(ctx)
	return c.current, err
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialLimit, errors.New("it did not answer in time"))
	defer cancel()
	wire, err := dial(ctx, c.uri)
	if err == nil {
		conn := &connection{Libvirt: virt.NewWithDialer(dialers.NewAlreadyConnected(filterStreams(wire))), wire: wire}
		err = conn.run(ctx, func(l *virt.Libvirt) error { return l.ConnectToURI(virt.QEMUSystem) })
		if err == nil {
			return conn, nil
		}
		wire.Close()
	}
	return nil, fmt.Errorf("%w at %s: %w", ErrUnreached, c.uri.Redacted(), err)
}

func (c *connection) run(ctx context.Context, work func(*virt.Libvirt) error) error {
	defer context.AfterFunc(ctx, func() { c.wire.Close() })()
	switch err := work(c.Libvirt); {
	case err == nil || Answered(err):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, virt.ErrInterrupted) || errors.Is(err, syscall.EPIPE) || !c.IsConnected():
		c.broken.Store(true)
		return fmt.Errorf("the connection to libvirt broke: %w", err)
	default:
		return err
	}
}

// Upload writes content to the start of a volume. It has a connection of its own, so that
// it delays no other call and can be cut off alone.
func (c *Client) Upload(ctx context.Context, volume virt.StorageVol, content io.Reader) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return errors.New(err.Error()) // the volume has been made, so the work has begun
	}
	defer conn.wire.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err = conn.run(ctx, func(l *virt.Libvirt) error {
		return l.StorageVolUpload(volume, watchedReader{content, cancel}, 0, 0, 0)
	})
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// A watchedReader tells of a failed read, which go-libvirt would only pass on to the daemon.
type watchedReader struct {
	io.Reader
	failed func(error)
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.failed(err)
	}
	return n, err
}

// Close hangs up.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.wire.Close()
		c.current = nil
	}
}

// Answered reports whether an error is libvirt's own answer, so that the call's outcome is known.
func Answered(err error) bool {
	_, answered := errors.AsType[virt.Error](err)
	return answered
}

// Is reports whether libvirt answered with one of these codes.
func Is(err error, codes ...virt.ErrorNumber) bool {
	answer, answered := errors.AsType[virt.Error](err)
	return answered && slices.Contains(codes, virt.ErrorNumber(answer.Code))
}

// Absent reports whether libvirt answered that there is no such object.
func Absent(err error) bool {
	return Is(err, virt.ErrNoDomain, virt.ErrNoNetwork, virt.ErrNoStoragePool, virt.ErrNoStorageVol, virt.ErrNoSecret)
}

// UnlessAbsent drops the error of a call on an object that is gone.
func UnlessAbsent(err error) error {
	if Absent(err) {
		return nil
	}
	return err
}
