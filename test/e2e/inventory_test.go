//go:build lab

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/test/e2e/harness"
)

// twoSites has a cluster on each of the sites east and west, with this many workers on east.
func twoSites(workers int) string {
	return fmt.Sprintf(`fleet: stages: [{name: "dev"}, {name: "prod"}]
cluster: [string]: {
	machine: {image: "rhcos", flavor: "m1.large"}
	ready: "running"
	nodes: ctlplane: replicas: 1
}
cluster: far: {site: "west", stage: "dev"}
cluster: "web-shop": {
	site:  "east"
	stage: "prod"
	labels: {"example.com/team": "web", pci: "no", tier: "1"}
	machine: sshKeys: ["ssh-ed25519 AAAA test"]
	nodes: worker: replicas: %d
}
`, workers)
}

// addresses returns each node's primary address, by the JSON of status.
func addresses(shell *harness.Shell) map[string]string {
	byNode := map[string]string{}
	for _, cluster := range shell.Document(0, "status").Clusters {
		for _, node := range cluster.Nodes {
			byNode[node.Name] = node.Addresses[0]
		}
	}
	return byNode
}

func TestLabPrometheusDiscoversTheNodesThroughAnOutage(t *testing.T) {
	t.Parallel()
	clouds, shell, root := sandboxes(t, sandbox.Options{}, "east", "west")
	shell.Write("plan.cue", root+twoSites(1))
	shell.Planctl(0, "sync", "--yes")
	address := addresses(shell)["web-shop-worker-0"]
	token := harness.NewShell(t).Write("token", "open-sesame\n")
	flags := []string{"--dir", ".", "--drift-interval", "500ms", "--web-token-file", token}
	daemon := shell.Serve(flags...)
	prometheus := harness.StartDiscovery(t, "http://"+daemon.Address+"/api/v1/targets?port=9101", token)
	// The series of a target that has gone are marked stale only after a while.
	awaitTargets := func(want map[string]string) {
		t.Helper()
		harness.Eventually(t, "the targets", func() error {
			if diff := cmp.Diff(want, prometheus.Targets("node", "state")); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
	}
	prometheus.Await(`up{fleet="acme", cluster="web-shop", site="east", stage="prod", set="worker", role="worker", state="ready",
		label_example_com_team="web", label_pci="no", discovered="`+address+`:9101"}`, "node", map[string]float64{"web-shop-worker-0": 1})

	// A site that is down keeps its targets, and the other's follow the plan.
	mend := clouds["west"].Intercept(sandbox.Always("^GET /compute", sandbox.Fault{Status: 403}))
	shell.Write("plan.cue", root+twoSites(2))
	want := map[string]string{"far-ctlplane-0": "unknown", "web-shop-ctlplane-0": "ready", "web-shop-worker-0": "ready", "web-shop-worker-1": "ready"}
	awaitTargets(want)

	// A new daemon has never seen that site, so Prometheus has to keep its list.
	daemon.Stop()
	daemon = shell.Serve(append(flags, "--listen", daemon.Address)...)
	harness.Eventually(t, "Prometheus to be refused", func() error {
		if !strings.Contains(daemon.Log(), "cannot observe the site") || !strings.Contains(prometheus.Log(), "HTTP status 503") {
			return errors.New("their logs do not say so")
		}
		return nil
	})
	awaitTargets(want)

	shell.Write("plan.cue", root+twoSites(1))
	mend()
	awaitTargets(map[string]string{"far-ctlplane-0": "ready", "web-shop-ctlplane-0": "ready", "web-shop-worker-0": "ready"})
}

// An inventoryEntry is a group, or else the entry _meta, which has the variables.
type inventoryEntry struct {
	Hosts    []string
	HostVars map[string]hostVariables
}

type hostVariables struct {
	Host   string            `json:"ansible_host"`
	User   string            `json:"ansible_user"`
	Labels map[string]string `json:"planctl_labels"`
}

// listInventory has ansible-inventory read one. Any warning ends the test.
func listInventory(t *testing.T, inventory string) (entries map[string]inventoryEntry) {
	t.Helper()
	shell := harness.NewShell(t, "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true")
	output := shell.Run(0, "ansible-inventory", "--list", "-i", shell.Write("inventory.yml", inventory))
	if err := json.Unmarshal([]byte(output.Stdout), &entries); err != nil || output.Stderr != "" {
		t.Fatalf("ansible-inventory: %v\n%s%s\n%s", err, output.Stderr, output.Stdout, inventory)
	}
	return entries
}

func TestLabAnsibleReadsTheInventory(t *testing.T) {
	t.Parallel()
	_, shell, root := sandboxes(t, sandbox.Options{}, "east", "west")
	shell.Write("plan.cue", root+twoSites(1))
	shell.Planctl(0, "sync", "--yes")
	inventory, address := shell.Planctl(0, "status", "-o", "ansible").Stdout, addresses(shell)

	listing := listInventory(t, inventory)
	groups := map[string]string{}
	for name, group := range listing {
		if len(group.Hosts) > 0 {
			groups[name] = strings.Join(group.Hosts, " ")
		}
	}
	const far, shop, worker = "far-ctlplane-0", "web-shop-ctlplane-0 web-shop-worker-0", "web-shop-worker-0"
	const ctlplanes = "far-ctlplane-0 web-shop-ctlplane-0"
	if diff := cmp.Diff(map[string]string{
		"cluster_far": far, "site_west": far, "stage_dev": far,
		"cluster_web_shop": shop, "site_east": shop, "stage_prod": shop, "user_core": shop,
		"label_example___2ecom___2fteam__web": shop, "label_pci__no": shop, "label_tier__1": shop,
		"set_ctlplane": ctlplanes, "role_ctlplane": ctlplanes, "set_worker": worker, "role_worker": worker,
	}, groups); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}
	labels := map[string]string{"example.com/team": "web", "pci": "no", "tier": "1"}
	if diff := cmp.Diff(map[string]hostVariables{
		far:                   {Host: address[far]},
		"web-shop-ctlplane-0": {address["web-shop-ctlplane-0"], "core", labels},
		worker:                {address[worker], "core", labels},
	}, listing["_meta"].HostVars, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("variables (-want +got):\n%s", diff)
	}
}

// No plan can have such a label, but a daemon's answer and the mark of a VM are not checked as plans are.
func TestLabAnsibleTakesNoTextForATemplate(t *testing.T) {
	t.Parallel()
	const lookup, statement = "{{ lookup('pipe','id') }}", "{% if true %}yes{% endif %}"
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"source": {"location": "plans"}, "gaps": [], "clusters": [{"name": "edge", "labels": {"note": %q},
			"nodes": [{"name": "edge-worker-0", "set": %q, "addresses": ["127.0.0.1"]}]}]}`, lookup, statement)
	}))
	t.Cleanup(daemon.Close)
	shell := harness.NewShell(t, "LC_ALL=C.UTF-8")
	inventory := shell.Planctl(0, "status", "--server", daemon.URL, "-o", "ansible").Stdout

	// debug connects to nothing. ansible-inventory would not show the difference, as it evaluates no variable.
	evaluate := func(inventory string) string {
		output := shell.Run(0, "ansible", "all", "-i", shell.Write("inventory.yml", inventory), "-c", "local",
			"-m", "debug", "-a", `msg="<{{ planctl_labels.note }}> <{{ planctl_set }}>"`)
		if output.Stderr != "" {
			t.Errorf("Ansible warns: %s", output.Stderr)
		}
		return output.Stdout
	}
	if got := evaluate(inventory); !strings.Contains(got, "<"+lookup+"> <"+statement+">") {
		t.Errorf("Ansible has changed the texts:\n%s", got)
	}
	if got := evaluate(strings.ReplaceAll(inventory, "!unsafe ", "")); !strings.Contains(got, "<uid=") || !strings.Contains(got, "<yes>") {
		t.Errorf("this test proves nothing, as Ansible leaves the texts alone even without their tag:\n%s", got)
	}
}
