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
//  4. once that is healthy, stop the workers that the backup does not know
//
// Up to then it can be called off. restoreend.go has that, and what follows a restore.

// planRestore reports whether a restore has charge of the voters.
func (p *nodePlan) planRestore() bool {
	state, name := &p.state.Kubeadm, p.cluster.Restore
	if p.cluster.Kubeadm == nil || p.hold != nil {
		return false
	}
	if name == "" && p.age != unproven {
		state.Restored = ""
	}
	switch {
	case name != "" && (name != state.Restored || state.Restore != nil):
		if p.askToRestore() {
			p.inParts = true
			p.advanceRestore(state.Restore)
		}
		return true
	case state.Restore != nil:
		return p.callOffRestore()
	case name != "":
		p.notes = append(p.notes, "the restore from "+name+" is done, and the plan can do without that line")
	}
	p.checkLostRestore()
	return false
}

func (p *nodePlan) advanceRestore(restore *providers.Restore) {
	why := p.checkBackup(restore)
	p.planRestoredKeys(why)
	p.rebuilt = p.rebuiltNode(restore)
	old := p.oldVoters(restore)
	why = p.backUpOldVoters(restore, old, why)
	why = p.stopOldVoters(old, why)
	if why == nil && p.rebuilt.vm == nil {
		p.startFrom(restore)
	}
	healthy := p.awaitRestored(p.rebuilt, why)
	for _, n := range old {
		n.supersede()
		n.addHold(hold(HoldTurn, "it goes once the restored ctlplane is healthy"))
	}
	if left := p.restartStrangers(healthy); healthy && !left {
		p.endRestore(restore, old)
	}
}

func runsEtcd(n *node) bool { return n.role == schema.RoleCtlplane || n.role == schema.RoleArbiter }

// rebuiltNode returns the new ctlplane. One that is retired, or has failed under another plan, counts among the old ones.
func (p *nodePlan) rebuiltNode(restore *providers.Restore) *node {
	const reason = "starts the control plane from the backup"
	if restore.Node != "" {
		n := p.voterNode(restore.Node)
		if n.set != nil && !n.request.retire && (n.join.Failure == "" || len(n.differences()) == 0) {
			n.reason = reason
			return n
		}
		restore.Node = ""
	}
	sets := p.votingSets()
	set := sets[max(slices.IndexFunc(sets, func(s *schema.NodeSet) bool { return s.Role == schema.RoleCtlplane && s.Replicas > 0 }), 0)]
	for _, name := range restore.Before.Voters {
		if n := p.voterNode(name); n.set == set && n.state == NodeAbsent && n.keepsName() && !n.request.retire && !p.runsUnlisted(n) {
			n.reason = reason
			return n
		}
	}
	return p.add(set, p.newNames(set, 1)[0], reason)
}

// oldVoters includes those whose VM has vanished, so that any disk they have left stays to the end.
func (p *nodePlan) oldVoters(restore *providers.Restore) []*node {
	recorded := slices.Concat(restore.Before.Voters, restore.Tried, p.state.Kubeadm.Superseded)
	for _, name := range recorded {
		p.voterNode(name)
	}
	return filter(p.nodes, func(n *node) bool { return n != p.rebuilt && (runsEtcd(n) || slices.Contains(recorded, n.name)) })
}

// backUpOldVoters returns a hold until the backup that the approved diff had is taken. why is one that comes before, or nil.
func (p *nodePlan) backUpOldVoters(restore *providers.Restore, old []*node, why *Hold) *Hold {
	id, etcd := approvalNamed("restore without a backup first", restore.Digest), p.view.Guest.Etcd
	restore.OwesBackup = restore.OwesBackup && !approved(p.state, id) && !slices.ContainsFunc(old, (*node).ownStop)
	switch {
	case !restore.OwesBackup:
		return why
	case why != nil || etcd.known() || p.view.Guest.BackedUp == BeforeRestore:
	case p.keys == nil || p.state.Keys != p.view.State().Keys:
		why = hold(HoldTurn, "waits for the cluster's keys")
	default:
		why = hold(HoldApproval, "etcd does not answer, so it cannot be backed up first: wait for it, or approve to go on without that").until(id)
	}
	return p.backupHold(BeforeRestore, "", why)
}

