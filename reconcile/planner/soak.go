package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A cluster's record says since when it has been healthy, if a later stage has a soak. A rollout, another
// machine, a pause or a fault starts that time anew. A scale-up does not, nor does a moment in which its health is unknown.

func (p *Proposal) planSoak(nodes *nodePlan) {
	if p.cluster.Absent {
		return
	}
	p.ailment = nodes.ailment()
	later := p.view.Fleet.Stages[p.view.Fleet.StageIndex(p.cluster.Stage)+1:]
	switch machines := machinesOf(p.cluster); {
	case p.plan.Pause != nil:
		// The edit that has set it has ended the soak.
	case p.plan.Paused && p.state.Soak != providers.Soak{}:
		// Nothing would note a fault meanwhile. This is all that is written for a paused cluster.
		p.state, p.pausesSoak = p.record.State, true
		p.state.Soak = providers.Soak{}
	case p.plan.Paused:
	case p.state.Rolling || p.ailment != "" || !slices.ContainsFunc(later, func(s schema.Stage) bool { return s.Soak > 0 }):
		p.state.Soak = providers.Soak{}
	case p.state.Soak.Machines != machines && p.unsettled(p.plan.Actions) == "":
		p.state.Soak = providers.Soak{Since: p.view.Now.UTC(), Machines: machines}
	}
}

// machinesOf hashes what a cluster's rollouts would bring, as far as any process can tell without a secret.
func machinesOf(cluster *schema.Cluster) string {
	var parts []string
	if cluster.InstallsOpenShift() {
		parts = append(parts, cluster.OpenShift.Version)
	}
	for _, set := range cluster.Sets {
		counts := func(field string) bool {
			return set.Role != schema.RoleBootstrap && set.Replicas > 0 && set.Update != schema.UpdateOnCreate && !slices.Contains(set.OnCreate, field)
		}
		for _, input := range set.Machine.Inputs {
			if counts(input.Field) && input.Value != schema.Undeclared && !input.MayCoverSecret() {
				parts = append(parts, set.Name, input.Field, input.Value)
			}
		}
		for _, field := range schema.FileInputs {
			for _, file := range set.Machine.FilesOf(field) {
				if counts(field) {
					parts = append(parts, set.Name, field, file.PublicHash())
				}
			}
		}
	}
	return shortHash(approvalDigits, parts...)
}

// ailment says how the cluster is known not to be healthy, or nothing.
func (p *nodePlan) ailment() string {
	for _, n := range p.nodes {
		switch {
		case n.vm == nil && p.isVoter(n) && n.state == NodeAbsent && p.state.Formed:
			return n.name + " has vanished"
		case n.vm != nil && n.down() && !n.gone() && !p.starting(n):
			return fmt.Sprintf("%s is %s", n.name, n.state)
		}
	}
	if p.lostVM() {
		return "one of its VMs has vanished"
	}
	if etcd := p.view.Guest.Etcd; etcd.known() && !etcd.Sound() {
		return "a member of its etcd is unhealthy"
	}
	if version := p.view.Guest.ClusterVersion; version != nil && version.Installed && len(version.Operators) > 0 {
		return "its operator " + version.Operators[0].Name + " is unavailable"
	}
	return ""
}

// lostVM tells a set that is short of a node from one that scales up, by the VMs that the last writer has left.
func (p *nodePlan) lostVM() bool {
	record := p.view.Home().Record
	if record == nil || p.state.Rolling || !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.state == NodeAbsent }) {
		return false
	}
	listed := map[string]bool{}
	for _, object := range p.view.Home().Objects {
		listed[object.ID] = true
	}
	return slices.ContainsFunc(record.VMs, func(id string) bool { return !listed[id] })
}

// starting reports whether a node is younger than the soak, and still has time to become ready.
func (p *nodePlan) starting(n *node) bool {
	return n.state == NodeUnready && n.set != nil && !n.vm.Created.Before(p.state.Soak.Since) && !p.view.older(n.vm, n.readyTimeout())
}

// unsettled says why a cluster with these actions cannot vouch for its plan, or nothing if it can.
func (p *Proposal) unsettled(actions []Action) string {
	actions = slices.DeleteFunc(slices.Clone(actions), func(a Action) bool { return a.Kind == KindRecord && a.Hold == nil })
	needsPerson := slices.IndexFunc(actions, Action.NeedsPerson)
	unready := slices.IndexFunc(p.plan.Nodes, func(n NodeStatus) bool { return n.State != NodeReady })
	switch {
	case p.view.Source.Invalid != "":
		return "has an invalid plan"
	case len(p.plan.Errors) > 0:
		return "has an error"
	case p.asleep && len(actions) == 0 && (len(p.deferred) > 0 || p.state.Sleep.Machines != machinesOf(p.cluster)):
		return "sleeps, and has yet to try its plan"
	case p.asleep && len(actions) == 0, p.view.Forecast && len(p.rollouts.due) == 0:
		return ""
	case p.ailment != "" && len(p.rollouts.due) == 0:
		return "is not healthy: " + p.ailment
	case needsPerson >= 0:
		return fmt.Sprintf("is held (%s)", actions[needsPerson].Hold.Code)
	case len(actions) > 0 || p.state.Rolling:
		return "has changes to take"
	case len(p.plan.Unchecked) > 0 || p.view.HasSiteDown():
		return "cannot be checked"
	case unready >= 0:
		return fmt.Sprintf("is not known to be healthy: %s is %s", p.plan.Nodes[unready].Name, p.plan.Nodes[unready].State)
	}
	return ""
}

// soakApproval is that of skipping the soak. It is in no other digest, so that approving a change does not hurry it.
func (p *Proposal) soakApproval() approvalID {
	return approvalOfPlan(p.cluster, func(plan string) approvalID { return approvalNamed("skip the soak", plan) })
}

func (p *Proposal) skipsSoak() bool {
	return p.start.Approval != nil && approved(p.start, p.soakApproval())
}

// soakDigest is empty where there is no soak to skip.
func (g *guarded) soakDigest() string {
	if g.stopped || g.view.Fleet.StageOf(g.cluster).Soak == 0 || len(notAdmitted(g.start, g.rollouts.due)) == 0 || g.skipsSoak() {
		return ""
	}
	return shortHash(digestDigits, g.view.Fleet.Name, g.view.Name, g.soakApproval().public, strconv.Itoa(g.state.Skips))
}
