package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

const shopOnOpenStack = `package plans

fleet: name: "acme"
site: east: openstack: {cloud: "lab", externalNetwork: "public"}

cluster: shop: {
	site: "east"
	machine: {image: "debian-kube-1.34", flavor: "m1.large", kubernetesVersion: "1.34.3"}
	kubeadm: cni: "cni/cilium.yaml"
	nodes: {ctlplane: replicas: 3, worker: replicas: 3}
	protect: false
}
`

func TestFirstKubeadmNodes(t *testing.T) {
	t.Parallel()
	project := harness.SandboxProject(t)
	testFirstKubeadmNodes(t, project, project.Tap.UserData)
}

// testFirstKubeadmNodes goes as far as a cloud without guests allows: to where planctl waits for kubeadm init.
func testFirstKubeadmNodes(t *testing.T, project *harness.Project, userDataOf func(harness.Object) []byte) {
	project.AddImage("debian-kube-1.34")
	before := project.Inventory()
	shell, proxy := project.Shell(), harness.NewDeadEnd(t)
	shell.Env = append(shell.Env, proxy.Env)
	shell.Write("shop.cue", shopOnOpenStack)
	shell.Write("cni/cilium.yaml", "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: cilium, namespace: kube-system}\n")
	key := t.TempDir() + "/planctl.key"
	shell.Planctl(0, "keygen", "--out", key)

	first := []string{"shop-ctlplane-0 ACTIVE m1.large", "shop-worker-0 ACTIVE m1.large", "shop-worker-1 ACTIVE m1.large", "shop-worker-2 ACTIVE m1.large"}
	output := shell.InterruptWhen("the first nodes, and a call to the API", func() error {
		if got := machines(project); len(got) < len(first) || len(proxy.Asked()) == 0 || strings.Contains(fmt.Sprint(got), "BUILD") {
			return fmt.Errorf("the project has %q, and the proxy was asked for %q", got, proxy.Asked())
		}
		return nil
	}, "sync", "--yes", "--age-key", key)
	equal(t, "the servers", machines(project), first)
	equal(t, "what planctl dialled", proxy.Asked(), []string{project.Inventory()["floating IPs"][0].Floating + ":6443"})

	holders := map[string]string{}
	for _, server := range project.Servers() {
		data := string(userDataOf(server))
		token := regexp.MustCompile(`TOKEN='([a-z0-9]{6}\.[a-z0-9]{16})'`).FindStringSubmatch(data)
		if token == nil {
			t.Fatalf("%s has no token in its %d bytes of user data", server.Name, len(data))
		}
		holders[token[1]] = server.Name
		// What is encoded would hide a key from this search.
		if found := regexp.MustCompile(`PRIVATE KEY|AGE-SECRET-KEY|Content-Transfer-Encoding: base64|encoding: "?b64`).FindString(data); found != "" {
			t.Errorf("the user data of %s has %q", server.Name, found)
		}
		if inits := strings.Contains(data, "ACTION='init'"); inits != (server.Name == "shop-ctlplane-0") {
			t.Errorf("%s runs init: %v", server.Name, inits)
		}
		if strings.Contains(output+fmt.Sprint(server.Metadata), token[1]) {
			t.Errorf("the token of %s is in its metadata or in planctl's output", server.Name)
		}
	}
	if len(holders) != len(first) {
		t.Errorf("only %q have tokens of their own", slices.Sorted(maps.Values(holders)))
	}

	shell.Write("gone.cue", "package plans\n\ncluster: shop: state: \"absent\"\n")
	shell.Planctl(0, "sync", "--yes", "--age-key", key, "--approve", shell.Document(1, "diff", "--age-key", key).Digests())
	equal(t, "the project after teardown", project.Inventory(), before)
}
