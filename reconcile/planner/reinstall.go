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

// operatorsLimit comes on top of clusterLimit once bootstrap has ended. The installer allows 70 minutes.
const operatorsLimit = time.Hour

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

// whyReinstall says why an install under way may not give the cluster that the plan asks for, or nothing.
func (p *nodePlan) whyReinstall() string {
	// Past bootstrap, an etcd that answers takes another voter as any cluster's does.
	mends := p.state.BootstrapEnded && p.view.Guest.Etcd.known()
	for _, name := range p.state.Voters {
		if n := p.byName[name]; !mends && (n == nil || n.gone() || n.vm.Phase == providers.Broken) && !slices.Contains(p.state.NeverStarted, name) {
			return "it has lost " + name
		}
	}
	if p.installOverdue() {
		return fmt.Sprintf("it has taken more than %d hours", p.installLimit()/time.Hour)
	}
	if p.assetsExpired() {
		return "its certificates have expired before bootstrap has ended"
	}
	if p.keys != nil && p.inputsChanged(p.keys.Assets) {
		return "the plan has changed in what only the installer reads"
	}
	if n := p.outdatedFounder(); n != nil {
		return "the plan has changed since it began: " + describe(n.changes)
	}
	return ""
}

// outdatedFounder returns a node that an unfinished install cannot do without, and that differs from its plan.
func (p *nodePlan) outdatedFounder() *node {
	i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.hasAssets() && n.role != schema.RoleWorker && n.outdated() })
	if i < 0 || !p.installing() {
		return nil
	}
	return p.nodes[i]
}

// offerReinstall reports an install that may have failed, and begins another once that is approved. Past
// bootstrap it takes the cluster's own word that it has never run, as people may be using it.
func (p *nodePlan) offerReinstall() {
	version := p.view.Guest.ClusterVersion
	answers := version != nil && version.Err == nil
	unfinished := answers && version.Running == "" || !answers && !p.state.BootstrapEnded
	if !p.installing() || !p.state.Install.Started || !unfinished || p.view.HasSiteDown() {
		return
	}
	reason := p.whyReinstall()
	if reason == "" {
		return
	}
	action := Action{Verb: Report, Key: p.installKey(), Site: p.cluster.Site, Reason: reason + ". " + p.howToGatherLogs(), stage: stageCheck}
	var vms []providers.Object
	var unready *Hold
	for _, n := range filter(p.nodes, (*node).hasAssets) {
		vms, unready = append(vms, *n.vm), cmp.Or(unready, p.keepVMHold(n))
		action.Loses = append(action.Loses, p.losses(n.vm, p.disksOf(n))...)
	}
	id := approvalOfAll("reinstall "+p.state.Keys.Hash, vms)
	advice := "check that nobody uses the cluster. Then approve to delete its VMs and install again, with the same addresses and DNS records"
	if !answers {
		advice = "its API does not answer planctl, so " + advice
	}
	switch installer := p.installer(); {
	case installer.Fault+installer.Blocked != "":
		action.Hold = hold(HoldBlocked, "it cannot be tried again yet: %s", cmp.Or(installer.Fault, installer.Blocked))
	case unready != nil:
		action.Hold = unready
	case approved(p.state, id) && p.keysHold == nil:
		p.state.Install.Retrying = true
		return
	default:
		action.Hold = hold(HoldFailed, "%s", advice).until(id)
	}
	p.actions, p.offersReinstall = append(p.actions, action), true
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
		return fmt.Sprintf("%splanctl kubeconfig %s > kubeconfig && oc --kubeconfig kubeconfig adm must-gather", lead, p.cluster.Name)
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

// planReinstall reports whether another try has charge of the nodes. It deletes the VMs and then the keys, and keeps
// each node's name, so that the site keeps what has its addresses.
func (p *nodePlan) planReinstall() bool {
	if !p.state.Install.Retrying || p.hold != nil {
		return false
	}
	s := &p.state
	s.BootstrapEnded, s.Formed, s.Rolling, s.Voters, s.NeverStarted, s.VoterChange = false, false, false, nil, nil, nil
	old := filter(p.nodes, func(n *node) bool { return n.vm.Mark.InfraID != "" })
	if len(old)+len(keysOn(p.view.Home())) == 0 && !p.view.HasSiteDown() {
		s.Install, s.Keys = providers.Install{}, providers.KeysReference{}
		p.keysHold = p.planAssets()
		return false
	}
	p.keys, p.openShift.Detail = nil, "the last install is being removed"
	const reason = "the install is tried again"
	for _, n := range old {
		n.reinstalled = true
		n.decision = decision{verb: n.verbToRenew(), reason: reason, hold: p.keepVMHold(n)}
		if n.set == nil {
			n.verb = Delete
		}
	}
	for _, set := range p.cluster.Sets {
		if set.Asset == "" {
			p.planSet(set, nil)
			continue
		}
		for _, name := range p.newNames(set, p.desired(set)-len(p.nodesOf(set.Name))) {
			p.add(set, name, reason)
		}
	}
	if len(old) == 0 && !p.view.HasSiteDown() {
		p.forgetKeys(reason)
	}
	p.actions = append(p.actions, Action{
		Verb: Create, Key: providers.Key{Kind: KindAssets, Name: p.cluster.Name}, Site: p.cluster.Site, InGuest: true, stage: stageLast,
		Reason: "run openshift-install " + p.cluster.OpenShift.Version, Hold: hold(HoldTurn, "waits until nothing is left of the last install"),
	})
	p.giveAssets()
	return true
}
