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
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func generation(text string) string {
	return fmt.Sprintf(`nodes: ctlplane: files: [{path: "/etc/lab/generation", content: %q}]`, text)
}

// One cluster goes through all stages, as its start takes five minutes.
func TestLabKubeletsThroughTrouble(t *testing.T) {
	c := newKubeCluster(t, "long", "10.92.0")
	base := kubePlan{ctlplanes: 1, workers: 1}.with(withWorkload)
	plan := base.with(generation("first"))

	wrong := plan
	wrong.version, c.excused = "1.34.2", "1.34.2"
	c.stage("a kubeadm of another version ends the sync", func() { c.failOnVersion(wrong) })
	c.stage("the mended plan runs init, and planctl is killed", func() { c.killDuringInit(plan) })
	c.stage("planctl is killed during the worker's join", func() { c.killDuringWorkerJoin(plan) })
	c.stage("a new sync finishes the cluster", func() {
		c.sync(plan)
		c.expectNodes(2)
		c.expectNoJoinSecrets()
	})
	c.stage("a destroyed worker is repaired", func() { c.repairWorker(plan) })

	alone := plan
	alone.workers = 0
	c.stage("a disruption budget holds a drain, which is undone", func() { c.blockAndUndoDrain(plan, alone) })
	c.stage("the drain goes on once the budget is gone", func() { c.unblockDrain(alone) })

	base.workers = 0
	rolled := base.with(generation("second"), `nodes: ctlplane: update: "rolling"`)
	c.stage("planctl is killed while a second ctlplane joins", func() {
		c.killDuringCtlplaneJoin(func() { c.startSync(rolled) })
	})
	c.stage("a new sync replaces the lone ctlplane", func() {
		writer := c.keepWriting()
		c.sync(rolled)
		writer.expectNoLoss()
	})
	c.stage("the new ctlplane runs the cluster", func() {
		ctlplane := c.only("ctlplane")
		c.await("the ctlplane's file", func() error {
			text, err := c.ssh(ctlplane, "cat /etc/lab/generation")
			if err == nil {
				equal(t, "the ctlplane's generation", text, "second")
			}
			return err
		})
		c.expectNodes(1)
		c.expectVoters(ctlplane)
		c.expectNoJoinSecrets()
		c.expectHarmlessUserData(ctlplane, "")
		c.expectService(ctlplane)
		c.expectEmptyDiff()
	})
	c.stage("a teardown leaves nothing", func() {
		c.sync(rolled.with(`state: "absent"`))
		equal(t, "the host after the teardown", c.host.Inventory(), nil)
	})
}

func (c *kubeCluster) failOnVersion(wrong kubePlan) {
	defer func(patience time.Duration) { c.patience = patience }(c.patience)
	c.patience = 8 * time.Minute
	began := time.Now()
	c.startSync(wrong)
	status, output := c.endOfSync()
	c.logf("FIGURE the sync has ended after %s", elapsed(began))
	if status == 0 || strings.Contains(output, "Stopped by --timeout") {
		c.t.Fatalf("the sync has not ended because of the node; its status is %d", status)
	}
	if !slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.Contains(line, "kubeadm") && strings.Contains(line, wrong.version) && strings.Contains(line, kubeVersion)
	}) {
		c.t.Fatalf("no line of the sync has both versions of kubeadm; the consoles say %q", c.joinFailures())
	}
}

// killDuringInit kills the sync when etcd has started, which is a minute or two before init ends.
func (c *kubeCluster) killDuringInit(plan kubePlan) {
	c.startSync(plan)
	c.killSyncAt("kubeadm init", func() error { return c.runsEtcd("") })
	if _, err := c.printKubeconfig(); err == nil {
		c.t.Error("the kill came too late: planctl has the cluster's keys")
	}
}

// runsEtcd returns nil if etcd's peer port is open on any ctlplane but one.
func (c *kubeCluster) runsEtcd(except string) error {
	for _, node := range c.guests("ctlplane") {
		if node == except {
			continue
		}
		if conn, err := c.dial(c.host.Address(node), "2380"); err == nil {
			return conn.Close()
		}
	}
	return errors.New("no new ctlplane runs etcd")
}

