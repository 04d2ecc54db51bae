//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A stagedSite is a lab, as the scenario of stages sees it.
type stagedSite struct {
	shell *harness.Shell
	// plan has the fleet, and the clusters "ahead" and "after" with one ctlplane each. resize edits it.
	plan   string
	resize func(plan string) string
	flags  []string
}

// testStages takes a resize through two stages, on an approval that the offline diff has foreseen.
func (s stagedSite) testStages(t *testing.T) {
	repository := s.shell.NewRepository()
	write := func(plan, soak, more string) {
		s.shell.Write("plan.cue", plan+fmt.Sprintf(`
fleet: stages: [{name: "dev"}, {name: "prod", soak: %q}]
cluster: {ahead: stage: "dev", after: stage: "prod"}
%s`, soak, more))
	}
	sync := func(status int) harness.Output {
		t.Helper()
		repository.Push("Change the plans")
		return s.shell.Planctl(status, append([]string{"sync", "--yes"}, s.flags...)...)
	}
	write(s.plan, "1h", "")
	sync(0)

	larger := s.resize(s.plan)
	write(larger, "1h", "")
	var offline struct{ Approve struct{ Line string } }
	if err := json.Unmarshal([]byte(s.shell.Planctl(1, "diff", "--base", "HEAD", "-o", "json").Stdout), &offline); err != nil {
		t.Fatal(err)
	}
	write(larger, "1h", offline.Approve.Line)
	first := sync(1)
	mentions(t, first.Stderr, "ahead: ~ node ahead-ctlplane-0")
	mentions(t, first.Stdout, "held (soak): waits until ahead has been healthy for 1h, at ", "~ node after-ctlplane-0")
	ends := regexp.MustCompile(`healthy for 1h, at .*`)
	equal(t, "the end of the soak, to another process", ends.FindString(sync(1).Stdout), ends.FindString(first.Stdout))

	// The time in the record counts towards a shorter soak.
	write(larger, "1s", offline.Approve.Line)
	repository.Push("Shorten the soak")
	s.awaitSync(t)
	mentions(t, s.shell.Planctl(0, "history", "after").Stdout, "after-ctlplane-0", "approved by test")

	write(larger, "1s", `cluster: ahead: state: "absent"`)
	sync(0)
	write(larger, "1s", `cluster: {ahead: state: "absent", after: state: "absent"}`)
	sync(0)
}

// awaitSync allows for a site whose clock counts whole seconds.
func (s stagedSite) awaitSync(t *testing.T) {
	t.Helper()
	for tries := 0; ; tries++ {
		output, err := s.shell.Ask(append([]string{"sync", "--yes"}, s.flags...)...)
		if err == nil {
			return
		}
		if mentions(t, string(output), "held (soak)"); tries > 100 {
			t.Fatalf("the soak does not end: %v", err)
		}
	}
}

func TestLabStages(t *testing.T) {
	t.Parallel()
	stagedSite{
		shell: harness.NewProject(t).Shell(),
		plan: `package plans

fleet: name: "staged"
site: lab: openstack: cloud: "lab"
cluster: [string]: {
	site: "lab", ready: "running", firewall: false, network: router: false
	machine: {image: "rhcos", flavor: "m1.tiny"}
	nodes: ctlplane: replicas: 1
}`,
		resize: func(plan string) string { return edit(t, plan, "m1.tiny", "m1.medium") },
	}.testStages(t)
}

func TestLabStagesOnLibvirt(t *testing.T) {
	host := harness.NewHypervisor(t)
	plan := host.Preamble(harness.LibvirtURI)
	for i, name := range []string{"ahead", "after"} {
		plan += plainPlan(name, fmt.Sprintf(`cidr: "10.%d.0.0/24"`, 81+i), `site: "home", nodes: ctlplane: {}`)
	}
	stagedSite{
		shell: host.Shell(), plan: plan, flags: []string{imageDir},
		resize: func(plan string) string { return strings.ReplaceAll(plan, "memoryMiB: 192", "memoryMiB: 256") },
	}.testStages(t)
}
