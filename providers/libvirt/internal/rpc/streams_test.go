package rpc

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/digitalocean/go-libvirt/socket"
)

func packet(kind uint32, serial int32, status uint32, payload string) []byte {
	head := packetHead{uint32(headSize + len(payload)), socket.Header{Type: kind, Serial: serial, Status: status}}
	data, _ := binary.Append(nil, binary.BigEndian, head) // its size is fixed
	return append(data, payload...)
}

// A recording is a wire on which the daemon has said all that it will.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.said.Read(p) }

func TestNothingFollowsTheEndOfAStream(t *testing.T) {
	download := slices.Concat(packet(socket.Reply, 1, socket.StatusOK, ""),
		packet(socket.Stream, 1, socket.StatusContinue, "data"), packet(socket.Stream, 1, socket.StatusContinue, ""))
	upload := slices.Concat(packet(socket.Reply, 2, socket.StatusOK, ""), packet(socket.Stream, 2, socket.StatusError, "the disk is full"))
	call := packet(socket.Reply, 3, socket.StatusOK, "an answer")
	said := slices.Concat(download, packet(socket.Stream, 1, socket.StatusError, "it was hung up"),
		upload, packet(socket.Stream, 2, socket.StatusError, "it is still full"), call)

	for _, wire := range []io.Reader{bytes.NewReader(said), iotest.OneByteReader(bytes.NewReader(said))} {
		got, err := io.ReadAll(filterStreams(recording{said: wire}))
		if want := slices.Concat(download, upload, call); err != nil || !bytes.Equal(got, want) {
			t.Errorf("go-libvirt gets %q (%v), want %q", got, err, want)
		}
	}
}

func FuzzStreamFilter(f *testing.F) {
	f.Add(packet(socket.Stream, 1, socket.StatusContinue, "data"))
	f.Add(make([]byte, headSize))
	f.Fuzz(func(t *testing.T, said []byte) {
		if got, _ := io.ReadAll(filterStreams(recording{said: bytes.NewReader(said)})); len(got) > len(said) {
			t.Errorf("%d bytes have become %d", len(said), len(got))
		}
	})
}

func TestAStreamFollowsItsReply(t *testing.T) {
	before := packet(socket.Reply, 1, socket.StatusOK, "an answer")
	reply, refusal := packet(socket.Reply, 2, socket.StatusOK, ""), packet(socket.Reply, 2, socket.StatusError, "no such volume")
	data, end := packet(socket.Stream, 2, socket.StatusContinue, "data"), packet(socket.Stream, 2, socket.StatusContinue, "")
	late := packet(socket.Stream, 2, socket.StatusError, "it was hung up")
	for name, c := range map[string]struct{ said, want []byte }{
		"the data is early":   {slices.Concat(data, reply, end), slices.Concat(reply, data, end)},
		"the end is too":      {slices.Concat(data, end, late, reply), slices.Concat(reply, data, end)},
		"the call is refused": {slices.Concat(data, refusal, end), refusal},
	} {
		got, err := io.ReadAll(filterStreams(recording{said: bytes.NewReader(slices.Concat(before, c.said))}))
		if want := slices.Concat(before, c.want); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: go-libvirt gets %q (%v), want %q", name, got, err, want)
		}
	}
}
