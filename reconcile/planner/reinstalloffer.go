package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// Ignition and bootstrap run once, so another try at an install takes new VMs and new assets. It is
// only offered: the install goes on meanwhile, as it may yet succeed.

const (
	// operatorsLimit comes on top of clusterLimit once bootstrap has ended. The installer allows 70 minutes.
	operatorsLimit = time.Hour
	// offerLimit ends the offer for a cluster that is past bootstrap. One that has been kept for so long is in use.
	offerLimit = 7 * 24 * time.Hour
)

func (p *nodePlan) installLimit() time.Duration {
	if p.state.BootstrapEnded {
		return clusterLimit + operatorsLimit
	}
	return clusterLimit
}

// installOverdue goes by the youngest VM, as the install cannot end without the workers.
func (p *nodePlan) installOverdue() bool {
	return !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.hasAssets() && !p.view.older(n.vm, p.installLimit()) })
}

// whyFailed says why an install under way is unlikely to end, or nothing.
func (p *nodePlan) whyFailed() string {
	// Past bootstrap, an etcd that answers takes another voter as any cluster's does.
	mends := p.state.BootstrapEnded && p.view.Guest.Etcd.known()
	for _, name := range p.state.Voters {
		if n := p.byName[name]; !mends && (n == nil || n.gone() || n.vm.Phase == providers.Broken) && !slices.Contains(p.state.NeverStarted, name) {
			return "it has lost " + name
		}
	}
	if p.lostBootstrap() {
		return "it has lost its bootstrap node"
	}
	for _, n := range filter(p.nodes, (*node).hasAssets) {
		if p.keys != nil && n.vm.Mark.InfraID != p.keys.Assets.InfraID {
			return n.name + " has the assets of another run of the installer"
		}
	}
	if p.installOverdue() {
		return fmt.Sprintf("it has taken more than %d hours", p.installLimit()/time.Hour)
	}
	if p.assetsExpired() {
		return "its certificates have expired before bootstrap has ended"
	}
	return ""
}

// whyOutdated says why an install under way would not give the cluster that the plan asks for, or nothing.
func (p *nodePlan) whyOutdated() string {
	var changed []string
	if n := p.outdatedFounder(); n != nil {
		changed = append(changed, describe(n.changes))
	}
	if p.keys != nil && p.inputsChanged(p.keys.Assets) {
		assets, plan := p.keys.Assets, p.cluster.OpenShift
		if assets.Version != plan.Version {
			changed = append(changed, "version "+assets.Version+" -> "+plan.Version)
		}
		if assets.Domain != plan.BaseDomain {
			changed = append(changed, "domain "+assets.Domain+" -> "+plan.BaseDomain)
		}
		if changed = append(changed, p.changedSettings(assets)...); len(changed) == 0 {
			changed = []string{"the number of nodes, the platform or the network, as the install-config has them"}
		}
	}
	if len(changed) == 0 {
		return ""
	}
	return "the plan has changed since it began: " + strings.Join(changed, ", ")
}

// lostBootstrap reports whether that node has gone before its time, with the voters running on it.
func (p *nodePlan) lostBootstrap() bool {
	return p.installing() && p.state.Formed && !p.state.BootstrapEnded && !p.view.Guest.BootstrapDone &&
		!slices.ContainsFunc(p.nodes, func(n *node) bool { return n.role == schema.RoleBootstrap && n.vm != nil })
}

// outdatedFounder returns a node that an unfinished install cannot do without, and that differs from its plan.
func (p *nodePlan) outdatedFounder() *node {
	i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.hasAssets() && n.role != schema.RoleWorker && n.outdated() })
	if i < 0 || !p.installing() {
		return nil
	}
	return p.nodes[i]
}

// mayBeUnused reports whether an install may be tried again. Past bootstrap that takes the cluster's own word that it has never run.
func (p *nodePlan) mayBeUnused() bool {
	version := p.view.Guest.ClusterVersion
	if version == nil || version.Err != nil {
		// An approved try silences the API itself, as the VMs leave the balancer first.
		return !p.state.BootstrapEnded || len(p.view.State().Install.Condemned) > 0
	}
	kept := p.state.BootstrapEnded && p.keys != nil && p.view.Now.Sub(p.keys.Assets.Made) > offerLimit
	return version.Running == "" && !kept
}

