//go:build lab

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planctl/planctl/test/e2e/harness"
	"github.com/planctl/planctl/test/e2e/player"
)

const onePush = `cluster: edge: {
	site:     "east"
	template: "two-node-arbiter"
	loadBalancer: kind: "octavia"
	openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull-secret.json", manifests: ["extra/"]}
}
`

const extraManifest = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: made-by-the-plan\n"

func fromTemplate(t *testing.T, template, loadBalancer string) string {
	t.Helper()
	return edit(t, edit(t, onePush, "two-node-arbiter", template), `loadBalancer: kind: "octavia"`, loadBalancer)
}

func TestLabOpenShiftTemplatesOnTheSandbox(t *testing.T) {
	t.Parallel()
	const octavia, three = `loadBalancer: kind: "octavia"`, "ctlplane-0 ctlplane-1 ctlplane-2"
	for _, c := range []struct{ template, loadBalancer, nodes string }{
		{"single-node", `loadBalancer: kind: "vm"`, "ctlplane-0 lb-0"},
		{"compact", octavia, three},
		{"small", octavia, three + " worker-0 worker-1"},
		{"ha", "", three + " worker-0 worker-1 worker-2"},
		{"two-node-arbiter", octavia, "arbiter-0 ctlplane-0 ctlplane-1"},
	} {
		t.Run(c.template, func(t *testing.T) {
			t.Parallel()
			testOnePush(newSandboxFleet(t), fromTemplate(t, c.template, c.loadBalancer), c.nodes)
		})
	}
}

func TestLabOpenShiftByOnePush(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	zone := project.Name + ".example.com"
	zoneID := addZone(project, zone)
	f := newOpenShiftFleet(t, project, func(server harness.Object) []byte { return project.BootData(server.ID).UserData })
	plan := edit(t, onePush, `"example.com"`, fmt.Sprintf("%q", zone)) + fmt.Sprintf("cluster: edge: dns: zone: %q\n", zone)
	testOnePush(f, plan, "arbiter-0 ctlplane-0 ctlplane-1")

	names, public := recordsOfEdge(project, zoneID), project.FloatingIPs()[0].Floating
	equal(t, "the DNS names", slices.Sorted(maps.Keys(names)), []string{"*.apps", "api", "api-int", "edge-arbiter-0", "edge-ctlplane-0", "edge-ctlplane-1"})
	equal(t, "the addresses of api and *.apps", []string{names["api"], names["*.apps"]}, []string{public, public})
}

func addZone(project *harness.Project, zone string) (id string) {
	var made harness.Object
	project.Designate.Call(http.MethodPost, "zones", harness.Fields{"name": zone + ".", "email": "ops@example.com"}, &made)
	return made.ID
}

// recordsOfEdge returns the address of each name under the cluster's.
func recordsOfEdge(project *harness.Project, zoneID string) map[string]string {
	names := map[string]string{}
	for _, set := range records(project, zoneID) {
		if name, _, ours := strings.Cut(set.Name, ".edge."); ours {
			names[name] = strings.Join(set.Records, " ")
		}
	}
	return names
}

