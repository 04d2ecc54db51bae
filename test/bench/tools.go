package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// A tool does the lab's work: a network, a security group, and nodes with a port and a server each.
// Each step is one process, which ends when the cloud has done the work.
type tool struct {
	apply    func(ctx context.Context, nodes int) (cost, error)
	tearDown func(ctx context.Context) (cost, error)
	// check fails unless there is nothing to change. It is nil for a tool that only creates and tears down.
	check func(ctx context.Context) (cost, error)
}

const (
	labImage    = "rhcos"
	labFlavor   = "m1.tiny"
	labCIDR     = "10.9.0.0/20"
	labUserData = `{"ignition":{"version":"3.2.0"}}`
)

// newTool returns a tool that starts the name of all it makes with name.
func (b *bench) newTool(who, name string, sh shell) tool {
	switch who {
	case "planctl":
		return b.planctlTool(name, sh)
	case "tofu":
		return b.tofuTool(name, sh)
	}
	self, _ := os.Executable() // Without it, the first step fails.
	step := func(ctx context.Context, verb string, nodes int) (cost, error) {
		return sh.run(ctx, self, clientArgument, who+"-"+verb, name, strconv.Itoa(nodes), strconv.Itoa(b.parallelism))
	}
	t := tool{
		apply:    func(ctx context.Context, nodes int) (cost, error) { return step(ctx, "apply", nodes) },
		tearDown: func(ctx context.Context) (cost, error) { return step(ctx, "teardown", 0) },
	}
	if who == "floor" {
		t.check = func(ctx context.Context) (cost, error) { return step(ctx, "check", 0) }
	}
	return t
}

// labPlan has no router and no server groups, as the peers make none. planctl still makes
// a security group with rules for each role, and keeps its record.
const labPlan = `package plans

fleet: {name: %[1]q, budget: {cluster: 10000, set: 10000, fleet: 10000}}
site: lab: {concurrency: %[2]d, openstack: cloud: "lab"}
cluster: %[1]q: {
	site:  "lab"
	state: %[3]q
	machine: {image: %[4]q, flavor: %[5]q, serverGroup: "none"}
	network: {cidr: %[6]q, router: false}
	ready: "running"
	nodes: {ctlplane: replicas: 1, worker: replicas: %[7]d}
}
`

func (b *bench) planctlTool(name string, sh shell) tool {
	sync := func(ctx context.Context, state string, nodes int) (cost, error) {
		plan := fmt.Sprintf(labPlan, name, b.parallelism, state, labImage, labFlavor, labCIDR, nodes-1)
		if err := write(filepath.Join(sh.dir, "plan.cue"), plan); err != nil {
			return cost{}, err
		}
		return sh.run(ctx, b.planctl, "sync", "--yes", "--timeout", "1h")
	}
	return tool{
		apply:    func(ctx context.Context, nodes int) (cost, error) { return sync(ctx, "present", nodes) },
		tearDown: func(ctx context.Context) (cost, error) { return sync(ctx, "absent", 1) },
		check:    func(ctx context.Context) (cost, error) { return sh.run(ctx, b.planctl, "diff") },
	}
}

//go:embed nodes.tf
var tofuNodes string

func (b *bench) tofuTool(name string, sh shell) tool {
	sh.env = append([]string{"TF_CLI_CONFIG_FILE=" + filepath.Join(sh.dir, "tofurc")}, sh.env...)
	tofu := func(ctx context.Context, verb, option string) (cost, error) {
		return sh.run(ctx, "tofu", verb, option, "-input=false", "-no-color", fmt.Sprint("-parallelism=", b.parallelism))
	}
	return tool{
		apply: func(ctx context.Context, nodes int) (cost, error) {
			for file, text := range map[string]string{
				"nodes.tf": tofuNodes,
				"tofurc":   fmt.Sprintf("provider_installation {\n  dev_overrides { \"terraform-provider-openstack/openstack\" = %q }\n}\n", b.providers),
				"terraform.tfvars": fmt.Sprintf("name = %q\nnodes = %d\nimage = %q\nflavor = %q\ncidr = %q\nuser_data = %q\n",
					name, nodes, labImage, labFlavor, labCIDR, labUserData),
			} {
				if err := write(filepath.Join(sh.dir, file), text); err != nil {
					return cost{}, err
				}
			}
			return tofu(ctx, "apply", "-auto-approve")
		},
		tearDown: func(ctx context.Context) (cost, error) { return tofu(ctx, "destroy", "-auto-approve") },
		check:    func(ctx context.Context) (cost, error) { return tofu(ctx, "plan", "-detailed-exitcode") },
	}
}
