//go:build lab

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLabKubeletsOnDayTwo(t *testing.T) {
	c := newKubeCluster(t, "daytwo", "10.88.0")
	plan := kubePlan{ctlplanes: 1, workers: 1}.with(withWorkload)

	c.stage("a ctlplane and a worker run a pod", func() {
		c.sync(plan)
		c.expectService(c.only("worker"))
	})
	c.stage("node logs shows the console, and node ssh runs a command", func() {
		worker := c.only("worker")
		expectText(t, c.shell.Planctl(0, "node", "logs", worker, c.ageKey()).Stdout, worker)
		equal(t, "the host name", c.nodeSSH(worker, "hostname"), worker)
	})
	c.stage("node reboot drains the worker, and gives it back", func() {
		worker := c.only("worker")
		boot, wasEvicted := c.bootID(worker), c.watchEviction("web")
		c.request("reboot", worker)
		wasEvicted()
		node := c.expectNodes(2)[worker]
		equal(t, "whether it is cordoned", node.Spec.Unschedulable, false)
		equal(t, "whether Kubernetes had seen it boot anew", node.Status.NodeInfo.BootID != boot && node.Status.NodeInfo.BootID == c.bootID(worker), true)
		c.expectCleanShutdown(worker, true)
		c.expectService(worker)
	})
	c.stage("node reboot --hard brings a hung worker back", func() {
		worker := c.only("worker")
		boot := c.bootID(worker)
		c.nodeSSH(worker, "sudo systemd-run --on-active=1 systemctl halt --force --force")
		c.await("the worker to hang", func() error {
			if _, err := c.ssh(worker, "true"); err == nil {
				return fmt.Errorf("%s answers", worker)
			}
			return nil
		})
		c.request("reboot", worker, "--hard")
		equal(t, "whether it has booted anew", c.bootID(worker) != boot, true)
		c.expectCleanShutdown(worker, false)
		c.expectService(worker)
	})
	c.stage("node replace moves the pod to a new worker", func() {
		old, wasEvicted := c.only("worker"), c.watchEviction("web")
		c.request("replace", old)
		wasEvicted()
		equal(t, "whether the worker is another", c.only("worker") != old, true)
		c.expectNodes(2)
		c.expectService(c.only("worker"))
	})
	c.stage("the cluster sleeps", func() {
		c.save("data", rand.Text())
		c.nodeSSH(c.only("worker"), "echo "+c.read("data")+" > data")
		data := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "data-"}, Data: map[string]string{"value": c.read("data")}}
		c.await("a ConfigMap", func() error {
			_, err := c.api().CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(t.Context(), data, metav1.CreateOptions{})
			return err
		})
		began := time.Now()
		c.sync(plan.with(`state: "stopped"`))
		c.logf("FIGURE to sleep: %s", elapsed(began))
		for _, node := range c.host.Domains() {
			equal(t, "the state of "+node, c.host.Virsh("domstate", node), "shut off")
		}
		c.expectSettled(plan.with(`state: "stopped"`))
	})
	c.stage("it wakes with its data", func() {
		began := time.Now()
		c.sync(plan)
		c.logf("FIGURE to wake: %s", elapsed(began))
		for name, node := range c.expectNodes(2) {
			equal(t, "the boot that Kubernetes had seen of "+name, node.Status.NodeInfo.BootID, c.bootID(name))
		}
		equal(t, "the worker's file", c.nodeSSH(c.only("worker"), "cat data"), c.read("data"))
		expectText(t, c.awaitKubectl("get", "configmaps", "-o", "yaml"), c.read("data"))
		c.expectService(c.only("worker"))
		c.expectSettled(plan)
	})
}

// request runs node reboot or node replace to its end.
func (c *kubeCluster) request(args ...string) {
	c.t.Helper()
	began := time.Now()
	c.job = c.shell.Start(c.flags(append([]string{"node"}, append(args, "--yes")...)...)...)
	c.expectSyncToConverge()
	c.logf("FIGURE node %s: %s", strings.Join(args, " "), elapsed(began))
}

func (c *kubeCluster) nodeSSH(node, line string) (output string) {
	c.t.Helper()
	c.await("node ssh "+node, func() error {
		text, err := c.shell.Ask("node", "ssh", node, "--user", "debian", "-i", c.path("ssh"), "-o", "BatchMode=yes",
			"-o", "StrictHostKeyChecking=accept-new", "-o", "UserKnownHostsFile="+c.path("known_hosts"), "--", line)
		output = strings.TrimSpace(string(text))
		return err
	})
	return output
}

func (c *kubeCluster) bootID(node string) string {
	c.t.Helper()
	return c.nodeSSH(node, "cat /proc/sys/kernel/random/boot_id")
}

// expectCleanShutdown goes by libvirt's own log of why the domain has last ended.
func (c *kubeCluster) expectCleanShutdown(node string, want bool) {
	c.t.Helper()
	log := c.host.DomainLog(node)
	reason, _, _ := strings.Cut(log[strings.LastIndex(log, "shutting down, reason="):], "\n")
	equal(c.t, "whether the guest has shut down by itself, as in "+reason, strings.HasSuffix(reason, "=shutdown"), want)
}