// testOnePush stops the install at each stage, to see what planctl makes of it.
func testOnePush(f *openShiftFleet, plan, nodes string) {
	t := f.t
	f.shell.Write("extra/namespace.yaml", extraManifest)
	f.push("Install", plan)
	f.await("the first VM", func() error {
		if status := f.status(); status.Digest != "" {
			t.Fatalf("one push is not enough: %+v", status)
		}
		if !slices.ContainsFunc(f.project.Servers(), func(server harness.Object) bool { return server.Name != "edge-lb-0" }) {
			return errors.New("there is none")
		}
		return nil
	})
	t.Logf("FIGURE push to the first VM: %.1f s", time.Since(f.pushed).Seconds())
	cluster := f.awaitBootstrap(nil)
	if !slices.ContainsFunc(slices.Collect(maps.Values(cluster.BootstrapFiles)), func(file []byte) bool { return strings.Contains(string(file), "made-by-the-plan") }) {
		t.Error("the plan's manifest has not reached bootstrap")
	}
	f.awaitPhase("bootstrapping", "console", "etcd", "ingress", "kube-apiserver", "machine-config")

	f.await("the voters", cluster.CompleteBootstrap)
	f.awaitStatus("planctl to miss the second signal", func(c harness.Cluster) bool { return strings.Contains(fmt.Sprint(c.Notes), "etcd/cluster") })
	f.awaitPhase("bootstrapping", "console", "ingress")
	f.must(cluster.RemoveBootstrapMember())
	f.awaitStatus("only the operators to be missing", func(c harness.Cluster) bool { return len(c.Actions) == 1 && c.Actions[0].Kind == "install" })
	f.awaitPhase("installing", "console", "ingress")
	shown := time.Now()
	expectInstallShown(f)
	f.played += time.Since(shown)

	f.await("the workers", cluster.CompleteInstall)
	status := f.awaitConverged()
	took := time.Since(f.pushed)
	t.Logf("FIGURE push to converged: %.1f s, of which the player and the test's own commands took %.1f s", took.Seconds(), f.played.Seconds())
	equal(t, "the phase and the version", status.OpenShift.Phase+" "+status.OpenShift.Version, "installed 4.22.3")
	mentions(t, f.get("/metrics"), `planctl_cluster_converged{cluster="edge"} 1`, `planctl_openshift_phase{cluster="edge",phase="installed"} 1`)
	equal(t, "the servers", strings.ReplaceAll(strings.Join(namesOf(f.project.Servers()), " "), "edge-", ""), nodes)
	equal(t, "what planctl dialled", f.player.Asked(), []string{f.project.FloatingIPs()[0].Floating + ":6443"})
	equal(t, "the installer's runs", len(f.installer.Runs("ignition-configs")), 1)
	expectBootstrapGone(f)
	f.stop(expectCredentials(f))
}

// awaitPhase waits for a phase in which just these operators are missing. The cluster must not be converged in it.
func (f *openShiftFleet) awaitPhase(phase string, operators ...string) {
	f.t.Helper()
	status := f.awaitStatus(fmt.Sprint("the phase ", phase, " without ", operators), func(c harness.Cluster) bool {
		var names []string
		for _, operator := range c.OpenShift.Operators {
			names = append(names, operator.Name)
		}
		return c.OpenShift.Phase == phase && slices.Equal(names, operators)
	})
	if status.Condition == "converged" || len(status.Errors) > 0 {
		f.t.Fatalf("in the phase %s the daemon shows %+v", phase, status)
	}
}

func expectInstallShown(f *openShiftFleet) {
	t := f.t
	t.Helper()
	for _, text := range []string{f.planctl(0, "status"), f.get(clusterPage)} {
		mentions(t, text, "installing", "console", player.ConsoleMessage)
	}
	mentions(t, f.get("/metrics"), `planctl_cluster_converged{cluster="edge"} 0`, `planctl_openshift_phase{cluster="edge",phase="installing"} 1`,
		`planctl_openshift_operator_unavailable{cluster="edge",operator="console"} 1`)
	f.daemon.CheckMetrics()
}

// expectBootstrapGone goes by size for bootstrap.ign, as it is sealed.
func expectBootstrapGone(f *openShiftFleet) {
	f.t.Helper()
	const bootstrapSize = 100_000
	for kind, objects := range f.project.Inventory() {
		for _, object := range objects {
			if strings.Contains(object.Name, "edge-bootstrap") || strings.HasSuffix(kind, "images") && object.Name != "rhcos" && object.Size > bootstrapSize {
				f.t.Errorf("%s of %d bytes is left among the %s", object.Name, object.Size, kind)
			}
		}
	}
	for _, dir := range f.installer.Runs("manifests") {
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			f.t.Errorf("the installer's folder %s is left", dir)
		}
	}
}

