//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
	"github.com/planctl/planctl/test/e2e/player"
)

const (
	repairsAtOnce = `cluster: edge: nodes: worker: {repair: after: "1s", ready: {kubernetes: true, timeout: "1s"}}`
	// laterWorker takes the content of a file, by which it becomes outdated.
	laterWorker = `cluster: edge: nodes: infra: {role: "worker", replicas: 1, flavor: "m1.medium", update: "rolling", files: [{path: "/etc/motd", content: %q}]}`
)

// A clusterInUse is one that planctl has installed, with the parts of its plan that change.
type clusterInUse struct {
	*openShiftFleet
	cluster       *player.Cluster
	version, motd string
}

func TestLabOpenShiftAfterItsInstall(t *testing.T) {
	t.Parallel()
	c := &clusterInUse{openShiftFleet: newSandboxFleet(t), version: "4.22.3"}
	c.shell.Write("extra/namespace.yaml", extraManifest)
	c.change("Install")
	c.cluster = c.awaitBootstrap(nil)
	c.finishInstall(c.cluster)

	c.addWorker()
	c.askInVain()
	c.upgrade()
	c.followAnothersUpgrade()
	equal(t, "the installer's runs", len(c.installer.Runs("ignition-configs")), 1)
	c.stop()
}

func (c *clusterInUse) change(message string, more ...string) {
	c.t.Helper()
	plans := []string{edit(c.t, edit(c.t, onePush, "two-node-arbiter", "small"), "4.22.3", c.version)}
	if c.motd != "" {
		plans = append(plans, fmt.Sprintf(laterWorker, c.motd))
	}
	c.push(message, append(plans, more...)...)
}

// addWorker can only succeed with the cluster's own pointer config.
func (c *clusterInUse) addWorker() {
	before := serverIDs(c.project)
	c.must(c.cluster.RotateConfigServerCA())
	c.motd = "first"
	c.change("Add a worker")
	c.awaitConverged()
	equal(c.t, "the servers that have come or gone", c.changedSince(before), []string{"edge-infra-0"})
	equal(c.t, "whether it has a Node", c.cluster.API.Has("/api/v1/nodes/edge-infra-0"), true)
}

func (c *clusterInUse) changedSince(before map[string]string) (names []string) {
	now := serverIDs(c.project)
	all := maps.Clone(before)
	maps.Copy(all, now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return now[name] == before[name] })
}

func (c *clusterInUse) expectNotAsked() {
	c.t.Helper()
	equal(c.t, "the cluster's desiredUpdate", c.cluster.API.Field(c.t, "/apis/config.openshift.io/v1/clusterversions/version", "spec", "desiredUpdate"), "")
}

func (c *clusterInUse) awaitUpgrading(from, to string) {
	c.t.Helper()
	status := c.awaitStatus("the upgrade to "+to, func(s harness.Cluster) bool {
		_, target := c.cluster.Version()
		return target == to && s.OpenShift.Phase == "upgrading" && s.OpenShift.Detail == "Working towards "+to+": 700 of 900 done (77% complete)"
	})
	equal(c.t, "the versions", status.OpenShift.Version+" "+status.OpenShift.Target, from+" "+to)
	if status.Condition == "converged" {
		c.t.Fatal("the cluster is converged in the middle of its upgrade")
	}
}

func (c *clusterInUse) rebootTheRest() {
	c.t.Helper()
	c.await("the nodes to reboot", func() error {
		c.must(c.cluster.RebootNext())
		return c.cluster.Updated()
	})
}

func (c *clusterInUse) askInVain() {
	t := c.t
	c.must(c.cluster.Offer("4.22.4"))
	c.version = "4.22.9"
	c.change("Ask for a release that is not offered")
	_, held := c.awaitHold("upgrade 4.22.9", "blocked")
	mentions(t, held.Held, "4.22.4")
	c.expectNotAsked()

	const blocker = "Cluster operator etcd has no recent backup"
	c.must(c.cluster.BlockUpgrades(blocker))
	c.approveUpgrade("4.22.4")
	_, held = c.awaitHold("report upgrade 4.22.4", "blocked")
	mentions(t, held.Held, blocker)
	c.version = "4.22.3"
	c.change("Withdraw the request that the cluster refuses")
	c.awaitConverged()
	c.expectNotAsked()
	c.must(c.cluster.BlockUpgrades(""))
}

func (c *clusterInUse) approveUpgrade(version string) {
	c.t.Helper()
	c.version = version
	c.change("Upgrade")
	status, _ := c.awaitHold("create upgrade "+version, "approval")
	c.expectNotAsked()
	c.change("Approve", approval(status))
}

func (c *clusterInUse) upgrade() {
	t, before := c.t, serverIDs(c.project)
	c.approveUpgrade("4.22.4")
	c.awaitUpgrading("4.22.3", "4.22.4")
	mentions(t, c.planctl(0, "status"), "4.22.3 -> 4.22.4", "upgrading", "77% complete")
	mentions(t, c.get(clusterPage), "upgrading", "77% complete")
	mentions(t, c.get("/metrics"), `planctl_openshift_info{cluster="edge",target="4.22.4",version="4.22.3"} 1`)

	// The second to reboot is edge-worker-0, and it takes longer than repair would wait.
	c.must(c.cluster.RenderConfigs())
	c.must(c.cluster.RebootNext())
	c.motd = "second"
	c.change("Outdate a worker, and repair the others", repairsAtOnce)
	c.awaitHold("node edge-infra-0", "upgrade")
	c.awaitHold("node edge-worker-0", "upgrade")
	c.rebootTheRest()
	c.must(c.cluster.Break("edge-worker-1"))
	c.awaitHold("node edge-worker-1", "upgrade")
	equal(t, "the servers that the upgrade has changed", c.changedSince(before), []string{})

	c.must(c.cluster.CompleteUpgrade())
	c.awaitStatus("the repair", func(harness.Cluster) bool { return slices.Contains(c.changedSince(before), "edge-worker-1") })
	c.change("Give the new worker its time")
	equal(t, "the version", c.awaitConverged().OpenShift.Version, "4.22.4")
	after := serverIDs(c.project)
	for name, id := range before {
		equal(t, "whether "+name+" is replaced", after[name] != id, name == "edge-infra-0" || name == "edge-worker-1")
	}
}

func (c *clusterInUse) followAnothersUpgrade() {
	t, before := c.t, serverIDs(c.project)
	c.must(c.cluster.AskFor("4.22.5"))
	c.awaitUpgrading("4.22.4", "4.22.5")
	c.motd = "third"
	c.change("Outdate a worker")
	c.awaitStatus("the rollout to be paused", func(s harness.Cluster) bool { return s.Holds("upgrade") })

	// The cluster calls an upgrade complete while its workers still reboot.
	c.must(c.cluster.RenderConfigs())
	c.must(c.cluster.CompleteUpgrade())
	c.awaitStatus("the pause to outlast the upgrade", func(s harness.Cluster) bool { return s.OpenShift.Version == "4.22.5" && s.Holds("upgrade") })
	equal(t, "the servers that the upgrade has changed", c.changedSince(before), []string{})

	c.rebootTheRest()
	_, held := c.awaitHold("upgrade 4.22.4", "immutable")
	mentions(t, held.Held, `version: "4.22.5"`)
	c.version = "4.22.5"
	c.change("Follow the cluster")
	c.awaitConverged()
	equal(t, "the servers that the rollout has changed", c.changedSince(before), []string{"edge-infra-0", "edge-infra-1"})
}
