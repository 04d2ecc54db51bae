package kubeconfig

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"k8s.io/streaming/pkg/httpstream/wsstream"
)

// forward connects to a stand-in for the API server and a kubelet, on the kubelet's own websocket library.
// As there, each channel begins with the port, and the pod's failure follows on the second.
func forward(t *testing.T, pod func(io.ReadWriter) error) net.Conn {
	t.Helper()
	api, _ := serve(t, func(out http.ResponseWriter, r *http.Request, path string) {
		if path != "kube-system/pods/etcd-a" || r.URL.RawQuery != "ports=2379" {
			http.NotFound(out, r)
			return
		}
		r.URL.Path = "/" // serve has cut off the slash, which the library needs.
		socket := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
			"v4.channel.k8s.io": {Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadWriteChannel, wsstream.WriteChannel}},
		})
		_, streams, err := socket.Open(out, r)
		if err != nil {
			t.Error(err)
			return
		}
		defer socket.Close()
		for _, stream := range streams {
			_ = binary.Write(stream, binary.LittleEndian, uint16(2379))
		}
		if err := pod(streams[0]); err != nil {
			fmt.Fprint(streams[1], err)
		}
	})
	if _, err := api.Forward(t.Context(), "kube-system", "etcd-b", 2379); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("for a pod that does not exist: %v", err)
	}
	dial, cancel := context.WithCancel(t.Context())
	defer cancel()
	conn, err := api.Forward(dial, "kube-system", "etcd-a", 2379)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestForwardCarriesBytesBothWays(t *testing.T) {
	sent := bytes.Repeat([]byte("\x00\x01\x02 many messages"), 10_000)
	conn := forward(t, func(stream io.ReadWriter) error {
		_, err := io.CopyN(stream, stream, int64(len(sent)))
		return err
	})
	go func() {
		_, _ = conn.Write(sent[:1])
		_, _ = conn.Write(sent[1:])
	}()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came back, or others: %v", len(got), len(sent), err)
	}
}

func TestForwardEndsWithTheKubeletsReason(t *testing.T) {
	const reason = "error forwarding port 2379 to pod 1f: connection refused"
	conn := forward(t, func(io.ReadWriter) error { return errors.New(reason) })
	got, readErr := io.ReadAll(conn)
	_, writeErr := conn.Write([]byte("hello"))
	if len(got) > 0 || fmt.Sprint(readErr) != reason || fmt.Sprint(writeErr) != reason {
		t.Errorf("got %q, %v and %v", got, readErr, writeErr)
	}
}

func TestClosingAForwardEndsItAtThePod(t *testing.T) {
	received := make(chan string)
	conn := forward(t, func(stream io.ReadWriter) error {
		all, _ := io.ReadAll(stream)
		received <- string(all)
		return nil
	})
	fmt.Fprint(conn, "last words")
	conn.Close()
	if got := <-received; got != "last words" {
		t.Errorf("the pod got %q", got)
	}
}
