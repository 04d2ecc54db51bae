//go:build lab

package e2e

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/planctl/planctl/test/e2e/harness"
)

const killFleet = `package plans

fleet: name: "kills"
site: lab: openstack: cloud: "lab"

cluster: [string]: {
	site: "lab"
	machine: {image: "rhcos", flavor: "m1.tiny"}
	firewall: false
	nodes: ctlplane: rootVolume: sizeGiB: 1
	nodes: worker: replicas: 1
}
`

// Each kill has a cluster of its own, so that all the dead writers' leases lapse together.
func TestLabKilledAndRivalSyncsLeaveOneVMPerNode(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	shell := project.Shell()
	before := project.Inventory()
	plans := func(states map[string]string) {
		text := killFleet
		for name, state := range states {
			text += fmt.Sprintf("cluster: %s: state: %q\n", name, state)
		}
		shell.Write("plan.cue", text)
	}
	sync := func(cluster string) []string { return []string{"sync", "--yes", "--cluster", cluster} }
	states := map[string]string{"a": "present", "b": "present", "c": "present", "gone": "present", "rivals": "present"}
	plans(states)

	var syncs errgroup.Group
	for cluster, line := range map[string]string{"a": `\+ network`, "b": `\+ port`, "c": `\+ node`} {
		syncs.Go(func() error { return shell.KillAt(line, sync(cluster)...) })
	}
	shell.Planctl(0, sync("gone")...)
	if err := syncs.Wait(); err != nil {
		t.Fatal(err)
	}
	states["gone"] = "absent"
	plans(states)
	syncs.Go(func() error { return shell.KillAt(": - node", sync("gone")...) })
	for range 3 {
		syncs.Go(func() error { return shell.Try(sync("rivals")...) })
	}
	if err := syncs.Wait(); err != nil {
		t.Fatal(err)
	}

	shell.Planctl(0, "sync", "--yes")
	var want []string
	for _, cluster := range []string{"a", "b", "c", "rivals"} {
		want = append(want, cluster+"-ctlplane-0 ACTIVE m1.tiny 1GiB standard", cluster+"-worker-0 ACTIVE m1.tiny")
	}
	equal(t, "the servers", machines(project), want)
	after := project.Inventory()
	for kind, n := range map[string]int{"ports": 8, "volumes": 4, "subnets": 4} {
		equal(t, "the number of "+kind, len(after[kind])-len(before[kind]), n)
	}
	settled(t, project, shell)

	for name := range states {
		states[name] = "absent"
	}
	plans(states)
	shell.Planctl(0, "sync", "--yes", "--approve", shell.Document(1, "diff").Digests())
	equal(t, "the project after the teardown", project.Inventory(), before)
}
