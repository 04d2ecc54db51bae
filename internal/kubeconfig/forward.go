package kubeconfig

import (
	"context"
	"net"
	"net/http"
	"strconv"

	gorilla "github.com/gorilla/websocket"
	"k8s.io/client-go/transport/websocket"
)

// The first byte of each message names its channel. The first message on each holds only the port.
const dataChannel = 0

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
	for _, pump := range []func(*gorilla.Conn, net.Conn){fromPod, toPod} {
		go func() {
			defer far.Close()
			defer socket.Close()
			pump(socket, far)
		}()
	}
	return near, nil
}

func fromPod(socket *gorilla.Conn, to net.Conn) {
	for opened := false; ; {
		_, message, err := socket.ReadMessage()
		switch {
		case err != nil:
			return
		case len(message) < 2 || message[0] != dataChannel:
		case !opened:
			opened = true
		default:
			if _, err := to.Write(message[1:]); err != nil {
				return
			}
		}
	}
}

func toPod(socket *gorilla.Conn, from net.Conn) {
	message := make([]byte, 32<<10)
	message[0] = dataChannel
	for {
		n, err := from.Read(message[1:])
		if err != nil || socket.WriteMessage(gorilla.BinaryMessage, message[:1+n]) != nil {
			return
		}
	}
}
