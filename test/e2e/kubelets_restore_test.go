//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/test/e2e/harness"
)

// newBackedUpCluster returns one whose plans are in Git, and its plan: one ctlplane of earlierVersion, with backups in a folder.
func newBackedUpCluster(t *testing.T, name, subnet string) (*kubeCluster, kubePlan) {
	t.Helper()
	c := newKubeCluster(t, name, subnet, earlierVersion, kubeVersion)
	c.patience = 40 * time.Minute
	c.origin = c.shell.RepositoryAt(c.path("origin.git"))
	return c, kubePlan{version: earlierVersion, ctlplanes: 1}.with(fmt.Sprintf("backup: to: %q", c.path("backups")))
}

// The image of etcd 3.5 has no etcdutl, so this restores in another way than the upgraded cluster does.
func TestLabKubeletsAreRestoredAliveAndFromNothing(t *testing.T) {
	c, plan := newBackedUpCluster(t, "back", "10.89.0")

	c.stage("a sync makes a cluster of "+earlierVersion, func() { c.sync(plan) })
	c.stage("a backup is taken between two writes", c.backUpBetweenWrites)
	restored, old := plan.with(c.restoreLine()), c.read("ctlplane")
	c.stage("the diff says how old the backup is, and that the ctlplane goes", func() {
		c.expectOrder(c.expectRestoreDiff(restored), "update power "+old, "delete node "+old)
	})
	c.stage("the old ctlplane is off before the new one is made, and planctl is killed", func() {
		c.startApprovedSync(restored)
		c.killSyncAt("the new ctlplane's boot", func() error {
			if len(c.guests("ctlplane")) < 2 {
				return errors.New("it has no VM")
			}
			return nil
		})
		equal(t, "the old ctlplane", c.host.Virsh("domstate", old), "shut off")
	})
	c.stage("a new sync keeps it while the restored etcd starts, and is killed too", func() {
		c.startSync(restored)
		c.killSyncAt("the restore", func() error { return c.runsEtcd(old) })
		equal(t, "the old ctlplane", c.host.Virsh("domstate", old), "shut off")
	})
	c.stage("a third sync finishes the restore", func() { c.sync(restored) })
	c.stage("the cluster is as it was backed up", func() {
		c.expectRestored(1)
		c.expectBackupFor("restore")
		c.expectSettled(restored)
	})

	c.stage("a teardown leaves the backups", func() { c.tearDownBackedUp(restored) })
	c.stage("the diff restores onto the empty site", func() { c.expectRestoreDiff(restored) })
	c.stage("a sync makes the cluster from the backup", func() {
		c.startApprovedSync(restored)
		c.expectSyncToConverge()
	})
	c.stage("it is as it was backed up again", func() {
		c.expectRestored(1)
		c.expectSettled(restored)
	})
	c.stage("a last teardown leaves the backups", func() { c.tearDownBackedUp(restored) })
}

// The ConfigMaps around the backup that is restored.
const (
	beforeBackup = "before-the-backup"
	afterBackup  = "after-the-backup"
)

var (
	backupName = regexp.MustCompile(`\w+-\d{8}-\d{6}`)
	backupAge  = regexp.MustCompile(`\d+ minutes old`)
)

func (c *kubeCluster) backupCommand(verb string, args ...string) string {
	c.t.Helper()
	output := c.shell.Planctl(0, slices.Concat([]string{"backup", verb, c.name, c.ageKey(), c.backupDir()}, args)...).Stdout
	c.logf("planctl backup %s:\n%s", verb, output)
	return output
}

// backUpBetweenWrites keeps what a restore is later compared with.
func (c *kubeCluster) backUpBetweenWrites() {
	c.createConfigMap(beforeBackup)
	began := time.Now()
	name := backupName.FindString(c.backupCommand("now"))
	c.logf("FIGURE planctl backup now took %s", elapsed(began))
	if name == "" {
		c.t.Fatal("planctl backup now has not named the backup")
	}
	expectText(c.t, c.backupCommand("list"), name)
	c.backupCommand("verify", name)
	c.createConfigMap(afterBackup)

	_, revision := c.configMaps()
	c.save("backup", name)
	c.save("revision", strconv.FormatInt(revision, 10))
	c.save("ctlplane", c.only("ctlplane"))
	c.save("old.kubeconfig", c.read("kubeconfig"))
}

