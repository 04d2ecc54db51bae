package planner

import (
	"maps"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// desiredCount returns how many nodes a set that has so many should have. set is nil if the plan has no such set.
func desiredCount(cluster *schema.Cluster, set *schema.NodeSet, state providers.State, has int) int {
	if set == nil || cluster.Absent || set.Role == schema.RoleBootstrap && state.BootstrapEnded {
		return 0
	}
	return state.CountOf(set, has)
}

func (p *nodePlan) desired(set *schema.NodeSet) int {
	if set == nil {
		return 0
	}
	state := p.state
	if _, managed := p.view.Home().Expander.(providers.SetManager); managed {
		state.Counts = nil // The site has its own.
	}
	return desiredCount(p.cluster, set, state, p.sizes[set.Name])
}

// DesiredCount returns how many nodes one of the plan's sets should have, at least.
func (v View) DesiredCount(set *schema.NodeSet) int {
	return desiredCount(v.Cluster, set, v.State(), 0)
}

func (p *nodePlan) countNodes() {
	p.sizes = map[string]int{}
	for _, n := range p.nodes {
		if n.state != NodeDeleting && !n.request.removes() {
			p.sizes[n.setName]++
		}
	}
}

// planCounts gives the record a count for each autoscaled set, which begins as the set's size. While autoscaling has
// just been turned on or off and the set is too large, the record stays as it was. By that the guard knows to ask.
func (p *nodePlan) planCounts() {
	if p.view.HasSiteDown() {
		return
	}
	var counts map[string]int
	for _, set := range p.cluster.Sets {
		count, stored := p.state.Counts[set.Name]
		if has := p.sizes[set.Name]; has <= set.Replicas {
			count, stored = p.state.CountOf(set, max(has, p.lastFixedSize(set))), set.Autoscale != nil
		}
		if stored && counts == nil {
			counts = map[string]int{}
		}
		if stored {
			counts[set.Name] = count
		}
	}
	p.state.Counts = counts
}

func (p *nodePlan) lastFixedSize(set *schema.NodeSet) int {
	if record := p.view.Home().Record; record != nil {
		return record.Replicas[set.Name]
	}
	return 0
}

// fixedSizes returns an Origin's Replicas.
func fixedSizes(cluster *schema.Cluster, last map[string]int) map[string]int {
	sizes := map[string]int{}
	for _, set := range cluster.Sets {
		if sizes[set.Name] = last[set.Name]; set.Role == schema.RoleWorker && set.Autoscale == nil {
			sizes[set.Name] = set.Replicas
		}
	}
	maps.DeleteFunc(sizes, func(_ string, size int) bool { return size == 0 })
	return sizes
}

// Surplus counts the VMs that a plan has no room for. record may be nil.
func Surplus(cluster *schema.Cluster, record *providers.StoredRecord, vms []providers.Object) (n int) {
	seen := map[string]int{}
	for _, vm := range vms {
		seen[vm.Mark.Set]++
		set, has := cluster.Set(vm.Mark.Set), seen[vm.Mark.Set]
		if has > desiredCount(cluster, set, stateOf(record), has) || requestFor(cluster, set, vm.Name).retire {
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
