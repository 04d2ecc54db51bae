package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"

	"github.com/planctl/planctl/internal/sandbox"
)

const elasticPlans = `package plans
fleet: name: "acme"
site: east: openstack: {cloud: "sandbox", externalNetwork: "public"}
cluster: [string]: {site: "east", machine: {image: "rhcos", flavor: "m1.large"}, ready: "running", nodes: ctlplane: {}}
cluster: shop: nodes: worker: {autoscale: {min: 0, max: 6}, labels: tier: "web", taints: [{key: "web", effect: "NoSchedule"}]}
cluster: bank: nodes: vault: {role: "worker", autoscale: {min: 1, max: 2}}
`

const (
	workers = `{"id": "worker"}`
	running = `"instanceState":1`
)

// An elasticFleet is a sandbox with two clusters, for which real processes of planctl are started.
type elasticFleet struct {
	t     *testing.T
	cloud *sandbox.Cloud
	dir   string
}

func newElasticFleet(t *testing.T) elasticFleet {
	t.Parallel()
	f := elasticFleet{t, sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1}), t.TempDir()}
	server := httptest.NewServer(f.cloud)
	t.Cleanup(server.Close)
	f.write("clouds.yaml", string(sandbox.CloudsYAML(server.URL)))
	f.write("plan.cue", elasticPlans)
	f.run("keygen", "--out", "own.key")
	f.run("sync", "--yes")
	return f
}

func (f elasticFleet) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f elasticFleet) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name)) // What is missing shows in what is expected of it.
	return string(text)
}

func (f elasticFleet) command(args ...string) *exec.Cmd {
	cmd := exec.Command("planctl", args...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "OS_CLIENT_CONFIG_FILE="+filepath.Join(f.dir, "clouds.yaml"))
	return cmd
}

