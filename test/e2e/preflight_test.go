//go:build lab

package e2e

import (
	"testing"

	"github.com/planctl/planctl/test/e2e/harness"
)

const tooLarge = `package plans

fleet: name: "preflight"
site: small: openstack: {cloud: "lab-small", externalNetwork: "public"}

cluster: big: {
	site: "small"
	machine: {image: "rhcos", flavor: "m1.xlarge"}
	ready: "running"
	nodes: bootstrap: until: "ready"
	nodes: ctlplane: {replicas: 3, rootVolume: {sizeGiB: 100, type: "fast"}}
	nodes: worker: replicas: 2
	nodes: gpu: role: "worker"
}
`

func TestLabSmallRefusesAClusterThatDoesNotFit(t *testing.T) {
	t.Parallel()
	project, shell := harness.SmallProject(t)
	before := project.Inventory()
	shell.Write("plan.cue", tooLarge)
	for _, args := range [][]string{{"diff"}, {"sync", "--yes"}} {
		output := shell.Planctl(1, args...).Stdout
		for _, shortfall := range []string{
			"instances: needs 7, 5 free", "cores: needs 56, 20 free", "ram (MiB): needs 114688, 51200 free",
			"gigabytes: needs 400, 200 free", "server groups: needs 3, 2 free",
		} {
			if len(linesWith(output, []string{shortfall})) == 0 {
				t.Errorf("planctl %s does not say %q:\n%s", args[0], shortfall, output)
			}
		}
	}
	equal(t, "the project after the refusal", project.Inventory(), before)
}
