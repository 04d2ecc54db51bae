package planner

import (
	"cmp"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// status returns how the cluster stands, with no actions yet.
func (p *nodePlan) status() Plan {
	plan := emptyPlan(p.cluster)
	plan.TornDown = p.cluster.Absent && p.view.Home().Record.Tombstone() && p.onlyKeptDisks()
	plan.Unplanned, plan.Paused = p.view.Cluster == nil, p.view.Fleet.PausedBy(p.cluster) != "" || p.state.Pause != nil
	plan.Pause, plan.Requests, plan.Asleep = p.state.Pause, p.state.Nodes, p.asleep && p.view.State().Sleep.Asleep()
	if p.asleep && p.cluster.Asleep(p.view.Now) {
		plan.Wakes = p.cluster.Wakes(p.view.Now)
	}
	plan.Orphan = plan.Unplanned && !plan.TornDown
	plan.Asleep = plan.Asleep || plan.Orphan && p.state.Sleep.Asleep() // Without a plan, nothing wakes it.
	plan.Absent = plan.Absent && (!plan.Orphan || p.view.Fleet.Prune && !p.view.Home().Former)
	plan.Quorum.Formed, plan.OpenShift = p.state.Formed, p.openShift
	ready := map[string]int{}
	for _, n := range slices.SortedFunc(slices.Values(p.nodes), byIndex) {
		status := n.status()
		if n.vm != nil {
			status.ProviderID = cmp.Or(p.view.Guest.ProviderIDs[n.vm.ID], p.view.ProviderID(*n.vm))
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
	for i, set := range p.cluster.Sets {
		status := &plan.Sets[i]
		status.Desired, status.Ready = p.desired(set), ready[set.Name]
		if site := p.view.site(set.Sites(p.cluster)[0]); set.Autoscale != nil && !site.Down {
			status.Size = site.Expander.SizeOf(p.cluster, set, nil)
		}
	}
	return plan
}

// Unobserved returns what can be told of a cluster from its plan alone.
func Unobserved(cluster *schema.Cluster) Plan { return emptyPlan(cluster) }

func emptyPlan(cluster *schema.Cluster) Plan {
	plan := Plan{Cluster: cluster.Name, Site: cluster.Site, Absent: cluster.Absent, Paused: cluster.Paused}
	for _, set := range cluster.Sets {
		plan.Sets = append(plan.Sets, SetStatus{Name: set.Name, Role: set.Role, Desired: desiredCount(cluster, set, providers.State{}, 0), Autoscale: set.Autoscale})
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
		status.Adopted, status.NeverUp = n.vm.Mark.Adopted, n.vm.Phase == providers.Failed
	}
	return status
}
