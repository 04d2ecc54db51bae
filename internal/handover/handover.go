// Package handover gives a cluster's CAs and etcd's snapshot to the node that is to restore them, over
// SSH. The node's side is kubeadm_handover.sh in providers/boot.
package handover

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/planctl/planctl/internal/clusterkeys"
)

const (
	// knock comes before SSH. The node tells planctl by it from the API's clients and a balancer's checks.
	knock     = "!"
	dialLimit = 3 * time.Second
	// stallLimit leaves the node time to put all of a snapshot on its disk, before it answers.
	stallLimit = 5 * time.Minute
	// longestAnswer is how much is kept of what the node says.
	longestAnswer = 400
)

// A Node is one that waits for a backup.
type Node struct {
	Address netip.AddrPort
	// HostKey is the only one that is trusted, and Client is planctl's own.
	HostKey ed25519.PublicKey
	Client  ed25519.PrivateKey
	// StallLimit is how long nothing may move. The default is five minutes.
	StallLimit time.Duration
}

var (
	errAnotherHost = errors.New("another machine answers there, as its host key differs")
	errProven      = errors.New("the host has proven its key")
)

// Listens returns nil if the address leads to the node, and that waits. It does not log in.
func (n Node) Listens(ctx context.Context) error {
	_, err := n.connect(ctx, errProven)
	if errors.Is(err, errProven) {
		return nil
	}
	return err
}

// Send returns nil once the node has all of it on its disk. If the snapshot cannot be read to its end, the node takes nothing.
func (n Node) Send(ctx context.Context, pki *clusterkeys.PKI, snapshot io.Reader) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := cmp.Or(n.StallLimit, stallLimit)
	stall := time.AfterFunc(limit, func() { cancel(fmt.Errorf("nothing has moved for %s", limit)) })
	defer stall.Stop()

	client, err := n.connect(ctx, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	var said answer
	session.Stdin, session.Stderr = Stream(pki, watched{snapshot, func() { stall.Reset(limit) }, cancel}), &said
	// The node runs its own command, whatever this one is. Run would outlast a snapshot that hangs.
	ended := make(chan error, 1)
	go func() { ended <- session.Run("receive") }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err = <-ended:
	}
	if _, refused := errors.AsType[*ssh.ExitError](err); refused && len(said) > 0 && ctx.Err() == nil {
		return fmt.Errorf("the node says %q", strings.TrimSpace(string(said)))
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Stream returns what the node reads: a random word and the eight files, each ended by a NUL, then
// the snapshot, and the word again. Without that word, a cut connection would look like the end.
func Stream(pki *clusterkeys.PKI, snapshot io.Reader) io.Reader {
	word := rand.Text()
	head := word + "\x00"
	for _, pair := range []clusterkeys.Pair{pki.CA, pki.FrontProxyCA, pki.EtcdCA, pki.ServiceAccount} {
		head += pair.Public + "\x00" + pair.Private + "\x00"
	}
	return io.MultiReader(strings.NewReader(head), snapshot, strings.NewReader(word))
}

// connect ends with ifProven, unless that is nil, once the host key is right. The connection lasts no longer than ctx.
func (n Node) connect(ctx context.Context, ifProven error) (*ssh.Client, error) {
	signer, err := ssh.NewSignerFromKey(n.Client)
	if err != nil {
		return nil, err
	}
	want, err := ssh.NewPublicKey(n.HostKey)
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", n.Address.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := io.WriteString(conn, knock); err != nil {
		conn.Close()
		return nil, err
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, n.Address.String(), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if !bytes.Equal(key.Marshal(), want.Marshal()) {
				return errAnotherHost
			}
			return ifProven
		},
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(secured, channels, requests), nil
}

// watched tells of each read, and of one that fails.
type watched struct {
	io.Reader
	moved  func()
	failed context.CancelCauseFunc
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.moved()
	if err != nil && !errors.Is(err, io.EOF) {
		w.failed(err)
	}
	return n, err
}

// An answer keeps the end of what is written to it.
type answer []byte

func (a *answer) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	*a = (*a)[max(len(*a)-longestAnswer, 0):]
	return len(p), nil
}
