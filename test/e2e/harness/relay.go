//go:build lab

package harness

import (
	wire "encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// The numbers of some calls in libvirt's protocol.
const (
	CallDomainDefine  = 11
	CallDomainDestroy = 12
	CallVolumeCreate  = 93
	CallSecretDefine  = 142
	CallDomainStart   = 196
	CallVolumeUpload  = 208
)

// writingCalls also has autostart, shutdown, undefine, metadata, and the writes to networks, pools, volumes and secrets.
var writingCalls = map[uint32]bool{
	CallDomainDefine: true, CallDomainDestroy: true, CallVolumeCreate: true, CallSecretDefine: true, CallDomainStart: true, CallVolumeUpload: true,
	29: true, 33: true, 231: true, 264: true, 39: true, 41: true, 42: true, 48: true, 49: true, 291: true, 76: true, 77: true, 90: true, 94: true, 251: true, 260: true, 146: true,
}

// A Relay is a socket that leads to the lab's libvirtd, and that a test can cut.
type Relay struct {
	Socket, URI string

	mu     sync.Mutex
	down   bool
	conns  []net.Conn
	writes int
	trap   func(call uint32) bool
}

// Relay returns a new relay, which is up.
func (h *Hypervisor) Relay() *Relay {
	h.t.Helper()
	dir, err := os.MkdirTemp("", "relay") // a test's own folder may be too long for a socket
	check(h.t, err)
	r := &Relay{Socket: filepath.Join(dir, "sock")}
	r.URI = "qemu:///system?socket=" + r.Socket
	listener, err := net.Listen("unix", r.Socket)
	check(h.t, err)
	h.t.Cleanup(func() {
		listener.Close()
		r.Cut()
		os.RemoveAll(dir)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.carry(client)
		}
	}()
	return r
}

// Cut breaks all connections, and refuses new ones until Restore.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.down, r.conns = true, nil
}

// Restore lets connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = false
}

// Writes counts the calls so far that change the host.
func (r *Relay) Writes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.writes
}

// Trap has spring called as libvirtd answers each write, until it returns true. That answer is
// then lost, with its connection. spring may call Cut.
func (r *Relay) Trap(spring func(call uint32) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trap = spring
}

func (r *Relay) carry(client net.Conn) {
	defer client.Close()
	daemon, err := net.Dial("unix", LibvirtSocket)
	if err != nil {
		return
	}
	defer daemon.Close()
	r.mu.Lock()
	down := r.down
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	if down {
		return
	}
	go func() {
		_, _ = io.Copy(daemon, client) // either end may hang up
		daemon.Close()
	}()
	// A packet begins with its length, program, version, call and type.
	const headerLength, reply = 20, 1
	for header := make([]byte, headerLength); ; {
		if _, err := io.ReadFull(daemon, header); err != nil {
			return
		}
		word := func(i int) uint32 { return wire.BigEndian.Uint32(header[4*i:]) }
		if word(4) == reply && writingCalls[word(3)] && r.loses(word(3)) {
			return
		}
		if _, err := client.Write(header); err != nil {
			return
		}
		if _, err := io.CopyN(client, daemon, int64(word(0))-headerLength); err != nil {
			return
		}
	}
}

func (r *Relay) loses(call uint32) bool {
	r.mu.Lock()
	r.writes++
	spring := r.trap
	r.mu.Unlock()
	if spring == nil || !spring(call) {
		return false
	}
	r.Trap(nil)
	return true
}
