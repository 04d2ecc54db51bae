//go:build lab

package libvirt

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/test/e2e/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// listen hands each connection to a free port of loopback to serve, until the test ends.
func listen(t *testing.T, serve func(*net.TCPConn)) (port int) {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// newHome gives the test an empty home folder and no agent.
func newHome(t *testing.T) *harness.Shell {
	home := harness.NewShell(t)
	t.Setenv("HOME", home.Dir)
	t.Setenv("SSH_AUTH_SOCK", "")
	return home
}

func (l *lab) expectUnreachable(t *testing.T, why string) {
	t.Helper()
	provider := must(New(&schema.Site{Libvirt: &l.site}, l.options))
	defer provider.Close()
	if _, err := provider.Observe(t.Context(), providers.Scope{Fleet: l.Fleet}); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("want an error about %q, got %v", why, err)
	}
}

func TestLabSSH(t *testing.T) {
	l, home := newLab(t), newHome(t)
	l.addPool("blank")
	home.Write(".ssh/known_hosts", "")
	public := map[string]string{}
	for _, name := range []string{".ssh/id_ed25519", "host", "other"} {
		home.Run(0, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
		public[name] = string(must(os.ReadFile(filepath.Join(home.Dir, name+".pub"))))
	}
	home.Run(0, "mkdir", "-p", "/run/sshd")
	config := home.Write("sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %[1]s/.ssh/id_ed25519.pub\n"+
		"StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n", home.Dir))
	port := listen(t, func(conn *net.TCPConn) {
		socket := must(conn.File())
		defer socket.Close()
		sshd := exec.Command("/usr/sbin/sshd", "-i", "-e", "-f", config)
		sshd.Stdin, sshd.Stdout = socket, socket
		_ = sshd.Run() // it ends with its connection
	})
	l.site.URI = fmt.Sprintf("qemu+ssh://%s@127.0.0.1:%d/system?socket=%s", must(user.Current()).Username, port, harness.LibvirtSocket)
	trust := func(key string) { home.Write(".ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, public[key])) }

	l.expectUnreachable(t, "is not in known_hosts")
	trust("other")
	l.expectUnreachable(t, "not the one in known_hosts")
	trust("host")
	d := l.driver(t, blank, 1)
	vm := d.Converge().Object(conformance.Node(0))
	if len(l.Domains()) != 1 {
		t.Errorf("the host has %q", l.Inventory())
	}
	d.Must(os.WriteFile(serialFile(vm.Name), []byte("from afar\n"), 0o600))
	if text := must(d.Provider.(providers.Console).ReadConsole(t.Context(), vm, 100)); !strings.Contains(text, "from afar\n") {
		t.Errorf("the log is %q", text)
	}
}

// The lab's libvirtd has no TLS port, so the test is a TLS proxy for it. Like libvirtd, it demands a
// client's certificate and then sends one byte.
func TestLabTLS(t *testing.T) {
	l, home := newLab(t), newHome(t)
	newIdentity := func() (certificate, key string) {
		private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		self := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		encode := func(kind string, der []byte) string {
			return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		}
		return encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, self, self, private.Public(), private))),
			encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private)))
	}
	hostCertificate, hostKey := newIdentity()
	ownCertificate, ownKey := newIdentity()
	home.Write(".pki/libvirt/clientcert.pem", ownCertificate)
	home.Write(".pki/libvirt/clientkey.pem", ownKey)
	config := &tls.Config{
		Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(hostCertificate), []byte(hostKey)))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM([]byte(ownCertificate))
	port := listen(t, func(conn *net.TCPConn) {
		client := tls.Server(conn, config)
		if _, err := client.Write([]byte{1}); err != nil {
			return
		}
		daemon := must(net.Dial("unix", harness.LibvirtSocket))
		defer daemon.Close()
		go io.Copy(client, daemon) //nolint:errcheck // Either end may hang up.
		_, _ = io.Copy(daemon, client)
	})
	l.site.URI = fmt.Sprintf("qemu+tls://127.0.0.1:%d/system", port)

	home.Write(".pki/libvirt/cacert.pem", ownCertificate)
	l.expectUnreachable(t, "certificate")
	home.Write(".pki/libvirt/cacert.pem", hostCertificate)
	if records := l.driver(t, blank, 0).Look().Records; len(records) != 1 {
		t.Errorf("the site has the records %+v", records)
	}
}
