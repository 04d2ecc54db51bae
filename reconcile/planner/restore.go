package planner

import (
	"cmp"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// While a restore is in the record it has charge of the voters, in place of voters.go. Its steps are:
//
//  1. read all of the backup, and take one of an etcd that still works
//  2. stop the old voters
//  3. create one ctlplane, and hand it the backup
//  4. once that is healthy, delete the old voters, and restart the workers that the backup does not know
//
// Up to the last of them it can be called off. The other voters join afterwards, as in any cluster.

// planRestore reports whether a restore has charge of the voters.
func (p *nodePlan) planRestore() bool {
	state, name := &p.state.Kubeadm, p.cluster.Restore
	if p.cluster.Kubeadm == nil || p.hold != nil {
		return false
	}
	if state.Restore == nil && name == "" && p.age != unproven {
		state.Restored = ""
	}
	if state.Restore != nil {
		state.Restore = new(*state.Restore)
	}
	switch asked := name != "" && name != state.Restored; {
	case asked && !p.askToRestore():
		return true
	case state.Restore == nil:
		if name != "" {
			p.notes = append(p.notes, "the restore from "+name+" is done, and the plan can do without that line")
		}
		return false
	case !asked && state.Restored != state.Restore.Backup:
		return p.callOffRestore()
	}
	p.staged = true
	p.advanceRestore(state.Restore)
	return true
}

func (p *nodePlan) advanceRestore(restore *providers.Restore) {
	why := p.checkBackup(restore)
	p.planRestoredKeys(why)
	rebuilt := p.rebuiltNode(restore)
	old := p.oldVoters(restore, rebuilt)
	if restore.Node == "" && p.view.Guest.Etcd.Sound() && !slices.ContainsFunc(old, (*node).ownStop) {
		why = p.backupHold(BeforeRestore, "", why)
	}
	why = p.stopOldVoters(old, why)
	if why == nil && rebuilt.vm == nil {
		p.startFrom(restore, rebuilt)
	}
	healthy := p.awaitRestored(rebuilt, why)
	if healthy {
		p.state.Kubeadm.Restored, p.state.Formed = restore.Backup, true
	}
	for _, n := range old {
		n.superseded, n.decision = true, decision{verb: Delete, reason: "the restored control plane takes its place"}
		if !healthy {
			n.addHold(hold(HoldTurn, "it goes once the restored ctlplane is healthy"))
		} else if n.vm != nil {
			n.addHold(p.keepVMHold(n))
		}
	}
	if healthy && !p.restartStrangers() && !slices.ContainsFunc(old, func(n *node) bool { return n.state != NodeAbsent }) {
		p.state.Kubeadm.Restore = nil
		// The record's write ends this pass, and the next adds the other voters.
		p.addMemberAction(Wait, rebuilt, "the restore has ended", nil)
	}
}

func runsEtcd(n *node) bool { return n.role == schema.RoleCtlplane || n.role == schema.RoleArbiter }

// rebuiltNode returns the new ctlplane. One that is retired, or has failed under another plan, counts among the old ones.
func (p *nodePlan) rebuiltNode(restore *providers.Restore) *node {
	const reason = "starts the control plane from the backup"
	if restore.Node != "" {
		n := p.voterNode(restore.Node)
		if n.set != nil && !n.request.retire && (n.join.Failure == "" || len(n.changes) == 0) {
			n.reason, p.rebuilt = reason, n
			return n
		}
		restore.Node = ""
	}
	sets := p.votingSets()
	set := sets[max(slices.IndexFunc(sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleCtlplane && s.Replicas > 0 }), 0)]
	for _, name := range restore.Voters {
		if n := p.voterNode(name); n.set == set && n.state == NodeAbsent && n.keepsName() && !n.request.retire {
			n.reason, p.rebuilt = reason, n
			return n
		}
	}
	p.rebuilt = p.add(set, p.newNames(set, 1)[0], reason)
	return p.rebuilt
}

// oldVoters includes those whose VM has vanished, so that any disk they have left stays to the end.
func (p *nodePlan) oldVoters(restore *providers.Restore, rebuilt *node) []*node {
	for _, name := range restore.Voters {
		p.voterNode(name)
	}
	return filter(p.nodes, func(n *node) bool { return n != rebuilt && (runsEtcd(n) || slices.Contains(restore.Voters, n.name)) })
}

// stopOldVoters returns a hold until all are off. why is one that comes before, or nil.
func (p *nodePlan) stopOldVoters(old []*node, why *Hold) *Hold {
	off := true
	for _, n := range old {
		n.leaving = why == nil
		a := Action{Verb: Update, Key: powerKey(n.name), Site: n.site, Node: n.name, Object: n.vm, Hold: why, stage: stageStop}
		switch {
		case n.state == NodeAbsent || n.state == NodeStopped || n.vm != nil && n.vm.Phase == providers.Failed:
			continue
		case n.vm != nil && !n.duplicated && (n.vm.Phase == providers.Ready || n.vm.Phase == providers.Unready):
			a.Power, a.Reason, a.Outage = PowerOff, "stop it, so that there are never two clusters", true
		case n.request.force:
			continue
		case n.state == NodeDeleting && !n.stuck, n.state == NodeBuilding && !n.stuck && (!n.ownStop() || n.stopping(&p.view)):
			a.Verb, a.Reason = Wait, cmp.Or(n.detail, string(n.state))
		default:
			a.Verb, a.Reason = Report, cmp.Or(n.detail, string(n.state))
			a.Hold = hold(HoldRestore, "planctl cannot stop it, and it may still run etcd: see that it is off and stays off, then name it in force")
		}
		off, p.actions = false, append(p.actions, a)
	}
	if why == nil && !off {
		return hold(HoldTurn, "waits until the old voters are off")
	}
	return why
}

