//go:build lab

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

const faultyFleet = `package plans

fleet: name: "faults"

site: [Name=string]: openstack: cloud: Name
site: {lab: {}, locked: {}, dead: {}}

cluster: [string]: {
	site: *"lab" | string
	machine: {image: *"rhcos" | string, flavor: *"m1.tiny" | string}
	nodes: ctlplane: replicas: 1
}
`

func TestLabEachFaultIsOneErrorAndOthersGoOn(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	const wrongPassword = "not-the-password"
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dead.Close()
	shell := project.Shell(
		project.Cloud("locked", project.Tap.AuthURL, wrongPassword),
		project.Cloud("dead", dead.URL+"/v3", project.Password))
	twinNetwork := func() string { return project.Neutron.Create("network", harness.Fields{"name": "twin"}) }

	// Each cluster's error is one line that has all these words.
	faults := map[string]struct {
		field string
		words []string
	}{
		"bad-plan":     {`machine: flavour: "m1.tiny"`, []string{"bad-plan/plan.cue:3", `did you mean "flavor"`}},
		"bad-password": {`site: "locked"`, []string{"site locked", "rejected the credentials", "password"}},
		"bad-cloud":    {`site: "dead"`, []string{"site dead", "check the network"}},
		"bad-image":    {`machine: image: "rhcoz"`, []string{"error: cluster bad-image:", `"rhcoz"`, "rhcos"}},
		"bad-flavor":   {`machine: flavor: "m1.huge"`, []string{"error: cluster bad-flavor:", `"m1.huge"`, "m1.large"}},
		"bad-images":   {`machine: image: "twin"`, []string{"error: cluster bad-images:", project.AddImage("twin"), project.AddImage("twin")}},
		"bad-networks": {`network: existing: "twin"`, []string{"error: cluster bad-networks:", twinNetwork(), twinNetwork()}},
	}
	write := func(name, field string) {
		shell.Write(name+"/plan.cue", fmt.Sprintf("package plans\n\ncluster: %q: {%s}\n", name, field))
	}
	shell.Write("fleet.cue", faultyFleet)
	write("sound", "")
	for name, fault := range faults {
		write(name, fault.field)
	}
	before := project.Inventory()

	// The sound cluster is new, and might run on a site that does not answer.
	digest := shell.Document(2, "diff").Cluster("sound").Digest
	for _, args := range [][]string{{"diff"}, {"sync", "--yes", "--approve", digest}} {
		output := shell.Planctl(2, args...)
		t.Logf("planctl %s\n%s%s", args[0], output.Stderr, output.Stdout)
		for name, fault := range faults {
			equal(t, "the lines about "+name, len(linesWith(output.Stderr, fault.words[:1])), 1)
			equal(t, fmt.Sprintf("the lines with %q", fault.words), len(linesWith(output.Stderr, fault.words)), 1)
		}
		for _, secret := range []string{wrongPassword, project.Password} {
			if strings.Contains(output.Stdout+output.Stderr, secret) {
				t.Errorf("planctl %s shows a password", args[0])
			}
		}
	}
	equal(t, "the servers", machines(project), []string{"sound-ctlplane-0 ACTIVE m1.tiny"})
	diff := shell.Document(2, "diff")
	equal(t, "the number of errors", len(diff.Errors), len(faults))
	equal(t, "the sound cluster", diff.Cluster("sound").Condition, "converged")

	// Every create names its cluster, and nothing else could be written to a new one.
	for _, request := range project.Tap.Writes() {
		for name := range faults {
			if strings.Contains(request.Body, name) {
				t.Errorf("a write for %s: %+v", name, request)
			}
		}
	}

	shell.Run(0, "sh", "-c", "rm -r bad-*")
	shell.Write("fleet.cue", edit(t, faultyFleet, ", locked: {}, dead: {}", ""))
	settled(t, project, shell)
	write("sound", `state: "absent"`)
	// The state is in another file than the nodes, so the teardown needs approval.
	shell.Planctl(0, "sync", "--yes", "--approve", shell.Document(1, "diff").Digests())
	equal(t, "the project after the teardown", project.Inventory(), before)
	settled(t, project, shell)
}

// linesWith returns the lines that have all the words.
func linesWith(text string, words []string) (lines []string) {
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
			lines = append(lines, line)
		}
	}
	return lines
}
