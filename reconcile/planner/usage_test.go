package planner_test

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// sizeOf gives a VM as many cores as its flavor has letters, and 10 GiB of disk for each of its image's.
func sizeOf(inputs []schema.Input) providers.Size {
	letters := func(field string) int {
		return len(inputs[slices.IndexFunc(inputs, func(in schema.Input) bool { return in.Field == field })].Value)
	}
	return providers.KnownSize(letters("flavor"), 1024*letters("flavor"), 10*letters("image"))
}

func (*site) SizeOf(_ *schema.Cluster, set *schema.NodeSet, _ *providers.Object) providers.NodeSize {
	node := providers.NodeSize{VM: sizeOf(set.Machine.Inputs)}
	for _, disk := range set.Machine.Disks {
		node.Volumes = append(node.Volumes, providers.Disk{Name: disk.Name, SizeGiB: disk.SizeGiB})
	}
	return node
}

func describeTotals(t planner.Totals) string {
	cores, _ := t.Cores.Value()
	disk, _ := t.DiskGiB.Value()
	return fmt.Sprintf("%d cores and %d GiB of disk", cores, disk)
}

func describeUsage(plans []planner.Plan) (lines []string) {
	for _, plan := range plans {
		lines = append(lines, fmt.Sprintf("%s: from %s to %s", plan.Cluster, describeTotals(plan.Usage[0].Now), describeTotals(plan.Usage[0].After)))
	}
	return lines
}

// checkForetold fails unless each cluster that has come to rest takes what every pass on the way has foretold.
func (w *world) checkForetold(passes [][]planner.Plan) {
	for _, last := range passes[len(passes)-1] {
		for i, pass := range passes {
			for _, plan := range pass {
				if now, after := last.Usage[0].Now, plan.Usage[0].After; plan.Cluster == last.Cluster && len(last.Actions) == 0 && !now.Equal(after) {
					w.t.Errorf("%s ends with %s, and pass %d has foretold %s", last.Cluster, describeTotals(now), i, describeTotals(after))
				}
			}
		}
	}
}