func (c *kubeCluster) createConfigMap(name string) {
	c.t.Helper()
	c.awaitKubectl("delete", "configmap", name, "--ignore-not-found")
	c.awaitKubectl("create", "configmap", name, "--from-literal", "name="+name)
}

func (c *kubeCluster) restoreLine() string { return fmt.Sprintf("restore: %q", c.read("backup")) }

// expectBackupFor demands one in the list that planctl has taken by itself, for this reason.
func (c *kubeCluster) expectBackupFor(reason string) {
	c.t.Helper()
	expectText(c.t, c.backupCommand("list"), reason)
}

func (c *kubeCluster) destroyCtlplanes(plan kubePlan) {
	for _, name := range c.guests("ctlplane") {
		c.host.Virsh("destroy", name)
		c.host.Virsh("undefine", name)
	}
	c.write(plan)
	c.awaitDocument("diff", "a hold that names the restore", func(diff harness.Cluster) error {
		if !slices.ContainsFunc(diff.Actions, func(a harness.Action) bool {
			return a.HoldCode == "quorum" && strings.Contains(a.Held, "restore") && strings.Contains(a.Held, "docs/how-to/recover.md")
		}) {
			return errors.New("there is none")
		}
		return nil
	})
}

// expectRestoreDiff demands that nothing runs without approval, and that the diff names the age.
func (c *kubeCluster) expectRestoreDiff(restored kubePlan) harness.Cluster {
	c.t.Helper()
	diff := c.approval(restored)
	check := c.expectOrder(diff, "update backup "+c.read("backup"))[0]
	if check.HoldCode != "approval" || !backupAge.MatchString(check.Reason) {
		c.t.Fatalf("the restore is not held for approval with the backup's age: %+v", check)
	}
	for _, a := range diff.Actions {
		if a.Held == "" && (a.Kind == "node" || a.Kind == "power") {
			c.t.Fatalf("this needs no approval: %+v", a)
		}
	}
	return diff
}

// expectRestored takes the number of Nodes, of which none may be stale.
func (c *kubeCluster) expectRestored(nodes int) {
	c.t.Helper()
	stored, revision := c.configMaps()
	equal(c.t, "whether the earlier write is there", stored[beforeBackup], true)
	equal(c.t, "whether the later write is there", stored[afterBackup], false)
	if c.has("acknowledged") {
		for name := range strings.FieldsSeq(c.read("acknowledged")) {
			equal(c.t, "whether "+name+" is there", stored[name], true)
		}
	}
	last, err := strconv.ParseInt(c.read("revision"), 10, 64)
	c.must(err)
	// Time alone would take it past the last one, but not this far.
	if revision < last+1_000_000 {
		c.t.Fatalf("the revision is %d, and clients have seen %d", revision, last)
	}
	c.logf("FIGURE the revision went from %d to %d", last, revision)
	defer func() {
		if !c.t.Failed() {
			c.save("revision", strconv.FormatInt(revision, 10)) // A second restore has to pass the first.
		}
	}()
	equal(c.t, "what the old kubeconfig reads",
		c.awaitKubectl("--kubeconfig", c.path("old.kubeconfig"), "get", "configmap", beforeBackup, "-o", "jsonpath={.data.name}"), beforeBackup)

	c.expectNodes(nodes)
	ctlplane := c.only("ctlplane")
	c.expectVoters(ctlplane)
	c.expectAPIServers([]string{c.host.Address(ctlplane)}, "")
	c.expectNoJoinSecrets()
	if old := c.read("ctlplane"); old != ctlplane {
		equal(c.t, "the address of "+old, c.host.Address(old), "")
		if volumes := c.host.Volumes(); strings.Contains(strings.Join(volumes, " "), old) {
			c.t.Fatalf("%s has left a volume, among %q", old, volumes)
		}
	}
}

func (c *kubeCluster) tearDownBackedUp(p kubePlan) {
	before := c.backupCommand("list")
	c.sync(p.with(`state: "absent"`))
	equal(c.t, "the host after the teardown", c.host.Inventory(), c.host.Records())
	c.write(p)
	equal(c.t, "the backups after the teardown", backupName.FindAllString(c.backupCommand("list"), -1), backupName.FindAllString(before, -1))
}
