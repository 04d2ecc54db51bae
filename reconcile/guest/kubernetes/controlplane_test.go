//go:build lab

package kubernetes_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/reconcile/guest"
	"github.com/planctl/planctl/reconcile/planner"
)

var secretPrefixes = []string{"/etcd-peer-", "/etcd-serving-", "/etcd-serving-metrics-"}

// A controlPlane plays OpenShift's etcd operator and the kubelets. Its members are real etcd
// processes, and an exec runs the real etcdctl.
type controlPlane struct {
	w       *world
	kubelet *httptest.Server

	mu       sync.Mutex
	running  map[string]*etcdProcess
	commands []string
	made     int
}

type etcdProcess struct {
	// address is its Node's own, by which the operator finds a Node's member.
	address, peer, client string
	kill                  func()
}

func newControlPlane(w *world, founders []string) *controlPlane {
	c := &controlPlane{w: w, running: map[string]*etcdProcess{}}
	c.kubelet = httptest.NewTLSServer(http.HandlerFunc(c.serveExec))
	w.Cleanup(c.kubelet.Close)
	for _, name := range founders {
		c.running[name] = c.newProcess()
	}
	for _, name := range founders {
		c.start(name, "new")
	}
	c.awaitHealth()
	return c
}

func (c *controlPlane) newProcess() *etcdProcess {
	c.made++
	address := fmt.Sprint("127.0.1.", c.made)
	return &etcdProcess{address: address, peer: "http://" + address + ":" + kubetest.FreePort(c.w), client: "http://127.0.0.1:" + kubetest.FreePort(c.w)}
}

func (c *controlPlane) start(name, state string) {
	var peers []string
	for other, p := range c.running {
		peers = append(peers, other+"="+p.peer)
	}
	w, p := c.w, c.running[name]
	// The strict check would refuse each change for five seconds after the last.
	p.kill = kubetest.Run(w, "etcd", "--name="+name, "--data-dir="+w.TempDir(), "--strict-reconfig-check=false",
		"--listen-peer-urls="+p.peer, "--initial-advertise-peer-urls="+p.peer, "--listen-client-urls="+p.client, "--advertise-client-urls="+p.client,
		"--initial-cluster="+strings.Join(peers, ","), "--initial-cluster-state="+state)
	w.join(name)
	w.api.Patch(w, nodes+"/"+name+"/status", `{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "ExternalIP", "address": %q}],
		"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, p.address, c.kubelet.Listener.Addr().(*net.TCPAddr).Port)
	w.run(etcdPods, "etcd-"+name, name, "labels: {k8s-app: etcd}, annotations: {kubernetes.io/config.mirror: x}")
	for _, prefix := range secretPrefixes {
		w.api.Create(w, etcdSecrets, `{metadata: {name: %s}}`, prefix[1:]+name)
	}
}

// learn adds a node as a learner, and returns its member's ID once it answers. Until then it has no
// name, and its address is not its VM's, so nothing would tell whose member it is.
func (c *controlPlane) learn(name string) string {
	p := c.newProcess()
	var added struct{ Member struct{ ID uint64 } }
	c.insist(&added, "member", "add", name, "--learner", "--peer-urls="+p.peer)
	c.mu.Lock()
	c.running[name] = p
	c.mu.Unlock()
	c.start(name, "existing")
	c.insist(nil, "endpoint", "status")
	return fmt.Sprintf("%x", added.Member.ID)
}

// admit adds a node as a learner, and promotes it.
func (c *controlPlane) admit(name string) {
	id := c.learn(name)
	kubetest.Eventually(c.w, name+" is promoted", func() bool {
		// A promotion can take effect and yet time out.
		output, err := c.command("etcdctl", "member", "promote", id).CombinedOutput()
		return err == nil || strings.Contains(string(output), "can only promote a learner member\n")
	})
	c.awaitHealth()
}

func (c *controlPlane) kill(name string) {
	c.mu.Lock()
	c.running[name].kill()
	delete(c.running, name)
	c.mu.Unlock()
	c.w.api.Delete(c.w, etcdPods+"/etcd-"+name)
}

// A rejoining is the operator at its worst: as soon as it can, it adds a learner for the Node of a
// voter that has left, for as long as that Node is there. The voter's etcd ends with its VM.
type rejoining struct {
	guest.Inspector
	plane      *controlPlane
	node, peer string
	off        bool
	learners   int
}

func (c *controlPlane) rejoin(node string) *rejoining {
	r := &rejoining{plane: c, node: node, peer: c.running[node].peer}
	c.w.wrap = func(inspector guest.Inspector) guest.Inspector {
		r.Inspector = inspector
		return r
	}
	return r
}

func (r *rejoining) Inspect(ctx context.Context, view planner.View) planner.GuestState {
	c := r.plane
	if !r.off && c.w.vm(r.node).Status != "ACTIVE" {
		c.kill(r.node)
		r.off = true
	}
	if len(c.names()) == 3 && c.w.api.Has(nodes+"/"+r.node) {
		c.insist(nil, "member", "add", r.node, "--learner", "--peer-urls="+r.peer)
		r.learners++
	}
	return r.Inspector.Inspect(ctx, view)
}

func (c *controlPlane) awaitHealth() { c.insist(nil, "endpoint", "health") }

func (c *controlPlane) command(args ...string) *exec.Cmd {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands = append(c.commands, strings.Join(args, " "))
	var endpoints []string
	for p := range maps.Values(c.running) {
		endpoints = append(endpoints, p.client)
	}
	cmd := exec.CommandContext(c.w.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "ETCDCTL_ENDPOINTS="+strings.Join(endpoints, ","))
	return cmd
}

func (c *controlPlane) insist(into any, args ...string) {
	kubetest.Eventually(c.w, "etcdctl "+strings.Join(args, " ")+" succeeds", func() bool {
		output, err := c.command(append([]string{"etcdctl", "--write-out=json"}, args...)...).Output()
		return err == nil && (into == nil || json.NewDecoder(bytes.NewReader(output)).Decode(into) == nil)
	})
}

func (c *controlPlane) ran(word string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.commands, func(command string) bool { return strings.Contains(command, word) })
}

func (c *controlPlane) names() map[uint64]string {
	var list struct {
		Members []struct {
			ID   uint64
			Name string
		}
	}
	c.insist(&list, "member", "list")
	names := map[uint64]string{}
	for _, m := range list.Members {
		names[m.ID] = m.Name
	}
	return names
}

func (c *controlPlane) members() string {
	return strings.Join(slices.Sorted(maps.Values(c.names())), " ")
}

func (c *controlPlane) leader() string {
	var answers []struct{ Status struct{ Leader uint64 } }
	c.insist(&answers, "endpoint", "status")
	return c.names()[answers[0].Status.Leader]
}

// serveExec is the kubelet's side of an exec, to which the API server passes the connection.
func (c *controlPlane) serveExec(out http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{Subprotocols: []string{"v4.channel.k8s.io"}}).Upgrade(out, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	var stdout, stderr bytes.Buffer
	cmd := c.command(r.URL.Query()["command"]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	status := `{"status": "Success"}`
	if cmd.Run() != nil {
		status = `{"status": "Failure", "message": "command terminated with non-zero exit code"}`
	}
	for _, message := range []string{"\x01", "\x01" + stdout.String(), "\x02" + stderr.String(), "\x03" + status} {
		_ = conn.WriteMessage(websocket.BinaryMessage, []byte(message))
	}
}
