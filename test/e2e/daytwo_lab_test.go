//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

// A dayTwoSite is a lab, as the scenario of day two sees it.
type dayTwoSite struct {
	shell *harness.Shell
	// plan has the fleet, and all of the cluster "daily" but its nodes.
	plan  string
	flags []string
	// running names the VMs that are on, by the site's own word.
	running func() []string
}

func (s dayTwoSite) testDayTwo(t *testing.T) {
	run := func(status int, args ...string) harness.Output {
		t.Helper()
		return s.shell.Planctl(status, append(append(args, "--yes"), s.flags...)...)
	}
	write := func(more string) {
		s.shell.Write("plan.cue", fmt.Sprintf("%s\ncluster: daily: {nodes: {ctlplane: replicas: 1, worker: replicas: 1}, %s}\n", s.plan, more))
	}
	write("")
	run(0, "sync")
	s.shell.Planctl(0, "node", "logs", "daily-worker-0")
	mentions(t, run(0, "node", "reboot", "daily-worker-0").Stderr, "reboot, asked for by", "start it again")

	s.shell.Planctl(0, "pause", "daily", "--reason", "a trial", "--yes")
	mentions(t, run(1, "node", "replace", "daily-worker-0").Stdout, "held (paused)", "a trial")
	equal(t, "the VMs in a pause", s.running(), []string{"daily-ctlplane-0", "daily-worker-0"})
	s.shell.Planctl(0, "resume", "daily", "--yes")
	run(0, "sync")
	replaced := []string{"daily-ctlplane-0", "daily-worker-1"}
	equal(t, "the VMs after the replacement", s.running(), replaced)

	write(`state: "stopped"`)
	run(0, "sync")
	equal(t, "the number of VMs that are on in a sleep", len(s.running()), 0)
	write("")
	run(0, "sync")
	equal(t, "the VMs after the sleep", s.running(), replaced)
	write(`state: "absent"`)
	run(0, "sync")
}

func TestLabDayTwo(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	dayTwoSite{
		shell: project.Shell(),
		plan: `package plans

fleet: name: "daytwo"
site: lab: openstack: cloud: "lab"
cluster: daily: {site: "lab", machine: {image: "rhcos", flavor: "m1.tiny"}, ready: "running", firewall: false, network: router: false}`,
		running: func() (names []string) {
			for _, server := range project.Servers() {
				if server.Status == "ACTIVE" {
					names = append(names, server.Name)
				}
			}
			return slices.Sorted(slices.Values(names))
		},
	}.testDayTwo(t)
}

func TestLabDayTwoOnLibvirt(t *testing.T) {
	host := harness.NewHypervisor(t)
	dayTwoSite{
		shell: host.Shell(), flags: []string{imageDir},
		plan: host.Preamble(harness.LibvirtURI) + plainPlan("daily", `cidr: "10.83.0.0/24"`, `site: "home"`),
		running: func() []string {
			names := slices.Sorted(slices.Values(strings.Fields(host.Virsh("list", "--name"))))
			return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "daily-") })
		},
	}.testDayTwo(t)
}
