//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/planctl/planctl/test/e2e/harness"
)

const (
	ctlplaneTaint = "node-role.kubernetes.io/control-plane:NoSchedule"
	withWorkload  = `postInstall: ["workload.yaml"]`
)

func TestLabKubeletsFromAPush(t *testing.T) {
	c := newKubeCluster(t, "push", "10.91.0")
	repository := c.shell.RepositoryAt(c.path("origin.git"))
	if !c.has("plans/plan.cue") {
		c.shell.Write("plan.cue", c.host.Preamble(harness.LibvirtURI))
		repository.Push("Start the fleet")
	}
	daemon := c.shell.Serve(c.flags("--repo", repository.URL, "--interval", "2s")...)
	push := func(message string, p kubePlan) string {
		c.write(p)
		return repository.Push(message)
	}
	await := func(condition, commit string) {
		c.await("the cluster to be "+condition, func() error { return daemon.Reached(c.name, condition, commit) })
	}
	plan := kubePlan{ctlplanes: 1, workers: 1}.with(withWorkload,
		`nodes: worker: labels: {"node-role.kubernetes.io/worker": "", "example.com/tier": "web"}`,
		`nodes: worker: taints: [{key: "example.com/dedicated", value: "web", effect: "NoSchedule"}]`)

	c.stage("a push makes a ctlplane and a worker", func() {
		commit, pushed := push("Create the cluster", plan), time.Now()
		c.awaitReady(2)
		c.logf("FIGURE from the push to all Nodes Ready: %s", elapsed(pushed))
		await("converged", commit)
		c.logf("FIGURE from the push to converged: %s", elapsed(pushed))
	})
	c.stage("the Nodes are as planned", func() {
		nodes := c.expectNodes(2)
		worker := nodes[c.only("worker")]
		role, hasRole := worker.Labels["node-role.kubernetes.io/worker"]
		equal(t, "the worker's labels", fmt.Sprintf("%q %t %s", role, hasRole, worker.Labels["example.com/tier"]), `"" true web`)
		equal(t, "the worker's taints", planTaints(worker), []string{"example.com/dedicated=web:NoSchedule"})
		equal(t, "the ctlplane's taints", planTaints(nodes[c.only("ctlplane")]), []string{ctlplaneTaint})
	})
	c.stage("nothing outlives the joins", func() {
		c.expectNoJoinSecrets()
		for _, node := range c.host.Domains() {
			c.expectHarmlessUserData(node, daemon.Log())
		}
	})
	c.stage("a pod answers another through a Service", func() {
		web := c.expectService(c.only("worker"))
		equal(t, "the web server's log", c.awaitKubectl("logs", web.Name), "serving")
		for _, node := range c.host.Domains() {
			c.expectServingCertificate(node)
		}
	})

	plan.workers = 0
	c.stage("a scale-down drains the pod", func() {
		wasEvicted := c.watchEviction("web")
		await("converged", push("Do without workers", plan))
		wasEvicted()
	})
	c.stage("the pod runs on the ctlplane, and the diff is empty", func() {
		ctlplane := c.only("ctlplane")
		equal(t, "the ctlplane's taints", planTaints(c.expectNodes(1)[ctlplane]), nil)
		c.expectService(ctlplane)
		c.expectEmptyDiff()
	})
	c.stage("a teardown leaves nothing", func() {
		await("absent", push("Tear down", plan.with(`state: "absent"`)))
		equal(t, "the tombstones", len(c.host.Records()), 1)
		equal(t, "the host after the teardown", c.host.Inventory(), c.host.Records())
		if _, err := c.printKubeconfig(); err == nil {
			t.Fatal("the cluster's keys still give a kubeconfig")
		}
	})
	daemon.Stop()
}

// watchEviction returns a check that an app's pod has been evicted since, and not merely lost with its node.
// The check replays the pod's history, so nothing has to stay connected meanwhile.
func (c *kubeCluster) watchEviction(app string) (check func()) {
	pods := c.api().CoreV1().Pods(metav1.NamespaceDefault)
	options := metav1.ListOptions{LabelSelector: "app=" + app}
	c.await("the pods", func() error {
		list, err := pods.List(c.t.Context(), options)
		if err == nil {
			options.ResourceVersion = list.ResourceVersion
		}
		return err
	})
	return func() {
		c.t.Helper()
		options.TimeoutSeconds = new(int64(20))
		c.await("the history of "+app, func() error {
			history, err := pods.Watch(c.t.Context(), options)
			if err != nil {
				return err
			}
			defer history.Stop()
			for event := range history.ResultChan() {
				pod, ok := event.Object.(*corev1.Pod)
				switch {
				case !ok:
					return fmt.Errorf("%v", event.Object)
				case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" }):
					return nil
				case event.Type == watch.Deleted:
					c.t.Fatalf("%s has gone without an eviction: %+v", pod.Name, pod.Status.Conditions)
				}
			}
			return errors.New("it has no eviction")
		})
	}
}

// Three voters take all of two cores, so the log tells how far a run has come.
func TestLabKubeletsWithAnArbiter(t *testing.T) {
	c := newKubeCluster(t, "trio", "10.93.0")
	c.patience = 45 * time.Minute
	plan := kubePlan{ctlplanes: 2}.with(`nodes: arbiter: {replicas: 1, cpus: 1, memoryMiB: 1536}`)

	c.stage("three voters join", func() {
		began := time.Now()
		c.startSync(plan)
		for count := 1; count <= 3; count++ {
			c.awaitReady(count)
			c.logf("FIGURE %d of 3 Nodes are Ready after %s; the domains are %q", count, elapsed(began), c.host.Domains())
		}
		c.expectSyncToConverge()
		c.logf("FIGURE converged after %s", elapsed(began))
	})
	c.stage("the arbiter votes, and takes neither pods nor API traffic", func() {
		ctlplanes, arbiter := c.guests("ctlplane"), c.only("arbiter")
		nodes := c.expectNodes(3)
		equal(t, "the arbiter's taints", planTaints(nodes[arbiter]), []string{"node-role.kubernetes.io/arbiter:NoSchedule", ctlplaneTaint})
		var addresses []string
		for _, name := range ctlplanes {
			equal(t, "the taints of "+name, planTaints(nodes[name]), nil)
			addresses = append(addresses, c.host.Address(name))
		}
		c.expectVoters(append(ctlplanes, arbiter)...)
		c.expectAPIServers(addresses, c.host.Address(arbiter))
		c.expectNoJoinSecrets()
	})
}

// expectAPIServers waits for these addresses to be behind the Service kubernetes, where the other must not be.
func (c *kubeCluster) expectAPIServers(addresses []string, other string) {
	c.t.Helper()
	endpointSlices := c.api().DiscoveryV1().EndpointSlices(metav1.NamespaceDefault)
	c.await("the Service kubernetes to lead to "+strings.Join(addresses, " and "), func() error {
		list, err := endpointSlices.List(c.t.Context(), metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kubernetes"})
		if err != nil {
			return err
		}
		var found []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				found = append(found, endpoint.Addresses...)
			}
		}
		if slices.Contains(found, other) {
			c.t.Fatalf("the Service kubernetes leads to %s, among %q", other, found)
		}
		if slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(found, address) }) {
			return fmt.Errorf("it leads to %q", found)
		}
		return nil
	})
}
