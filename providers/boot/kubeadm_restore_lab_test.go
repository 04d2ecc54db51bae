//go:build lab

package boot

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/planctl/planctl/internal/handover"
)

const checkingProxy = `listen api
  bind %s
  option httpchk GET /readyz
  timeout check 30s
  server node %s check check-ssl verify none inter 2s rise 1 fall 2
`

func freeAddress(t *testing.T) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return netip.MustParseAddrPort(listener.Addr().String())
}

// It runs the script's own wait, with the real systemd-socket-activate, sshd and openssl, behind HAProxy on loopback.
func TestLabABackupIsHandedOverWithSSH(t *testing.T) {
	g := newRestorer(t, "")
	member := freeAddress(t)
	node := handover.Node{Address: freeAddress(t), HostKey: hostKey.Public().(ed25519.PublicKey), Client: clientKey}
	g.write(kubeadmFolder+"/restore.env", g.read(kubeadmFolder+"/restore.env")+fmt.Sprintf("HAS_BALANCER=1 CHECK_PORT=%d\n", freeAddress(t).Port()))
	must(t, os.MkdirAll("/run/sshd", 0o755))
	must(t, os.MkdirAll(g.root+inbox, 0o700))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	script := exec.CommandContext(ctx, "bash", "-uc", `root=$0 folder=$0$1 state=$0/var/lib/planctl/kubeadm API_PORT=$2 PATH=$PATH:/usr/sbin
		fail() { echo "$1"; exit 1; }
		. "$folder/restore.sh"; bash "$folder/handover.sh" check "$root" && await_backup`, g.root, kubeadmFolder, member.String())
	script.Stdout, script.Stderr, script.SysProcAttr = t.Output(), t.Output(), &syscall.SysProcAttr{Setpgid: true}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	must(t, script.Start())
	defer func() { cancel(); _ = script.Wait() }()

	proxy := exec.CommandContext(ctx, program, "-q", "-f", write(t, "haproxy.cfg", fmt.Sprintf(checkingProxy, node.Address, member)))
	must(t, proxy.Start())
	defer func() { cancel(); _ = proxy.Wait() }()

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	check := func() error {
		answer, err := client.Get("https://" + node.Address.String() + "/readyz")
		if err != nil {
			return err
		}
		equal(t, "the answer to a check", answer.StatusCode, http.StatusOK)
		return answer.Body.Close()
	}
	for check() != nil {
		must(t, ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
	// These are more than sshd's MaxStartups, and then come a client of the API and a check of TCP.
	for range 20 {
		silent, err := net.Dial("tcp", node.Address.String())
		must(t, err)
		defer silent.Close()
	}
	_, err := tls.Dial("tcp", node.Address.String(), &tls.Config{ServerName: "kubernetes"})
	wantError(t, err, "certificate")
	must(t, check())
	must(t, node.Listens(ctx))

	large := strings.Repeat(testSnapshot, 1<<20)
	stranger, elsewhere, impatient := node, node, node
	stranger.Client, elsewhere.HostKey, impatient.StallLimit = hostKey, clientKey.Public().(ed25519.PublicKey), 2*time.Second
	hangs, open := io.Pipe()
	defer open.Close()
	wantError(t, elsewhere.Listens(ctx), "another machine answers")
	wantError(t, elsewhere.Send(ctx, g.pki, strings.NewReader(large)), "another machine answers")
	wantError(t, stranger.Send(ctx, g.pki, strings.NewReader(large)), "unable to authenticate")
	wantError(t, node.Send(ctx, g.pki, io.MultiReader(strings.NewReader(large), iotest.ErrReader(errors.New("it is damaged")))), "it is damaged")
	wantError(t, impatient.Send(ctx, g.pki, hangs), "nothing has moved for 2s")
	g.wantGone(inbox + "/received")

	must(t, node.Send(ctx, g.pki, strings.NewReader(large)))
	equal(t, "it still asks for the backup", node.Listens(ctx) == nil, false)
	must(t, script.Wait())
	equal(t, "the snapshot is whole", g.read(inbox+"/received/snapshot.db") == large, true)
	equal(t, "a key", g.read(inbox+"/received/pki/sa.key"), g.pki.ServiceAccount.Private)
	node.Address = member
	wantError(t, node.Listens(ctx), "refused")
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, and should have %q", err, part)
	}
}