func (c *kubeCluster) killDuringWorkerJoin(plan kubePlan) {
	c.startSync(plan)
	core := c.api().CoreV1()
	c.killSyncAt("the worker's join", func() error {
		workers := c.guests("worker")
		if len(workers) != 1 {
			return fmt.Errorf("the workers are %q", workers)
		}
		switch _, err := core.Nodes().Get(c.t.Context(), workers[0], metav1.GetOptions{}); {
		case err == nil:
			c.t.Error("the kill comes too late: the worker has its Node")
			return nil
		case !apierrors.IsNotFound(err):
			return err
		}
		userData, err := c.userData(workers[0])
		if err != nil {
			return err
		}
		id, _, _ := strings.Cut(bootstrapToken.FindString(userData), ".")
		_, err = core.Secrets(metav1.NamespaceSystem).Get(c.t.Context(), "bootstrap-token-"+id, metav1.GetOptions{})
		return err
	})
}

func (c *kubeCluster) repairWorker(plan kubePlan) {
	worker := c.only("worker")
	lost := c.expectNodes(2)[worker]
	c.host.Virsh("destroy", worker)
	c.host.Virsh("undefine", worker)
	c.sync(plan)
	if c.expectNodes(2)[c.only("worker")].UID == lost.UID {
		c.t.Fatal("the new worker has the lost one's Node")
	}
	c.expectNoJoinSecrets()
}

const webBudget = "keep-web"

// protectWeb gives the web server a disruption budget without room.
func (c *kubeCluster) protectWeb() {
	budgets := c.api().PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	c.await("the disruption budget", func() error {
		budget, err := budgets.Get(c.t.Context(), webBudget, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			budget, err = budgets.Create(c.t.Context(), &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: webBudget},
				Spec: policyv1.PodDisruptionBudgetSpec{
					MinAvailable: new(intstr.FromInt32(1)),
					Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
				},
			}, metav1.CreateOptions{})
		}
		if err == nil && budget.Status.CurrentHealthy != 1 {
			err = errors.New("it has not counted the pod")
		}
		return err
	})
}

func (c *kubeCluster) blockAndUndoDrain(plan, alone kubePlan) {
	worker := c.only("worker")
	web := c.awaitPod("web", worker)
	c.protectWeb()
	expect := func(when string, cordoned bool) {
		c.t.Helper()
		nodes := c.expectNodes(2)
		equal(c.t, "whether the worker is cordoned "+when, nodes[worker].Spec.Unschedulable, cordoned)
		equal(c.t, "the web server's pod "+when, c.awaitPod("web", worker).UID, web.UID)
	}

	c.startSync(alone.with(`drainTimeout: "30s"`))
	status, output := c.endOfSync()
	equal(c.t, "the exit status of the blocked sync", status, 1)
	expectText(c.t, output, "held (drain)", webBudget, web.Name)
	expect("while the drain is held", true)

	c.sync(plan)
	expect("after the revert", false)
}

func (c *kubeCluster) unblockDrain(alone kubePlan) {
	budgets := c.api().PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	worker, wasEvicted := c.only("worker"), c.watchEviction("web")
	c.startSync(alone)
	c.awaitNodes("the cordon", func(nodes map[string]corev1.Node) error {
		if !nodes[worker].Spec.Unschedulable {
			return errors.New("the worker takes pods")
		}
		return nil
	})
	c.await("the end of the budget", func() error {
		if err := budgets.Delete(c.t.Context(), webBudget, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	c.expectSyncToConverge()
	wasEvicted()
	c.expectNodes(1)
}

// killDuringCtlplaneJoin kills the sync when the new ctlplane's etcd has started, as a learner.
func (c *kubeCluster) killDuringCtlplaneJoin(startSync func()) {
	old := c.guests("ctlplane")[0] // a run that failed may have left its successor too
	c.keepWriting().awaitWrites()
	startSync()
	c.killSyncAt("the second ctlplane's join", func() error { return c.runsEtcd(old) })
	if both := c.guests("ctlplane"); len(both) != 2 || !slices.Contains(both, old) {
		c.t.Fatalf("want %s and its successor, got %q", old, both)
	}
}
