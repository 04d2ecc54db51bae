package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"

	"github.com/digitalocean/go-libvirt/socket"
)

// A streamFilter keeps from go-libvirt what libvirtd says of a stream that has ended, such as an error
// after the last data. Nobody takes that packet, and go-libvirt then deadlocks beyond any time limit.
type streamFilter struct {
	net.Conn
	in *bufio.Reader
	// left is how much of the current packet has yet to be read.
	left int
	// ended has the serial numbers of the streams' calls.
	ended map[int32]bool
}

func filterStreams(wire net.Conn) net.Conn {
	return &streamFilter{Conn: wire, in: bufio.NewReader(wire), ended: map[int32]bool{}}
}

// A packetHead begins each packet. Length includes it.
type packetHead struct {
	Length uint32
	socket.Header
}

var headSize = binary.Size(packetHead{})

func (f *streamFilter) Read(p []byte) (int, error) {
	for f.left == 0 {
		if err := f.nextPacket(); err != nil {
			return 0, err
		}
	}
	n, err := f.in.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, err
}

// nextPacket sets left, or drops the packet.
func (f *streamFilter) nextPacket() error {
	data, err := f.in.Peek(headSize)
	if err != nil {
		return err
	}
	var head packetHead
	if _, err := binary.Decode(data, binary.BigEndian, &head); err != nil || int(head.Length) < headSize {
		return errors.New("the peer does not speak libvirt's protocol")
	}
	if head.Type == socket.Stream {
		if f.ended[head.Serial] {
			_, err := f.in.Discard(int(head.Length))
			return err
		}
		if head.Status != socket.StatusContinue || int(head.Length) == headSize {
			f.ended[head.Serial] = true
		}
	}
	f.left = int(head.Length)
	return nil
}