// offerReinstall reports an install that may have failed. Once that is approved it condemns the VMs, and
// decides so anew at each pass until the first has gone.
func (p *nodePlan) offerReinstall() {
	if !p.installing() || !p.state.Install.Started || !p.mayBeUnused() || p.view.HasSiteDown() {
		return
	}
	action := Action{Verb: Report, Key: p.installKey(), Site: p.cluster.Site, part: partCheck}
	var vms []providers.Object
	var ids []string
	action.Hold = p.reinstallHold()
	for _, n := range filter(p.nodes, (*node).hasAssets) {
		vms, ids, action.Hold = append(vms, *n.vm), with(ids, n.vm.ID), cmp.Or(action.Hold, p.keepVMHold(n))
	}
	installer := p.installer()
	id := approvalOfPlan(p.cluster, func(plan string) approvalID { return approvalOfAll("reinstall "+plan+installer.Doubt, vms) })
	if action.Hold == nil && approved(p.state, id) {
		p.state.Install.Condemned, p.state.Install.Retrying, p.reinstallID = ids, len(ids) == 0, id
		if installer.Doubt != "" {
			p.state.Install.Overruled = installer.doubtID().exact
		}
		return
	}
	failure := p.whyFailed()
	reason := cmp.Or(failure, p.whyOutdated())
	if reason == "" {
		return
	}
	p.installFailed, action.Reason = failure != "", reason+". "+p.howToGatherLogs()
	for _, n := range filter(p.nodes, (*node).hasAssets) {
		action.Loses = append(action.Loses, p.losses(n.vm, p.disksOf(n))...)
	}
	advice := "check that nobody uses the cluster. Then approve to delete its VMs and install again, with the same addresses and DNS records"
	if p.view.Guest.ClusterVersion == nil {
		advice = "its API does not answer planctl, so " + advice
	}
	if installer.Doubt != "" {
		advice += ". Mind that " + installer.Doubt
	}
	action.Hold = cmp.Or(action.Hold, hold(HoldFailed, "%s", advice).until(id))
	p.actions = append(p.actions, action)
}

// reinstallHold returns what keeps another try from being approved.
func (p *nodePlan) reinstallHold() *Hold {
	switch installer := p.installer(); {
	case p.keysHold != nil:
		return p.keysHold
	case p.age == unproven || p.age == behind:
		return hold(HoldStale, "these plans may be older than those of the install, and cannot have it tried again: commit or fetch them")
	case p.cluster.Protect && p.cluster.ProtectStated:
		return hold(HoldProtected, "the plan says protect: true; remove that to have the install tried again")
	case installer.Fault+installer.Blocked != "":
		return hold(HoldBlocked, "it cannot be tried again yet: %s", cmp.Or(installer.Fault, installer.Blocked))
	}
	return nil
}

// offerAlone keeps another try out of a digest that releases anything else, as that may be what the install lacks.
func (g *guarded) offerAlone() {
	i := slices.IndexFunc(g.actions, func(a Action) bool { return a.Kind == KindInstall && a.Hold.approvable() })
	if i >= 0 && len(heldApprovals(g.actions)) > 1 {
		g.actions[i].Hold = hold(HoldBlocked, "another try has an approval of its own, and is offered once nothing else waits for one")
	}
}

func (p *nodePlan) disksOf(n *node) (disks []*providers.Object) {
	for _, disk := range p.view.disks() {
		if disk.Disk != nil && disk.Mark.Node == n.name {
			disks = append(disks, &disk)
		}
	}
	return disks
}

func (p *nodePlan) howToGatherLogs() string {
	const lead = "First save the logs: "
	if p.state.BootstrapEnded {
		return lead + "oc adm must-gather, with the kubeconfig that planctl kubeconfig " + p.cluster.Name + " prints"
	}
	command := []string{"openshift-install gather bootstrap"}
	for _, n := range filter(p.nodes, (*node).hasAssets) {
		flag := map[schema.Role]string{schema.RoleBootstrap: "--bootstrap", schema.RoleCtlplane: "--master"}[n.role]
		switch {
		case flag == "" || len(n.vm.Addresses) == 0:
		case n.role == schema.RoleBootstrap && n.vm.Floating.IsValid():
			command = append(command, flag, n.vm.Floating.String()) // The others are reached through it.
		default:
			command = append(command, flag, n.vm.Addresses[0].String())
		}
	}
	hasKey := slices.ContainsFunc(p.cluster.Sets, func(set *schema.NodeSet) bool { return set.Voter && len(set.Machine.SSHKeys) > 0 })
	if !hasKey || !slices.Contains(command, "--bootstrap") || !slices.Contains(command, "--master") {
		return lead + "those of the VMs' consoles, as openshift-install gather bootstrap needs sshKeys, and the addresses of bootstrap and a ctlplane"
	}
	return lead + strings.Join(command, " ")
}
