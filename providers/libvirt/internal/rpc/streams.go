package rpc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/digitalocean/go-libvirt/socket"
)

// A streamFilter gives go-libvirt a stream in the only order that it can take: the call's reply, the data, and one end.
// libvirtd may send data ahead of the reply, and an error after the end. go-libvirt then loses the data, or
// deadlocks beyond any time limit. A stream's call must be the only one under way on its connection.
type streamFilter struct {
	net.Conn
	in *bufio.Reader
	// ready has the packets to pass on, and early those of a stream whose call has no reply yet.
	ready, early bytes.Buffer
	// answered is the serial number of the last reply, and ended that of the last stream that has ended or was refused.
	answered, ended int32
}

func filterStreams(wire net.Conn) net.Conn {
	return &streamFilter{Conn: wire, in: bufio.NewReader(wire)}
}

// A packetHead begins each packet. Length includes it.
type packetHead struct {
	Length uint32
	socket.Header
}

var headSize = binary.Size(packetHead{})

func (f *streamFilter) Read(p []byte) (int, error) {
	for f.ready.Len() == 0 {
		if err := f.nextPacket(); err != nil {
			return 0, err
		}
	}
	return f.ready.Read(p)
}

// nextPacket passes a packet on, keeps it for later, or drops it.
func (f *streamFilter) nextPacket() error {
	data, err := f.in.Peek(headSize)
	if err != nil {
		return err
	}
	var head packetHead
	if _, err := binary.Decode(data, binary.BigEndian, &head); err != nil || int(head.Length) < headSize {
		return errors.New("the peer does not speak libvirt's protocol")
	}
	var to io.Writer = &f.ready
	switch {
	case head.Type != socket.Stream:
	case head.Serial <= f.ended:
		to = io.Discard
	case head.Serial > f.answered:
		to = &f.early
	}
	if _, err := io.CopyN(to, f.in, int64(head.Length)); err != nil {
		return err
	}
	switch {
	case head.Type == socket.Stream && (head.Status != socket.StatusContinue || int(head.Length) == headSize):
		f.ended = max(f.ended, head.Serial)
	case head.Type == socket.Reply && head.Status == socket.StatusOK:
		f.answered = head.Serial
		_, err = f.early.WriteTo(&f.ready)
	case head.Type == socket.Reply:
		f.ended = head.Serial
		f.early.Reset()
	}
	return err
}
