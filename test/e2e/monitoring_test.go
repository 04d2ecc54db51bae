//go:build lab

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/test/e2e/harness"
)

// sandboxes starts a cloud for each site. It returns them, a shell that can use them, and the root of a fleet's plans.
func sandboxes(t *testing.T, options sandbox.Options, sites ...string) (clouds map[string]*sandbox.Cloud, shell *harness.Shell, root string) {
	clouds, root = map[string]*sandbox.Cloud{}, "package plans\n\nfleet: name: \"acme\"\n"
	entries := "clouds:\n"
	for _, site := range sites {
		clouds[site] = sandbox.New(options)
		server := httptest.NewServer(clouds[site])
		t.Cleanup(server.Close)
		entries += fmt.Sprintf("  %s: {auth: {auth_url: %s/identity/v3, username: lab, password: lab, project_name: lab, domain_name: Default}}\n", site, server.URL)
		root += fmt.Sprintf("site: %[1]s: openstack: {cloud: %[1]q, externalNetwork: \"public\"}\n", site)
	}
	return clouds, harness.NewShell(t, "OS_CLIENT_CONFIG_FILE="+harness.NewShell(t).Write("clouds.yaml", entries)), root
}

// smallCluster has three voters. worker holds the fields of its set of workers.
func smallCluster(name, site, worker string) string {
	return fmt.Sprintf(`cluster: %s: {
	site: %q
	machine: {image: "rhcos", flavor: "m1.large"}
	ready: "running"
	nodes: {ctlplane: replicas: 3, worker: {%s}}
}
`, name, site, worker)
}

// unkeyedInstall stays in its first phase, as the daemon has no age key.
const unkeyedInstall = `cluster: fresh: {
	site:     "east"
	template: "compact"
	machine: {image: "rhcos", flavor: "m1.large"}
	loadBalancer: kind: "octavia"
	openshift: {install: true, version: "4.22.3", baseDomain: "example.com", pullSecret: "secret:pull-secret.json"}
}
`

func readDeployed(t *testing.T, name string) (path, text string) {
	t.Helper()
	path, _ = filepath.Abs(filepath.Join("../..", name)) // Reading it tells.
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, string(content)
}

func alertNames(rules string) (names []string) {
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestLabEachAlertHasCasesAndASection(t *testing.T) {
	t.Parallel()
	_, rules := readDeployed(t, "deploy/prometheus/alerts.yml")
	path, cases := readDeployed(t, "deploy/prometheus/alerts_test.yml")
	_, manual := readDeployed(t, "docs/how-to/monitoring.md")
	harness.NewShell(t).Run(0, "promtool", "test", "rules", path)
	for _, name := range alertNames(rules) {
		if !strings.Contains(cases, "alertname: "+name+"\n        exp_alerts:") || !strings.Contains(manual, "\n### "+name+"\n") {
			t.Errorf("%s lacks a case in which it fires, or a section in docs/how-to/monitoring.md", name)
		}
	}
}

func TestLabDashboardAndAlertsSeeARealDaemon(t *testing.T) {
	t.Parallel()
	clouds, shell, root := sandboxes(t, sandbox.Options{}, "east", "west")
	east := clouds["east"]
	east.SetQuota(sandbox.Project, "instances", 25)
	repository := shell.NewRepository()
	others := root + smallCluster("risky", "east", "replicas: 1") + smallCluster("lost", "east", "replicas: 1") + smallCluster("far", "west", "replicas: 1")
	others += smallCluster("drowsy", "east", "autoscale: {min: 1, max: 2}") + smallCluster("late", "east", "replicas: 1")
	first := others + smallCluster("edge", "east", "replicas: 1") + smallCluster("old", "east", "replicas: 1")
	shell.Write("plan.cue", first)
	repository.Push("Build the fleet")
	shell.Planctl(0, "sync", "--yes")
	shell.Write("plan.cue", first+"cluster: late: state: \"stopped\"\n")
	repository.Push("Stop one cluster")
	shell.Planctl(0, "sync", "--yes")
	shell.Planctl(0, "pause", "late", "--yes", "--reason", "so that it cannot wake")

	// Then all that can go wrong does.
	others += "cluster: risky: paused: true\ncluster: lost: paused: true\n"
	others += "cluster: far: {etcd: {}, backup: to: \"/not/allowed\"}\n" // Its site fails, so no voter is dialled.
	others += unkeyedInstall + "cluster: drowsy: state: \"stopped\"\n"
	shell.Write("plan.cue", others+smallCluster("edge", "east", "replicas: 2"))
	repository.Push("Grow one cluster, and forget another")
	for _, name := range []string{"risky-ctlplane-0", "lost-ctlplane-0", "lost-ctlplane-1", "edge-worker-0"} {
		if err := east.StopServer(name); err != nil {
			t.Fatal(err)
		}
	}
	east.Intercept(sandbox.Always("^POST .*/servers(/.*/action)?$", sandbox.Fault{Status: 403}))
	clouds["west"].Intercept(sandbox.Always("^GET /compute", sandbox.Fault{Status: 403}))
	daemon := shell.Serve("--repo", repository.URL, "--interval", "500ms")
	path, rules := readDeployed(t, "deploy/prometheus/alerts.yml")
	prometheus := harness.StartPrometheus(t, daemon.Address, path)

	awaitData := func(query string) {
		t.Helper()
		harness.Eventually(t, query, func() error {
			// NaN, which is no data, is not equal to itself.
			found, err := prometheus.Query(fmt.Sprintf("count((%[1]s) == (%[1]s))", query), "")
			if err == nil && len(found) == 0 {
				err = errors.New("no data")
			}
			return err
		})
	}
	// An invalid plan hides the orphan, and an outage of Git any further push.
	faults := map[string]func(){
		"PlanctlInvalidPlan": func() {
			shell.Write("typo/plan.cue", "package plans\n\ncluster: typo: sight: 1\n")
			repository.Push("Misspell a field")
		},
		"PlanctlGitStale": func() {
			shell.Run(0, "mv", filepath.Join(repository.URL, "refs"), filepath.Join(repository.URL, "gone"))
		},
	}
	for _, name := range alertNames(rules) {
		if fault := faults[name]; fault != nil {
			fault()
		}
		// This daemon runs, and has no replicas, no Git host, no kubeadm cluster and no OpenShift that has started.
		if !regexp.MustCompile(`^Planctl(Down|SiteWithoutLeader|CommitStatusesFail|.*Expiring|InstallFailed|Upgrade.*)$`).MatchString(name) {
			awaitData(fmt.Sprintf("ALERTS{alertname=%q}", name))
		}
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	_, text := readDeployed(t, "deploy/grafana/dashboards/planctl.json")
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	variables := strings.NewReplacer("$job", "planctl", "$cluster", ".*", "$__rate_interval", "1m")
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			match := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variables.Replace(variable.Query))
			awaitData(fmt.Sprintf(`%s and {%s!=""}`, match[1], match[2]))
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			awaitData(variables.Replace(target.Expr))
		}
	}
	daemon.CheckMetrics()
}
