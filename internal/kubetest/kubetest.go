// Package kubetest runs a real kube-apiserver and etcd on loopback, for lab tests.
// The programs come from PATH. No kubelet runs, so a test plays that part.
package kubetest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// AdminToken signs in as a member of system:masters.
const AdminToken = "kubetest-admin-token"

// patience is generous, as the labs share the machine.
const patience = 2 * time.Minute

// dieWithTest is set where the system can end a program with its parent.
var dieWithTest *syscall.SysProcAttr

// A Server is a running API server. It ends with its test.
type Server struct {
	// URL is https://127.0.0.1:PORT.
	URL string
	// Authority has signed the server's certificate, and the server trusts its clients.
	Authority *Authority

	dir    string
	client *http.Client
	kills  []func()
}

// Start returns a server that is ready, with any further flags. That takes seconds, so let subtests share one.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartWith(t, Trust{}, flags...)
}

// Trust is what a server has of another's certificates, besides those of its Authority. All is PEM.
type Trust struct {
	// Clients are the CAs of further users.
	Clients []byte
	// Named are each shown to a client that asks for one of their names.
	Named []KeyPair
}

// A KeyPair is a certificate and its key.
type KeyPair struct{ Cert, Key []byte }

// StartWith is Start with more certificates.
func StartWith(t testing.TB, trust Trust, flags ...string) *Server {
	t.Helper()
	s := &Server{dir: t.TempDir(), Authority: NewAuthority(t)}
	for i, pair := range trust.Named {
		name := fmt.Sprint("named-", i)
		flags = append(flags, "--tls-sni-cert-key="+s.write(t, name+".crt", pair.Cert)+","+s.write(t, name+".key", pair.Key))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.Authority.Cert)
	s.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	cert, key := s.Authority.Issue(t, "kube-apiserver", time.Now().Add(24*time.Hour))

	etcd, port := "http://127.0.0.1:"+FreePort(t), FreePort(t)
	s.URL = "https://127.0.0.1:" + port
	s.run(t, "etcd", "--data-dir="+filepath.Join(s.dir, "etcd"), "--listen-peer-urls=http://127.0.0.1:"+FreePort(t),
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd)
	keyFile := s.write(t, "server.key", key)
	s.run(t, "kube-apiserver", append(flags, "--etcd-servers="+etcd, "--secure-port="+port,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file="+s.write(t, "server.crt", cert), "--tls-private-key-file="+keyFile,
		"--client-ca-file="+s.write(t, "clients.crt", slices.Concat(s.Authority.Cert, trust.Clients)),
		"--token-auth-file="+s.write(t, "tokens.csv", []byte(AdminToken+",admin,1,system:masters\n")),
		"--authorization-mode=Node,RBAC", "--service-cluster-ip-range=10.96.0.0/24",
		"--service-account-issuer=kubetest", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile,
		"--watch-cache=false", "--kubelet-preferred-address-types=InternalIP", "--disable-admission-plugins=ServiceAccount")...)
	Eventually(t, "the API server is ready", func() bool {
		return s.Has("/readyz") && s.Has("/api/v1/namespaces/default") && s.Has("/api/v1/namespaces/kube-system")
	})
	return s
}

// RunControllers starts kube-controller-manager with just these, such as "disruption" or "csrsigning".
func (s *Server) RunControllers(t testing.TB, names ...string) {
	t.Helper()
	s.run(t, "kube-controller-manager", "--kubeconfig="+s.write(t, "kubeconfig", s.Kubeconfig()),
		"--secure-port=0", "--leader-elect=false", "--controllers="+strings.Join(names, ","),
		"--cluster-signing-cert-file="+s.write(t, "ca.crt", s.Authority.Cert), "--cluster-signing-key-file="+s.write(t, "ca.key", s.Authority.Key))
}

func (s *Server) run(t testing.TB, program string, args ...string) {
	t.Helper()
	s.kills = append(s.kills, Run(t, program, args...))
}

// Kill ends the server's programs before their test does.
func (s *Server) Kill() {
	for _, kill := range s.kills {
		kill()
	}
}

// Kubeconfig returns the administrator's kubeconfig. It names no file.
func (s *Server) Kubeconfig() []byte {
	return Kubeconfig(s.URL, s.Authority.Cert, "token: "+AdminToken)
}

// Kubeconfig returns a kubeconfig. user is the inside of a YAML flow mapping, such as "token: abc".
func Kubeconfig(url string, authority []byte, user string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: test, user: {%s}}]
`, url, base64.StdEncoding.EncodeToString(authority), user)
}

func (s *Server) write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Run starts a program that is killed when the test ends, or by kill. A failed test shows the end of its log.
func Run(t testing.TB, program string, args ...string) (kill func()) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, dieWithTest
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install conda-forge's kubernetes-server and etcd, as .ci/run does", err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's context has killed it.
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", program, log.Bytes()[max(log.Len()-1000, 0):])
		}
	})
	return func() { _ = cmd.Process.Kill() }
}

// FreePort returns a port of 127.0.0.1 on which nothing listens.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// Eventually waits until something holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
