package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// status returns how the cluster stands, with no actions yet.
func (p *nodePlan) status() Plan {
	plan := emptyPlan(p.cluster, p.state)
	plan.TornDown = p.cluster.Absent && p.view.Home().Record.Tombstone() && p.onlyKeptDisks()
	plan.Unplanned, plan.Paused = p.view.Cluster == nil, p.view.Fleet.PausedBy(p.cluster) != ""
	plan.Orphan = plan.Unplanned && !plan.TornDown
	plan.Absent = plan.Absent && (!plan.Orphan || p.view.Fleet.Prune && !p.view.Home().Former)
	plan.Quorum.Formed, plan.OpenShift = p.state.Formed, p.openShift
	ready := map[string]int{}
	for _, n := range slices.SortedFunc(slices.Values(p.nodes), byIndex) {
		status := n.status()
		if n.vm != nil {
			status.CertificateExpires = p.view.Guest.Certificates[n.vm.ID].Expires
		}
		plan.Nodes = append(plan.Nodes, status)
		if n.ready() {
			ready[n.setName]++
		}
		if p.isVoter(n) || p.setUpdate != nil && n.role == schema.RoleCtlplane {
			plan.Quorum.Voters++
			if n.ready() {
				plan.Quorum.Ready++
			}
		}
	}
	for i := range plan.Sets {
		plan.Sets[i].Ready = ready[plan.Sets[i].Name]
	}
	return plan
}

// Unobserved returns what can be told of a cluster from its plan alone.
func Unobserved(cluster *schema.Cluster) Plan { return emptyPlan(cluster, providers.State{}) }

func emptyPlan(cluster *schema.Cluster, state providers.State) Plan {
	plan := Plan{Cluster: cluster.Name, Site: cluster.Site, Absent: cluster.Absent, Paused: cluster.Paused}
	for _, set := range cluster.Sets {
		plan.Sets = append(plan.Sets, SetStatus{Name: set.Name, Role: set.Role, Desired: desiredCount(cluster, set, state)})
	}
	return plan
}

func (n *node) status() NodeStatus {
	status := NodeStatus{
		Name: n.name, Set: n.setName, Role: n.role, Site: n.site,
		State: n.state, Detail: n.detail, Outdated: len(n.differences()) > 0, Stuck: n.stuck,
	}
	if n.vm != nil {
		status.ID, status.Addresses, status.Floating = n.vm.ID, n.vm.Addresses, n.vm.Floating
		status.Adopted = n.vm.Mark.Adopted
	}
	return status
}
