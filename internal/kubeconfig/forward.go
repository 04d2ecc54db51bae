package kubeconfig

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	gorilla "github.com/gorilla/websocket"
	"k8s.io/client-go/transport/websocket"
)

// The first byte of each message names its channel. The first message on each holds only the port.
const (
	dataChannel = iota
	errorChannel
	channels
)

// Forward returns a connection to a port of a pod, through the API server and the kubelet. ctx bounds only the dial.
func (c *Connection) Forward(ctx context.Context, namespace, pod string, port int) (net.Conn, error) {
	target := c.Server.JoinPath("/api/v1/namespaces", namespace, "pods", pod, "portforward")
	target.RawQuery = "ports=" + strconv.Itoa(port)
	call, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := websocket.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	socket, err := websocket.Negotiate(transport, holder, call, "v4.channel.k8s.io")
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	conn := &forwarded{Conn: near}
	go func() {
		defer far.Close()
		conn.fromPod(socket, far)
	}()
	go func() {
		defer socket.Close()
		toPod(socket, far)
	}()
	return conn, nil
}

// A forwarded connection ends with the kubelet's reason, if that gives one.
type forwarded struct {
	net.Conn
	failure atomic.Pointer[error]
}

func (f *forwarded) Read(data []byte) (int, error) {
	n, err := f.Conn.Read(data)
	return n, f.explain(err)
}

func (f *forwarded) Write(data []byte) (int, error) {
	n, err := f.Conn.Write(data)
	return n, f.explain(err)
}

func (f *forwarded) explain(err error) error {
	if failure := f.failure.Load(); failure != nil && err != nil {
		return *failure
	}
	return err
}

func (f *forwarded) fromPod(socket *gorilla.Conn, to net.Conn) {
	var opened [channels]bool
	for {
		_, message, err := socket.ReadMessage()
		switch {
		case err != nil:
			return
		case len(message) < 2 || message[0] >= channels:
		case !opened[message[0]]:
			opened[message[0]] = true
		case message[0] == errorChannel:
			f.failure.Store(new(fmt.Errorf("%.400s", message[1:])))
			return
		default:
			if _, err := to.Write(message[1:]); err != nil {
				return
			}
		}
	}
}

func toPod(socket *gorilla.Conn, from net.Conn) {
	// A message has to fit client-go's buffer, as the kubelet takes each frame for a message.
	message := make([]byte, 32<<10)
	message[0] = dataChannel
	for {
		n, err := from.Read(message[1:])
		if err != nil {
			return
		}
		_ = socket.WriteMessage(gorilla.BinaryMessage, message[:1+n]) // fromPod sees the socket end too, and may learn why.
	}
}