// startFrom makes a node the only voter of a cluster that has the plan's settings.
func (p *nodePlan) startFrom(restore *providers.Restore, rebuilt *node) {
	restore.Node = rebuilt.name
	p.state.Voters, p.state.NeverStarted, p.state.VoterChange = []string{rebuilt.name}, nil, nil
	state := &p.state.Kubeadm
	state.Settings, state.Change, state.Expiring = KubeadmSettings(p.cluster.Kubeadm), nil, nil
}

// awaitRestored gives the new ctlplane its backup, and reports whether it works. why is what it waits for, or nil.
func (p *nodePlan) awaitRestored(n *node, why *Hold) (healthy bool) {
	handover := Action{
		Verb: Create, Key: providers.Key{Kind: KindHandover, Name: n.name}, Site: n.site, InGuest: true, Object: n.vm,
		Reason: "give it the backup and the cluster's CAs", Hold: why, stage: stageAddons,
	}
	member, _ := p.view.Guest.Etcd.member(n.name)
	switch {
	case n.vm == nil:
		n.addHold(why)
		handover.Hold = cmp.Or(why, hold(HoldTurn, "waits until the new ctlplane has booted"))
		p.actions = append(p.actions, handover)
	case n.join.AwaitsBackup:
		p.actions = append(p.actions, handover)
	case n.ready() && member.Healthy && n.join.Registered:
		return why == nil
	case n.ready():
		p.await(n, providers.Key{Kind: KindMember, Name: n.name}, n.readyTimeout(), "its etcd does not answer yet")
	}
	return false
}

// restartStrangers stops the workers whose Node is not in the backup, and reports whether any is left to
// stop. A kubelet registers only as it starts. undoStops starts them, once the restore has ended.
func (p *nodePlan) restartStrangers() (left bool) {
	for _, n := range p.nodes {
		if n.role != schema.RoleWorker || n.vm == nil || n.vm.Phase != providers.Ready || n.join.Registered || n.join.Failure != "" {
			continue
		}
		left, p.actions = true, append(p.actions, Action{
			Verb: Update, Key: powerKey(n.name), Site: n.site, Node: n.name, Object: n.vm, Power: PowerOff,
			Reason: "restart it, as the backup has no Node for it",
		})
	}
	return left
}

// callOffRestore goes back to the old voters, and reports whether a new ctlplane has to go first.
func (p *nodePlan) callOffRestore() bool {
	state, restore := &p.state.Kubeadm, p.state.Kubeadm.Restore
	built := filter(p.nodes, func(n *node) bool {
		return runsEtcd(n) && (n.name == restore.Node || !slices.Contains(restore.Voters, n.name))
	})
	if len(built) == 0 && !p.view.HasSiteDown() {
		p.state.Voters, state.Settings, state.Restore = restore.Voters, restore.Settings, nil
		if change := p.state.VoterChange; change != nil && change.Op == providers.AddVoter {
			p.state.Voters = without(p.state.Voters, change.Node)
		}
		if len(restore.Voters) == 0 && !p.hasKubernetesVMs() {
			*state = providers.Kubeadm{API: state.API} // The site was empty, and gets a new cluster.
		}
		return false
	}
	for _, n := range built {
		n.superseded, n.decision = true, decision{verb: Delete, reason: "the restore is called off", approvalID: approvalOf("delete", n.vm, nil)}
		if !approved(p.state, n.approvalID) {
			n.addHold(hold(HoldApproval, "the plan no longer has restore: put restore: %q back to finish it, or approve to delete "+
				"the new ctlplane with all that was written to it, and start the old voters again", restore.Backup).until(n.approvalID))
		}
		n.addHold(p.keepVMHold(n))
	}
	for _, n := range p.oldVoters(restore, nil) {
		if n.vm == nil {
			n.addHold(hold(HoldTurn, "waits until the restore is called off"))
		}
	}
	return true
}

// keepOldVoters lets a restore stop nothing while its new ctlplane could not be created, as for lack of quota.
func (g *guarded) keepOldVoters() {
	blocked := slices.IndexFunc(g.actions, func(a Action) bool {
		return a.Verb == Create && a.Kind == providers.KindNode && a.stage == stageVoters && a.NeedsPerson()
	})
	if g.state.Kubeadm.Restore == nil || blocked < 0 {
		return
	}
	for i := range g.actions {
		if a := &g.actions[i]; a.Writes() && a.Kind != KindRecord {
			a.Hold = stricter(a.Hold, g.actions[blocked].Hold)
		}
	}
}