func (f elasticFleet) run(args ...string) string {
	f.t.Helper()
	var stderr strings.Builder
	cmd := f.command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		f.t.Fatalf("planctl %q: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

// serve starts a daemon, and returns where it answers autoscalers.
func (f elasticFleet) serve(key string) (address string, kill func()) {
	log, err := os.CreateTemp(f.dir, "log")
	if err != nil {
		f.t.Fatal(err)
	}
	defer log.Close()
	cmd := f.command("serve", "--dir", ".", "--age-key", key, "--listen", "127.0.0.1:0", "--autoscaler-listen", "127.0.0.1:0", "--interval", "200ms")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		f.t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	f.t.Cleanup(func() {
		if kill(); f.t.Failed() {
			f.t.Log(f.read(filepath.Base(log.Name())))
		}
	})
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		text := f.read(filepath.Base(log.Name()))
		if found := regexp.MustCompile(`"answering autoscalers" address=(\S+)`).FindStringSubmatch(text); found != nil && strings.Contains(text, "read the plans") {
			return found[1], kill
		}
	}
	f.t.Fatal("the daemon does not start")
	return "", nil
}

func (f elasticFleet) certificate(cluster, key string) *tls.Config {
	return tlsOf(f.t, f.run("render", "autoscaler", cluster, "--age-key", key, "--address", "planctl.example.com:9465", "--image", "autoscaler"))
}

// client returns that of shop, once the daemon knows the cluster.
func (f elasticFleet) client(address string) autoscalerClient {
	c := dialAsAutoscaler(f.t, address, credentials.NewTLS(f.certificate("shop", "own.key")))
	c.awaits("NodeGroups", `{}`, `"worker"`, 1)
	return c
}

// node returns one as the autoscaler names it.
func (f elasticFleet) node(name string) string {
	i := slices.IndexFunc(f.cloud.Servers(), func(s sandbox.Server) bool { return s.Name == name })
	return fmt.Sprintf(`{"providerID": "openstack:///%s", "name": %q}`, f.cloud.Servers()[i].ID, name)
}

func (f elasticFleet) expectWorkers(want ...string) {
	f.t.Helper()
	var got []string
	for _, server := range f.cloud.Servers() {
		if index, isWorker := strings.CutPrefix(server.Name, "shop-worker-"); isWorker {
			got = append(got, index)
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("shop has the workers %q, want %q", got, want)
	}
}

func deleting(nodes ...string) string {
	return `{"id": "worker", "nodes": [` + strings.Join(nodes, ",") + `]}`
}

func TestAnAutoscalerScalesFromZeroAndBack(t *testing.T) {
	f := newElasticFleet(t)
	address, _ := f.serve("own.key")
	c := f.client(address)
	c.answers("NodeGroups", `{}`, `{"nodeGroups":[{"id":"worker","maxSize":6}]}`)
	for _, method := range []string{"Refresh", "Cleanup", "GPULabel", "GetAvailableGPUTypes"} {
		c.answers(method, `{}`, `{}`)
	}
	c.refuses("NodeGroupGetOptions", `{}`, "Unimplemented")

	var template struct{ NodeInfo, NodeBytes []byte }
	var node corev1.Node
	if json.Unmarshal([]byte(c.must("NodeGroupTemplateNodeInfo", workers)), &template) != nil || node.Unmarshal(template.NodeBytes) != nil {
		t.Fatal("the template is no Node")
	}
	got := fmt.Sprint(node.Status.Allocatable.Cpu(), " ", node.Status.Allocatable.Memory(), " ", node.Labels["tier"], " ", node.Spec.Taints[0].ToString())
	if want := "4 15300Mi web web:NoSchedule"; got != want || !slices.Equal(template.NodeInfo, template.NodeBytes) {
		t.Errorf("the template has %s, want %s in both fields", got, want)
	}

	c.refuses("NodeGroupIncreaseSize", `{"id": "worker", "delta": 7}`, "its plan allows 0 to 6")
	c.refuses("NodeGroupIncreaseSize", `{"id": "worker", "delta": -1}`, "above 0")
	c.must("NodeGroupIncreaseSize", `{"id": "worker", "delta": 3}`)
	c.answers("NodeGroupTargetSize", workers, `{"targetSize":3}`)
	c.awaits("NodeGroupNodes", workers, running, 3)
	c.answers("NodeGroupForNode", `{"node": `+f.node("shop-worker-1")+`}`, `{"nodeGroup":{"id":"worker","maxSize":6}}`)
	c.answers("NodeGroupForNode", `{"node": `+f.node("shop-ctlplane-0")+`}`, `{"nodeGroup":{}}`)

	first := f.node("shop-worker-0")
	c.refuses("NodeGroupDecreaseTargetSize", `{"id": "worker", "delta": -1}`, "deletes none")
	c.refuses("NodeGroupDeleteNodes", deleting(first, f.node("shop-ctlplane-0")), "is no node of worker")
	c.refuses("NodeGroupDeleteNodes", deleting(f.node("bank-vault-0")), "is no node of worker")
	unregistered := regexp.MustCompile(`"(openstack:[^"]+)", "name": "[^"]+"`).ReplaceAllString(first, `"$1", "name": "$1"`)
	c.refuses("NodeGroupDeleteNodes", deleting(unregistered), "may only lack the provider ID")

	// A repeat while the VM is still there lowers the count no further.
	release := f.cloud.Intercept(sandbox.Always(`DELETE /compute/v2.1/servers/`, sandbox.Fault{Status: http.StatusConflict}))
	c.must("NodeGroupDeleteNodes", deleting(first, first))
	c.must("NodeGroupDeleteNodes", deleting(first))
	c.answers("NodeGroupTargetSize", workers, `{"targetSize":2}`)
	c.awaits("NodeGroupNodes", workers, `"instanceState":3`, 1)
	release()
	c.awaits("NodeGroupNodes", workers, `"id"`, 2)
	f.expectWorkers("1", "2")

	f.run("pause", "shop", "--reason", "a look", "--yes")
	c.refuses("NodeGroupDeleteNodes", deleting(f.node("shop-worker-1")), "a look")
	c.awaits("NodeGroups", `{}`, `"minSize":2,"maxSize":2`, 1)
	f.run("resume", "shop", "--yes")
	c.must("NodeGroupDeleteNodes", deleting(f.node("shop-worker-1"), f.node("shop-worker-2")))
	c.awaits("NodeGroupNodes", workers, `"id"`, 0)
	f.expectWorkers()
}

func TestAnAutoscalerLearnsThatThereIsNoRoom(t *testing.T) {
	f := newElasticFleet(t)
	address, _ := f.serve("own.key")
	c := f.client(address)
	for _, cause := range []string{"quota is short", "No valid host"} {
		f.cloud.SetQuota(sandbox.Project, "instances", map[string]int{"quota is short": 3, "No valid host": 9}[cause])
		f.cloud.SetQuirks(sandbox.Quirks{BuildOutcome: func(string) sandbox.BuildOutcome { return sandbox.NoValidHost }})
		c.must("NodeGroupIncreaseSize", `{"id": "worker", "delta": 2}`)
		reply := c.awaits("NodeGroupNodes", workers, cause, 2)
		if strings.Count(reply, `"instanceErrorClass":1}`) != 2 || strings.Count(reply, `"instanceState":2`) != 2 {
			t.Fatalf("the instances are %s", reply)
		}
		// It then gives them up, by these IDs.
		var failed []string
		for _, id := range regexp.MustCompile(`"id":("[^"]+")`).FindAllStringSubmatch(reply, -1) {
			failed = append(failed, fmt.Sprintf(`{"providerID": %s, "name": %[1]s}`, id[1]))
		}
		c.must("NodeGroupDeleteNodes", deleting(failed...))
		c.answers("NodeGroupTargetSize", workers, `{}`)
		c.awaits("NodeGroupNodes", workers, `"id"`, 0)
	}
	f.run("sync", "--yes")
	f.expectWorkers()
}

func TestAnAutoscalersCertificateConfinesIt(t *testing.T) {
	f := newElasticFleet(t)
	f.run("keygen", "--out", "other.key")
	address, _ := f.serve("own.key")
	f.client(address)
	const increase = `{"id": "worker", "delta": 1}`

	foreign, anonymous, expired := f.certificate("shop", "other.key"), f.certificate("shop", "own.key"), tlsOf(t, f.run(
		"render", "autoscaler", "shop", "--age-key", "own.key", "--address", "127.0.0.1:1", "--image", "autoscaler", "--ttl", "1ns"))
	f.write("plan.cue", strings.Replace(elasticPlans, "acme", "other", 1))
	otherFleet := f.certificate("shop", "own.key")
	f.write("plan.cue", elasticPlans)
	anonymous.Certificates = nil
	for _, config := range []*tls.Config{foreign, otherFleet, anonymous, expired} {
		// It trusts the daemon, and shows what it has though the daemon names another CA.
		config.RootCAs = anonymous.RootCAs
		if own := config.Certificates; own != nil {
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
		}
		dialAsAutoscaler(t, address, credentials.NewTLS(config)).refuses("NodeGroupIncreaseSize", increase, "Unavailable")
	}
	dialAsAutoscaler(t, address, insecure.NewCredentials()).refuses("NodeGroupIncreaseSize", increase, "Unavailable")

	bank := dialAsAutoscaler(t, address, credentials.NewTLS(f.certificate("bank", "own.key")))
	bank.awaits("NodeGroups", `{}`, `{"nodeGroups":[{"id":"vault","minSize":1,"maxSize":2}]}`, 1)
	bank.refuses("NodeGroupIncreaseSize", increase, "bank has no autoscaled set")
	bank.refuses("NodeGroupDeleteNodes", `{"id": "vault", "nodes": [`+f.node("bank-vault-0")+`]}`, "its plan allows 1 to 2")
	f.client(address).answers("NodeGroupTargetSize", workers, `{}`)

	// While the age key is being rotated, either gives a certificate that works, and under any name.
	f.write("both.key", f.read("own.key")+f.read("other.key"))
	address, _ = f.serve("both.key")
	for _, key := range []string{"own.key", "other.key"} {
		config := f.certificate("shop", key)
		config.ServerName = "planctl.example.com"
		dialAsAutoscaler(t, address, credentials.NewTLS(config)).awaits("NodeGroups", `{}`, `"worker"`, 1)
	}
}

func TestAnIncreaseOutlivesTheDaemonThatTookIt(t *testing.T) {
	f := newElasticFleet(t)
	address, kill := f.serve("own.key")
	release := f.cloud.Intercept(sandbox.Always(`POST /compute/v2.1/servers$`, sandbox.Fault{Status: http.StatusForbidden}))
	f.client(address).must("NodeGroupIncreaseSize", `{"id": "worker", "delta": 2}`)
	kill()
	f.expectWorkers()
	release()
	f.cloud.SkipTime(time.Minute) // Its lease lapses.

	address, _ = f.serve("own.key")
	c := f.client(address)
	c.answers("NodeGroupTargetSize", workers, `{"targetSize":2}`)
	c.awaits("NodeGroupNodes", workers, running, 2)
	f.expectWorkers("0", "1")
}

func TestTwoReplicasLoseNoIncrease(t *testing.T) {
	f := newElasticFleet(t)
	var clients []autoscalerClient
	for range 2 {
		address, _ := f.serve("own.key")
		clients = append(clients, f.client(address))
	}
	var calls sync.WaitGroup
	for i := range 6 {
		calls.Go(func() {
			if _, err := clients[i%2].call("NodeGroupIncreaseSize", `{"id": "worker", "delta": 1}`); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	for _, c := range clients {
		c.awaits("NodeGroupNodes", workers, running, 6)
		c.answers("NodeGroupTargetSize", workers, `{"targetSize":6}`)
	}
	f.expectWorkers("0", "1", "2", "3", "4", "5")

	clients[0].must("NodeGroupDeleteNodes", deleting(f.node("shop-worker-2")))
	clients[1].awaits("NodeGroupNodes", workers, `"id"`, 5)
	f.expectWorkers("0", "1", "3", "4", "5")
}
