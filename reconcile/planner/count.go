package planner

import (
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// desiredCount returns how many nodes a set should have. set is nil if the plan has no such set.
func desiredCount(cluster *schema.Cluster, set *schema.NodeSet, state providers.State) int {
	if set == nil || cluster.Absent || set.Role == schema.RoleBootstrap && state.BootstrapEnded {
		return 0
	}
	return set.Replicas
}

func (p *nodePlan) desired(set *schema.NodeSet) int { return desiredCount(p.cluster, set, p.state) }

// DesiredCount returns how many nodes one of the plan's sets should have.
func (v View) DesiredCount(set *schema.NodeSet) int { return desiredCount(v.Cluster, set, v.State()) }

// Surplus counts the VMs that a plan has no room for. record may be nil.
func Surplus(cluster *schema.Cluster, record *providers.StoredRecord, vms []providers.Object) (n int) {
	seen := map[string]int{}
	for _, vm := range vms {
		seen[vm.Mark.Set]++
		set := cluster.Set(vm.Mark.Set)
		if seen[vm.Mark.Set] > desiredCount(cluster, set, stateOf(record)) || requestFor(cluster, set, vm.Name).retire {
			n++
		}
	}
	return n
}

func stateOf(record *providers.StoredRecord) providers.State {
	if record == nil {
		return providers.State{}
	}
	return record.State
}