// expectCredentials returns kubeadmin's password.
func expectCredentials(f *openShiftFleet) string {
	t := f.t
	t.Helper()
	config := f.kubeconfig()
	f.expectUser(config, "system:admin")
	misnamed := rest.CopyConfig(config)
	misnamed.ServerName = "api.other.example.com"
	if _, err := f.whoAmI(misnamed); err == nil || !strings.Contains(err.Error(), "x509") {
		t.Errorf("under another server name the answer is %v", err)
	}

	kept, err := filepath.Glob(filepath.Join(f.installer.Kept(), "*", "auth", "kubeadmin-password"))
	f.must(err)
	equal(t, "the outputs of the installer", len(kept), 1)
	password, err := os.ReadFile(kept[0])
	f.must(err)
	equal(t, "the password", f.planctl(0, "kubeconfig", "edge", "--kubeadmin"), strings.TrimSpace(string(password))+"\n")
	return strings.TrimSpace(string(password))
}

func TestLabOpenShiftInstallIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := newSandboxFleet(t)
	zoneID := addZone(f.project, "example.com")
	plan := onePush + `cluster: edge: {dns: zone: "example.com", machine: sshKeys: ["` + opsKey + `"]}` + "\n"
	f.shell.Write("extra/namespace.yaml", extraManifest)
	f.push("Install", plan)
	failed := f.awaitBootstrap(nil)
	f.awaitStatus("only bootstrap's end to be missing", func(c harness.Cluster) bool {
		return len(c.Nodes) == 4 && c.Quorum.Ready == 3 && len(recordsOfEdge(f.project, zoneID)) >= 6
	})
	first, servers := f.kubeconfig(), serverIDs(f.project)
	f.expectUser(first, "system:admin")
	addresses := func() map[string]string {
		found := recordsOfEdge(f.project, zoneID)
		for _, object := range slices.Concat(f.project.Ports(), f.project.FloatingIPs()) {
			found[object.Name+" "+object.ID] = fmt.Sprint(object.FixedIPs, object.Floating)
		}
		maps.DeleteFunc(found, func(name, _ string) bool { return strings.HasPrefix(name, "edge-bootstrap") })
		return found
	}
	before := addresses()

	f.project.Nova.Delete("servers/" + servers["edge-ctlplane-1"])
	status, offer := f.awaitHold("report install edge", "failed")
	equal(t, "the first action", slices.DeleteFunc(status.Actions, func(a harness.Action) bool { return a.Kind == "record" })[0], offer)
	mentions(t, offer.Reason, "edge-ctlplane-1", "openshift-install gather bootstrap", "--bootstrap", "--master")
	mentions(t, fmt.Sprint(offer.Loses), "edge-bootstrap", "edge-ctlplane-0", "edge-arbiter-0")
	equal(t, "the installer's runs before the approval", len(f.installer.Runs("ignition-configs")), 1)
	equal(t, "the server that nobody has deleted", serverIDs(f.project)["edge-ctlplane-0"], servers["edge-ctlplane-0"])

	f.push("Try again", plan, approval(status))
	second := f.awaitBootstrap(failed)
	f.finishInstall(second)
	equal(t, "the installer's runs", len(f.installer.Runs("ignition-configs")), 2)
	equal(t, "the addresses and the DNS records", addresses(), before)
	for name, id := range serverIDs(f.project) {
		if servers[name] == "" || servers[name] == id {
			t.Errorf("%s does not take the place of a server of the first try", name)
		}
	}
	expectBootstrapGone(f)
	f.expectUser(f.kubeconfig(), "system:admin")
	first.CAData, first.Insecure = nil, true // It is the server's verdict that counts here.
	if user, err := f.whoAmI(first); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
		t.Errorf("the kubeconfig of the first try gets %q and %v", user, err)
	}
	f.stop()
}

const opsKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops"

func approval(of harness.Cluster) string {
	return fmt.Sprintf("cluster: edge: approve: %q\n", of.Digest)
}
