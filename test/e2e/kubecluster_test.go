//go:build lab

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A kubeCluster is a kubeadm cluster that planctl makes in a kubeLab.
type kubeCluster struct {
	*kubeLab
	shell *harness.Shell
	// subnet is the first three numbers of the nodes' /24.
	subnet string
	// config and client are nil until api has run.
	config *rest.Config
	client kubernetes.Interface
	writer *configMapWriter
	// origin, if set, gets each plan that is written as a commit.
	origin *harness.Repository
}

func newKubeCluster(t *testing.T, name, subnet string, versions ...string) *kubeCluster {
	t.Helper()
	c := &kubeCluster{kubeLab: newKubeLab(t, name, versions...), subnet: subnet}
	c.shell = c.host.Shell()
	c.shell.Dir, c.shell.JobLimit = c.path("plans"), 2*time.Hour
	c.shell.Echo = c.echo
	c.must(os.MkdirAll(c.shell.Dir, 0o700))
	c.must(os.MkdirAll(c.path("backups"), 0o700))
	if !c.has("age.key") {
		c.shell.Planctl(0, "keygen", "--out", c.path("age.key"))
	}
	t.Cleanup(c.showCluster)
	return c
}

// A kubePlan is what differs between the plans of these tests.
type kubePlan struct {
	// version is kubeVersion and image the lab's, unless they are set.
	version, image     string
	ctlplanes, workers int
	// more goes into the cluster's braces.
	more []string
}

func (p kubePlan) with(lines ...string) kubePlan {
	p.more = slices.Concat(p.more, lines)
	return p
}

// labKubeadm is a plan's kubeadm block for the lab's guests. network.yaml routes these ranges.
const labKubeadm = `kubeadm: {cni: "network.yaml", config: "kubeadm.yaml", patches: "patches", podCIDR: "10.244.0.0/16", serviceCIDR: "10.96.0.0/12"}`

