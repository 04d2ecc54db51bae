//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

const (
	// earlierVersion is a minor behind kubeVersion, and has etcd 3.5 where that has 3.6.
	earlierVersion = "1.33.4"
	skippedVersion = "1.35.0"
	// coreDNSTag and etcdTag are kubeadm's for kubeVersion.
	coreDNSTag = "v1.12.1"
	etcdTag    = "3.6.5-0"
)

// Each image has the containers of both versions, as a pod of either may come to any node.
func TestLabKubeletsAreUpgradedAndRestored(t *testing.T) {
	c, base := newBackedUpCluster(t, "next", "10.95.0")
	base.workers = 1
	base = base.with(withWorkload)
	plan, skipped := base, base
	plan.version, plan.image = kubeVersion, kubeImage(t, kubeVersion, earlierVersion)
	skipped.version, skipped.image = skippedVersion, plan.image

	c.stage("a sync makes a cluster of "+earlierVersion, func() {
		c.sync(base)
		c.expectKubelets(2, earlierVersion)
		c.expectService(c.only("worker"))
	})
	c.stage("a skipped minor is refused", func() { c.refuseSkippedMinor(skipped) })
	c.stage("the diff shows the upgrade in its order", func() {
		diff := c.approval(plan)
		steps := c.expectOrder(diff, "create backup "+c.name, "update kubeadm-config "+c.name,
			"node "+c.only("ctlplane"), "update addons "+c.name, "node "+c.only("worker"))
		expectText(t, steps[1].Reason, earlierVersion, kubeVersion)
	})
	c.stage("it is approved, and planctl is killed while the new ctlplane joins", func() {
		c.killDuringCtlplaneJoin(func() { c.startApprovedSync(plan) })
	})
	c.stage("a new sync finishes the upgrade, with no new approval", func() {
		writer := c.keepWriting()
		c.sync(plan)
		writer.expectNoLoss()
	})
	c.stage("all is at "+kubeVersion, func() {
		c.expectUpgraded()
		c.expectVoters(c.only("ctlplane"))
		c.expectNoJoinSecrets()
		c.expectService(c.only("worker"))
		c.expectBackupFor("upgrade")
		c.expectCertificateExpiry()
		c.expectSettled(plan)
	})

	c.stage("a backup is taken between two writes", func() {
		c.save("worker", c.expectNodes(2)[c.only("worker")].Spec.ProviderID)
		c.backUpBetweenWrites()
	})
	c.stage("every ctlplane is destroyed, and the hold names the restore", func() { c.destroyCtlplanes(plan) })
	restored := plan.with(c.restoreLine())
	c.stage("the diff says how old the backup is", func() { c.expectRestoreDiff(restored) })
	c.stage("it is approved, and planctl is killed while the restored etcd starts", func() {
		c.startApprovedSync(restored)
		c.killSyncAt("the restore", func() error { return c.runsEtcd("") })
	})
	c.stage("a new sync finishes the restore", func() { c.sync(restored) })
	c.stage("the cluster is as it was backed up", func() { c.expectRestored(2) })
	c.stage("the old worker runs a new pod", func() {
		worker := c.only("worker")
		equal(t, "the worker's VM", c.expectNodes(2)[worker].Spec.ProviderID, c.read("worker"))
		old := c.awaitPod("web", worker)
		c.awaitKubectl("delete", "pod", old.Name, "--ignore-not-found")
		if c.expectService(worker).UID == old.UID {
			t.Fatal("the web server's pod is the old one")
		}
	})
	c.stage("the restore is done once", func() { c.expectSettled(restored) })
	c.stage("a teardown leaves the backups", func() { c.tearDownBackedUp(restored) })
}

// expectKubelets is expectNodes, and demands their version too.
func (c *kubeCluster) expectKubelets(count int, version string) {
	c.t.Helper()
	for name, node := range c.expectNodes(count) {
		equal(c.t, "the kubelet of "+name, node.Status.NodeInfo.KubeletVersion, "v"+version)
	}
}

func (c *kubeCluster) refuseSkippedMinor(skipped kubePlan) {
	inventory, settings := c.host.Inventory(), c.clusterConfiguration()
	c.startSync(skipped)
	status, output := c.endOfSync()
	equal(c.t, "the exit status of the refused sync", status, 1)
	expectText(c.t, output, "held (immutable)", "1.34", "after 0 writes")
	equal(c.t, "the host after the refusal", c.host.Inventory(), inventory)
	equal(c.t, "kubeadm-config after the refusal", c.clusterConfiguration(), settings)
}

func (c *kubeCluster) clusterConfiguration() string {
	c.t.Helper()
	return c.systemField("configmap/kubeadm-config", ".data.ClusterConfiguration")
}

// systemField returns a field of an object in kube-system.
func (c *kubeCluster) systemField(object, path string) string {
	c.t.Helper()
	return c.awaitKubectl("get", "--namespace", "kube-system", object, "-o", "jsonpath={"+path+"}")
}

// expectOrder demands that actions whose "VERB KIND NAME" ends in these words come in this order, and returns them.
func (c *kubeCluster) expectOrder(diff harness.Cluster, want ...string) (found []harness.Action) {
	c.t.Helper()
	left := diff.Actions
	for _, step := range want {
		i := slices.IndexFunc(left, func(a harness.Action) bool { return strings.HasSuffix(a.Verb+" "+a.Kind+" "+a.Name, step) })
		if i < 0 {
			c.t.Fatalf("the diff lacks %q at its place in %q: %+v", step, want, diff.Actions)
		}
		found, left = append(found, left[i]), left[i+1:]
	}
	return found
}

func (c *kubeCluster) expectUpgraded() {
	c.t.Helper()
	c.expectKubelets(2, kubeVersion)
	expectText(c.t, c.clusterConfiguration(), "kubernetesVersion: v"+kubeVersion)
	want := []string{"registry.k8s.io/coredns/coredns:" + coreDNSTag, "registry.k8s.io/etcd:" + etcdTag}
	for _, name := range []string{"apiserver", "controller-manager", "proxy", "scheduler"} {
		want = append(want, "registry.k8s.io/kube-"+name+":v"+kubeVersion)
	}
	c.await("the old pods to go", func() error {
		images := strings.Fields(c.systemField("pods", ".items[*].spec.containers[*].image"))
		images = slices.DeleteFunc(images, func(image string) bool { return !strings.HasPrefix(image, "registry.k8s.io/") })
		if found := slices.Compact(slices.Sorted(slices.Values(images))); !slices.Equal(found, want) {
			return fmt.Errorf("kube-system runs %q", found)
		}
		return nil
	})
	for _, addon := range []string{"daemonset/kube-proxy", "deployment/coredns"} {
		c.awaitKubectl("rollout", "status", "--namespace", "kube-system", addon)
	}
}

// expectCertificateExpiry demands that the status has that of the ctlplane, which kubeadm makes for a year.
func (c *kubeCluster) expectCertificateExpiry() {
	c.t.Helper()
	ctlplane := c.only("ctlplane")
	c.awaitDocument("status", "the certificate's expiry", func(status harness.Cluster) error {
		for _, node := range status.Nodes {
			if node.Name == ctlplane && !node.CertificateExpires.IsZero() {
				equal(c.t, "the days until it", time.Until(node.CertificateExpires).Round(24*time.Hour).Hours()/24, 365)
				return nil
			}
		}
		return errors.New("it is unknown")
	})
}
