package boot

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

const (
	reportDisk = "/dev/disk/by-id/virtio-planctl-report"
	ownerToken = "bootstrap-token-0wner1"
)

// standIns are all the programs that the script finds, but for a few harmless ones. Each notes its call.
var standIns = map[string]string{
	"kubeadm": `if [[ $1 == version ]]; then echo "$(<"$ROOT/version")"; exit; fi
echo "$(<"${@: -1}")" >"$ROOT/given"
. "$ROOT/kubeadm"`,
	"ip":        `echo "$3 dev ens3 src 127.0.0.1 uid 0"; echo "    cache"`,
	"systemctl": "", "keepalived": "", "modprobe": "", "swapoff": "", "sleep": "",
}

// A joinAPI is the part of a cluster that the script talks to.
type joinAPI struct {
	sync.Mutex
	// signAfter is how many times cluster-info lacks the node's token, and failures how many writes fail.
	signAfter, failures int
	secrets             map[string]string
	// nodes serves those, if it is set.
	nodes http.HandlerFunc
}

func (a *joinAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Lock()
	defer a.Unlock()
	name := path.Base(r.URL.Path)
	if strings.HasPrefix(r.URL.Path, "/api/v1/nodes/") && len(r.TLS.PeerCertificates) > 0 {
		a.nodes(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	switch {
	case name == "cluster-info" && a.signAfter > 0:
		a.signAfter--
		fmt.Fprint(w, `{"data": {"jws-kubeconfig-0ther1": "x"}}`)
	case name == "cluster-info":
		fmt.Fprint(w, `{"data": {"jws-kubeconfig-abcdef": "x"}}`)
	case len(r.TLS.PeerCertificates) == 0:
		w.WriteHeader(http.StatusUnauthorized)
	case a.secrets[name] == "":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		fmt.Fprint(w, a.secrets[name])
	case a.failures > 0:
		a.failures--
		w.WriteHeader(http.StatusInternalServerError)
	case r.Method == http.MethodPatch && strings.Contains(string(body), `{"op":"remove","path":"/metadata/ownerReferences"}`):
		a.secrets[name] = "{}"
	case r.Method == http.MethodDelete:
		delete(a.secrets, name)
		if strings.Contains(a.secrets["kubeadm-certs"], name) {
			delete(a.secrets, "kubeadm-certs")
		}
	}
}

// A guest is a folder that stands for a node's root.
type guest struct {
	t    *testing.T
	root string
	api  *joinAPI
	// address is where the API listens, on loopback.
	address netip.AddrPort
}

func newGuest(t *testing.T) *guest {
	g := &guest{t: t, root: t.TempDir(), api: &joinAPI{secrets: map[string]string{
		"kubeadm-certs": `{"metadata": {"name": "kubeadm-certs", "ownerReferences": [{"name": "` + ownerToken + `"}]}}`,
		ownerToken:      `{"data": {"description": ""}}`,
	}}}
	server := httptest.NewUnstartedServer(g.api)
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	g.address = netip.MustParseAddrPort(server.Listener.Addr().String())

	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	g.must(err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for name, content := range map[string]string{
		"/etc/kubernetes/pki/ca.crt": string(certificate),
		"/etc/kubernetes/super-admin.conf": fmt.Sprintf("users:\n- user:\n    client-certificate-data: %s\n    client-key-data: %s\n",
			base64.StdEncoding.EncodeToString(certificate), base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		"/var/lib/cloud/data/instance-id": "home/1234\n", "/proc/swaps": "Filename\n", "/proc/sys/net/ipv4/ip_forward": "1\n",
		"/sys/module/overlay/a": "", "/sys/module/br_netfilter/a": "",
		"/dev/console": "", "/dev/ttyS0": "", reportDisk: strings.Repeat("\x00", 512),
		"/version": "v1.34.3", "/kubeadm": "",
	} {
		g.write(name, content)
	}
	g.must(os.Mkdir(g.root+"/bin", 0o755))
	for name, program := range map[string]string{"bash": "bash", "base64": "base64", "curl": "curl", "mkdir": "mkdir", "rm": "rm", "sync": "true"} {
		found, err := exec.LookPath(program)
		g.must(err)
		g.must(os.Symlink(found, g.root+"/bin/"+name))
	}
	for name, body := range standIns {
		g.must(os.WriteFile(g.root+"/bin/"+name, []byte("#!/bin/bash\necho \""+name+" $*\" >>\"$ROOT/calls\"\n"+body+"\n"), 0o755))
	}
	return g
}

func (g *guest) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *guest) write(name, content string) {
	g.must(os.MkdirAll(filepath.Dir(g.root+name), 0o755))
	g.must(os.WriteFile(g.root+name, []byte(content), 0o600))
}

// read gives nothing for a file that is not there.
func (g *guest) read(name string) string {
	content, _ := os.ReadFile(g.root + name)
	return string(content)
}

// install writes a node's boot data. Without answers, the endpoint hangs up, as a balancer without members does.
func (g *guest) install(role schema.Role, answers bool) *guest {
	cluster, node := joining(role)
	return g.installNode(cluster, node, answers)
}

func (g *guest) installNode(cluster *schema.Cluster, node providers.Intent, answers bool) *guest {
	cluster.Ports.API, node.Join.API.Internal = int(g.address.Port()), g.address
	if !answers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		g.must(err)
		g.t.Cleanup(func() { listener.Close() })
		go func() {
			for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
				connection.Close()
			}
		}()
		node.Join.API.Internal = netip.MustParseAddrPort(listener.Addr().String())
	}
	for name, content := range joinFiles(g.t, cluster, node) {
		g.write(name, content)
	}
	return g
}

// boot runs the script, and returns its calls of the stand-ins, without those that only ask.
func (g *guest) boot(succeeds bool) (calls []string) {
	g.t.Helper()
	g.write("/calls", "")
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", g.root+kubeadmFolder+"/join.sh", g.root)
	command.Env = []string{"PATH=" + g.root + "/bin", "ROOT=" + g.root}
	journal, err := command.CombinedOutput()
	if (err == nil) != succeeds {
		g.t.Fatalf("the script ends with %v: %s", err, journal)
	}
	g.write("/journal", string(journal))
	for _, name := range []string{"/journal", "/calls", "/dev/console", reportDisk} {
		if text := g.read(name); strings.Contains(text, testToken[7:]) || strings.Contains(text, testKey) {
			g.t.Errorf("%s holds a secret: %s", name, text)
		}
	}
	for line := range strings.Lines(g.read("/calls")) {
		if line, _, _ = strings.Cut(strings.TrimSpace(line), " --config"); !strings.HasPrefix(line, "ip route get") && line != "kubeadm version -o short" {
			calls = append(calls, line)
		}
	}
	return calls
}

func (g *guest) wantReport(cause string) {
	g.t.Helper()
	line := providers.JoinFailed + cause + "\n"
	equal(g.t, "the consoles", []string{g.read("/dev/console"), g.read("/dev/ttyS0")}, []string{line, line})
	equal(g.t, "the report disk", g.read(reportDisk), line+strings.Repeat("\x00", 512-len(line)))
	g.write("/dev/console", "")
	g.write("/dev/ttyS0", "")
}

func (g *guest) wantSecrets(want map[string]string) {
	g.t.Helper()
	g.api.Lock()
	defer g.api.Unlock()
	equal(g.t, "the Secrets", g.api.secrets, want)
}

const (
	enableKubelet    = "systemctl -q enable kubelet"
	enableKeepalived = "systemctl -q enable --now keepalived"
	runInit          = "kubeadm init --upload-certs --skip-token-print --skip-certificate-key-print"
)

func TestTheFirstNodeStartsTheClusterOnce(t *testing.T) {
	g := newGuest(t).install("init", false)
	g.api.failures = 1
	g.write("/kubeadm", "echo 'Using "+testToken+" and "+testKey+"'")
	equal(t, "calls", g.boot(true), []string{enableKubelet, enableKeepalived, runInit, "sleep 10"})
	for name, want := range map[string]string{
		"/given": "value: 'libvirt://home/1234'", "/etc/keepalived/keepalived.conf": "interface ens3\n", "/journal": "Using (secret) and (secret)\n",
	} {
		if got := g.read(name); !strings.Contains(got, want) || strings.Contains(got, "@PLANCTL") {
			t.Errorf("%s lacks %q, or has a placeholder: %s", name, want, got)
		}
	}
	g.wantSecrets(map[string]string{"kubeadm-certs": "{}"})
	left, _ := filepath.Glob(g.root + kubeadmFolder + "/*")
	for _, name := range left {
		if text := g.read(strings.TrimPrefix(name, g.root)); strings.Contains(text, testToken) || strings.Contains(text, testKey) || strings.Contains(text, "PRIVATE") {
			t.Errorf("%s is left with a secret", name)
		}
	}
	equal(t, "the console", g.read("/dev/console"), "")
	equal(t, "calls at the next boot", g.boot(true), nil)
}

func TestTheFirstNodeLeavesPlanctlsSecretsAlone(t *testing.T) {
	for _, secrets := range []map[string]string{{}, {"kubeadm-certs": `{"metadata":{"labels":{"planctl/node":"edge-ctlplane-1"}}}`}} {
		g := newGuest(t).install("init", false)
		g.api.secrets = maps.Clone(secrets)
		g.boot(true)
		g.wantSecrets(secrets)
	}
}

func TestNoSecondClusterIsStarted(t *testing.T) {
	g := newGuest(t).install("init", true)
	equal(t, "calls", g.boot(false), []string{enableKubelet})
	g.wantReport("an API already answers at " + g.address.String() + ", so this node will not start a second cluster")
}

func TestARestartDuringInitIsReported(t *testing.T) {
	g := newGuest(t).install("init", false)
	g.write("/kubeadm", `kill -KILL "$PPID"`)
	g.boot(false)
	equal(t, "calls", g.boot(false), nil)
	g.wantReport("the machine restarted during kubeadm init, which cannot be run twice")
}

func TestANodeJoinsWhenItsTokenIsSigned(t *testing.T) {
	for role, before := range map[schema.Role][]string{schema.RoleCtlplane: {enableKeepalived}, schema.RoleArbiter: nil, schema.RoleWorker: nil} {
		g := newGuest(t).install(role, true)
		g.api.signAfter = 1
		equal(t, string(role), g.boot(true), slices.Concat([]string{enableKubelet, "sleep 5"}, before, []string{"kubeadm join"}))
	}
}

func TestAMachineIsPreparedWhereItNeedsIt(t *testing.T) {
	g := newGuest(t).install(schema.RoleWorker, true)
	g.write("/proc/swaps", "Filename\n/swap.img\n")
	g.write("/proc/sys/net/ipv4/ip_forward", "0\n")
	g.write("/sys/class/dmi/id/product_uuid", "ab-12\n")
	g.must(os.RemoveAll(g.root + "/sys/module/br_netfilter"))
	g.must(os.RemoveAll(g.root + "/var/lib/cloud"))
	equal(t, "calls", g.boot(true), []string{"swapoff -a", "systemctl -q mask swap.target", "modprobe br_netfilter", enableKubelet, "kubeadm join"})
	equal(t, "forwarding", g.read("/proc/sys/net/ipv4/ip_forward")+g.read("/etc/sysctl.d/90-planctl.conf"), "1\nnet/ipv4/ip_forward = 1\n")
	if given := g.read("/given"); !strings.Contains(given, "'libvirt://ab-12'") {
		t.Errorf("the firmware's ID is not in %s", given)
	}
}

func TestAWrongImageFailsBeforeAnyWait(t *testing.T) {
	for cause, spoil := range map[string]func(*guest){
		"this image has kubeadm 1.34.30, and the plan's kubernetesVersion is 1.34.3":   func(g *guest) { g.write("/version", "v1.34.30") },
		"this image has no kubeadm: use one that has it, or install it with cloudInit": func(g *guest) { g.must(os.Remove(g.root + "/bin/kubeadm")) },
	} {
		g := newGuest(t).install(schema.RoleWorker, false)
		spoil(g)
		equal(t, "calls", g.boot(false), nil)
		g.wantReport(cause)
	}
}

func TestAFailedJoinSaysWhyInOneLine(t *testing.T) {
	const trace = "To see the stack trace of this error execute with --v=5 or higher\n"
	for output, cause := range map[string]string{
		"error execution phase preflight: [preflight] Some fatal errors occurred:\n\t[ERROR NumCPU]: 1 is too few\n\t[ERROR Mem]: too little\n" +
			"[preflight] If you know what you are doing\n" + trace: "[ERROR NumCPU]: 1 is too few; [ERROR Mem]: too little",
		"[preflight] Running\nerror: error execution phase a: bad " + testToken + "\n\tand\x1b " + testKey + "\n" + trace: "error execution phase a: bad (secret) and  (secret)",

		"one\nunknown flag":      "unknown flag",
		strings.Repeat("x", 999): strings.Repeat("x", 400-len("kubeadm join: ")),
	} {
		g := newGuest(t).install(schema.RoleCtlplane, true)
		g.write("/output", output)
		g.write("/kubeadm", `printf %s "$(<"$ROOT/output")" >&2; exit 1`)
		equal(t, "calls", g.boot(false), []string{enableKubelet, enableKeepalived, "kubeadm join"})
		g.wantReport("kubeadm join: " + cause)
		equal(t, "calls at the next boot", g.boot(false), nil)
		g.wantReport("kubeadm join: " + cause)
	}
}

func TestANodeIsHealthyWithItsAPIAndItsEtcd(t *testing.T) {
	port := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)
	}
	// Nothing can listen on port 0.
	well, unwell, closed := port(http.StatusOK), port(http.StatusServiceUnavailable), "0"
	for ports, want := range map[[2]string]bool{{well, well}: true, {well, unwell}: false, {well, closed}: false, {closed, well}: false} {
		if err := exec.Command("bash", "kubeadm_healthy.sh", "127.0.0.1", ports[0], ports[1]).Run(); (err == nil) != want {
			t.Errorf("with the ports %v it ends with %v", ports, err)
		}
	}
}