// copyLabKubeadm puts the files that labKubeadm names into a shell's folder.
func copyLabKubeadm(t *testing.T, shell *harness.Shell) {
	t.Helper()
	shell.Run(0, "cp", "-r", absolute(t, kubeLabDir+"/network.yaml"), absolute(t, kubeLabDir+"/kubeadm.yaml"), absolute(t, kubeLabDir+"/patches"), ".")
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

const kubePlanText = `
cluster: %s: {
	site:    "home"
	protect: false
	undersized: true
	machine: {image: %q, kubernetesVersion: %q, cpus: 1, memoryMiB: 1536, sshKeys: [%q]}
	network: {cidr: "%s.0/24", router: false}
	` + labKubeadm + `
	nodes: ctlplane: replicas: %d
	nodes: worker: {replicas: %d, cpus: 1, memoryMiB: 1024}
	%s
}
`

// write writes the plan and its files, and has them validated, which a daemon would only log.
func (c *kubeCluster) write(p kubePlan) {
	c.t.Helper()
	copyLabKubeadm(c.t, c.shell)
	c.shell.Run(0, "cp", absolute(c.t, "testdata/workload.yaml"), ".")
	c.shell.Write("plan.cue", c.host.Preamble(harness.LibvirtURI)+fmt.Sprintf(kubePlanText,
		c.name, cmp.Or(p.image, c.image), cmp.Or(p.version, kubeVersion), c.read("ssh.pub"), c.subnet, p.ctlplanes, p.workers, strings.Join(p.more, "\n\t")))
	c.shell.Planctl(0, "validate", c.ageKey())
	if c.origin != nil {
		c.origin.Push("Change the plan")
	}
}

func (c *kubeCluster) ageKey() string { return "--age-key=" + c.path("age.key") }

func (c *kubeCluster) backupDir() string { return "--backup-dir=" + c.path("backups") }

// flags returns a command with what it needs to build the cluster.
func (c *kubeCluster) flags(command ...string) []string {
	return append(command, c.ageKey(), "--image-dir="+filepath.Dir(c.image), c.backupDir())
}

// endpoint is the default one: a virtual IP at the subnet's second address.
func (c *kubeCluster) endpoint() string { return net.JoinHostPort(c.subnet+".2", "6443") }

// startSync starts a sync that gives up, and says why, just before the test would.
func (c *kubeCluster) startSync(p kubePlan, flags ...string) {
	c.t.Helper()
	c.write(p)
	c.job = c.shell.Start(append(c.flags("sync", "--yes", "--timeout", (c.patience-time.Minute).String()), flags...)...)
}

// endOfSync waits for the sync, and returns its exit status and all that it printed.
func (c *kubeCluster) endOfSync() (status int, output string) {
	c.t.Helper()
	job := c.job
	c.job = nil
	c.await("the sync to end", func() error {
		var ended bool
		if status, ended = job.Ended(); !ended {
			return errors.New("it still runs")
		}
		return nil
	})
	return status, job.Wait(status)
}

func (c *kubeCluster) expectSyncToConverge() {
	c.t.Helper()
	status, _ := c.endOfSync()
	equal(c.t, "the exit status of the sync", status, 0)
}

func (c *kubeCluster) sync(p kubePlan) {
	c.t.Helper()
	c.startSync(p)
	c.expectSyncToConverge()
}

// killSyncAt sends the sync SIGKILL once reached returns nil.
func (c *kubeCluster) killSyncAt(moment string, reached func() error) {
	c.t.Helper()
	c.await(moment, func() error {
		if status, ended := c.job.Ended(); ended {
			c.t.Fatalf("the sync has ended with the status %d, before %s", status, moment)
		}
		return reached()
	})
	c.job.Kill()
	c.job.Wait(harness.Killed)
	c.job = nil
	c.logf("killed planctl during %s", moment)
}

// expectEmptyDiff tries again only while the diff has no action, as when the API was too slow to be checked.
func (c *kubeCluster) expectEmptyDiff() {
	c.t.Helper()
	c.await("an empty diff", func() error {
		output, err := c.shell.Ask(c.flags("diff", "-o", "json")...)
		var document harness.Document
		if json.Unmarshal(output, &document) != nil {
			c.t.Fatalf("the diff is %q: %v", output, err)
		}
		if cluster := document.Cluster(c.name); len(cluster.Actions) > 0 && cluster.Condition != "unknown" {
			c.t.Fatalf("the diff is not empty: %+v", cluster)
		}
		return err
	})
}

// awaitDocument waits for the JSON of diff or status to pass a check, as it may not when the API is slow.
func (c *kubeCluster) awaitDocument(command, what string, check func(harness.Cluster) error) (cluster harness.Cluster) {
	c.t.Helper()
	c.await(what, func() error {
		output, err := c.shell.Ask(c.flags(command, "-o", "json")...)
		var document harness.Document
		if json.Unmarshal(output, &document) != nil {
			c.t.Fatalf("the %s is %q: %v", command, output, err)
		}
		cluster = document.Cluster(c.name)
		if err := check(cluster); err != nil {
			return fmt.Errorf("%w: %+v", err, cluster)
		}
		return nil
	})
	return cluster
}

// approval waits for a diff that asks for one, logs it, and keeps its digest for startApprovedSync.
func (c *kubeCluster) approval(p kubePlan) harness.Cluster {
	c.t.Helper()
	c.write(p)
	cluster := c.awaitDocument("diff", "a diff that asks for approval", func(cluster harness.Cluster) error {
		if cluster.Digest == "" || cluster.Holds("unknown") {
			return errors.New("it has no digest, or lacks an answer")
		}
		return nil
	})
	c.logf("planctl diff:\n%s", c.shell.Planctl(1, c.flags("diff")...).Stdout)
	c.save("digest", cluster.Digest)
	return cluster
}

func (c *kubeCluster) startApprovedSync(p kubePlan) {
	c.t.Helper()
	c.startSync(p, "--approve", c.read("digest"))
}

// expectSettled demands an empty diff, and that a sync writes nothing.
func (c *kubeCluster) expectSettled(p kubePlan) {
	c.t.Helper()
	c.expectEmptyDiff()
	c.startSync(p)
	status, output := c.endOfSync()
	equal(c.t, "the exit status of a sync with nothing to do", status, 0)
	expectText(c.t, output, ", 0 writes in ")
}

// guests returns the names of a set's domains.
func (c *kubeCluster) guests(set string) []string {
	return slices.DeleteFunc(c.host.Domains(), func(name string) bool { return !strings.HasPrefix(name, c.name+"-"+set+"-") })
}

// only returns the name of a set's one domain.
func (c *kubeCluster) only(set string) string {
	c.t.Helper()
	names := c.guests(set)
	if len(names) != 1 {
		c.t.Fatalf("want one %s, got %q", set, names)
	}
	return names[0]
}

// showCluster logs what the API of a failed test knows.
func (c *kubeCluster) showCluster() {
	if !c.t.Failed() || !c.has("kubeconfig") {
		return
	}
	for _, question := range []string{
		"get nodes,pods,csr --all-namespaces -o wide",
		"get secrets --namespace kube-system",
		"get events --all-namespaces --field-selector type=Warning --sort-by .lastTimestamp",
	} {
		answer, err := c.kubectl(strings.Fields(question)...)
		c.logf("kubectl %s:\n%s", question, cmp.Or(answer, fmt.Sprint(err)))
		if err != nil {
			return
		}
	}
}