// stopOldVoters returns a hold until all are off. If one cannot be stopped, none is. why is a hold that comes before, or nil.
func (p *nodePlan) stopOldVoters(old []*node, why *Hold) *Hold {
	var steps []Action
	for _, n := range old {
		if step, due := p.stopOf(n); due {
			steps, why = append(steps, step), stricter(why, step.Hold)
		}
	}
	for _, step := range steps {
		step.Hold = cmp.Or(step.Hold, why)
		p.actions = append(p.actions, step)
	}
	for _, n := range old {
		n.leaving = why == nil || n.ownStop()
	}
	if len(steps) > 0 {
		return cmp.Or(why, hold(HoldTurn, "waits until the old voters are off"))
	}
	return why
}

// stopOf returns what is left to do before an old voter is off.
func (p *nodePlan) stopOf(n *node) (a Action, due bool) {
	a = Action{Verb: Report, Key: powerKey(n.name), Site: n.site, Node: n.name, Object: n.vm, Reason: cmp.Or(n.detail, string(n.state)), part: partStop}
	switch {
	case p.runsUnlisted(n) && !n.request.force:
		a.Reason = "its VM is not listed, and its etcd member answers"
	case n.state == NodeAbsent || n.state == NodeStopped || n.vm != nil && n.vm.Phase == providers.Failed:
		return a, false
	case n.vm != nil && !n.duplicated && (n.vm.Phase == providers.Ready || n.vm.Phase == providers.Unready):
		a.Verb, a.Power, a.Reason, a.Outage = Update, PowerOff, "stop it, so that there are never two clusters", true
		return a, true
	case n.request.force:
		return a, false
	case n.state == NodeDeleting && !n.stuck, n.state == NodeBuilding && !n.stuck && (!n.ownStop() || n.stopping(&p.view)):
		a.Verb = Wait
		return a, true
	}
	a.Hold = hold(HoldRestore, "planctl cannot stop %s, which may still run etcd: see that it is off and stays off, then name it in force", n.name)
	return a, true
}

// startFrom makes the new ctlplane the only voter of a cluster that has the plan's settings.
func (p *nodePlan) startFrom(restore *providers.Restore) {
	name := p.rebuilt.name
	restore.Node, restore.Tried, restore.OwesBackup = name, with(restore.Tried, name), false
	p.state.Voters, p.state.NeverStarted, p.state.VoterChange = []string{name}, nil, nil
	state := &p.state.Kubeadm
	state.Settings, state.Change, state.Expiring = KubeadmSettings(p.cluster.Kubeadm), nil, nil
}

// awaitRestored gives the new ctlplane its backup, and reports whether it works. why is what it waits for, or nil.
func (p *nodePlan) awaitRestored(n *node, why *Hold) (healthy bool) {
	handover := Action{
		Verb: Create, Key: providers.Key{Kind: KindHandover, Name: n.name}, Site: n.site, InGuest: true, Object: n.vm,
		Reason: "give it the backup and the cluster's CAs", Hold: why, part: partAddons,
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

// restartStrangers stops the workers whose Node is not in the backup, and reports whether any is left to stop. A kubelet
// registers only as it starts. Until the new ctlplane is healthy, their age has to tell. undoStops starts them.
func (p *nodePlan) restartStrangers(healthy bool) (left bool) {
	taken := p.backupTime()
	for _, n := range p.nodes {
		if n.role != schema.RoleWorker || n.vm == nil || n.vm.Phase != providers.Ready || n.join.Failure != "" {
			continue
		}
		a := Action{Verb: Update, Key: powerKey(n.name), Site: n.site, Node: n.name, Object: n.vm, Power: PowerOff, Reason: "restart it, as it joined after the backup"}
		if !healthy {
			a.Hold = hold(HoldTurn, "waits until the restored ctlplane is healthy")
		}
		if healthy && !n.join.Registered || !healthy && n.vm.Created.After(taken) {
			left, p.actions = true, append(p.actions, a)
		}
	}
	return left
}

// keepOldVoters lets a restore stop nothing while its new ctlplane could not be created, as for lack of quota.
func (g *guarded) keepOldVoters() {
	blocked := slices.IndexFunc(g.actions, func(a Action) bool {
		return a.Verb == Create && a.Key == providers.Key{Kind: providers.KindNode, Name: g.rebuilt} && a.NeedsPerson()
	})
	if blocked < 0 {
		return
	}
	for i := range g.actions {
		if a := &g.actions[i]; a.Writes() && a.Kind != KindRecord {
			a.Hold = stricter(a.Hold, g.actions[blocked].Hold)
		}
	}
}
