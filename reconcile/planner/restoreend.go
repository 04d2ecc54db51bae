package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A restore ends well or is called off. One that has ended leaves the old voters to be deleted beside
// the cluster's ordinary work, so that one whose site is down holds nothing else up.

const fieldPin = "pin"

func (n *node) supersede() {
	n.superseded, n.decision = true, decision{verb: Delete, reason: "the restored control plane takes its place"}
}

func (p *nodePlan) endRestore(restore *providers.Restore, old []*node) {
	state := &p.state.Kubeadm
	state.Restore, state.Restored, state.Superseded, state.Unpinned, p.state.Formed = nil, restore.Backup, nil, "", true
	for _, n := range old {
		state.Superseded = with(state.Superseded, n.name)
		if n.set == p.rebuilt.set && n.pinned() && !p.rebuilt.pinned() {
			state.Unpinned = p.rebuilt.name
		}
	}
	p.addMemberAction(Wait, p.rebuilt, "the restore has ended", nil)
}

func (n *node) pinned() bool { return n.set != nil && n.set.Pins[n.name] != schema.Pin{} }

// clearAfterRestore deletes the old voters, which count in no set, and has a pinned ctlplane take over from an unpinned one.
func (p *nodePlan) clearAfterRestore() {
	state := &p.state.Kubeadm
	for _, name := range state.Superseded {
		n := p.voterNode(name)
		if n.state == NodeAbsent {
			state.Superseded = without(state.Superseded, name)
			p.forgetVoter(n)
			continue
		}
		n.supersede()
		n.set, n.leaving = nil, true
		if n.vm != nil {
			n.addHold(p.keepVMHold(n))
		}
	}
	switch n := p.byName[state.Unpinned]; {
	case n == nil && p.view.HasSiteDown():
	case n == nil || n.set == nil || n.pinned() || len(n.set.Pins) == 0:
		state.Unpinned = ""
	default:
		n.changes = append(n.changes, providers.Change{Field: fieldPin, From: schema.Undeclared, To: "that of an old voter", Effect: providers.Recreate})
	}
}

// supersededHold makes a new voter wait for the names and the quota of the old ones.
func (p *nodePlan) supersededHold() *Hold {
	if slices.ContainsFunc(p.nodes, func(n *node) bool { return n.superseded && n.vm != nil && n.hold == nil && !n.stuck }) {
		return hold(HoldTurn, "waits until the old voters have gone")
	}
	return nil
}

// callOffRestore goes back to the old voters, and reports whether a new ctlplane has to go first.
func (p *nodePlan) callOffRestore() bool {
	state, restore := &p.state.Kubeadm, p.state.Kubeadm.Restore
	built := filter(p.nodes, func(n *node) bool { return slices.Contains(restore.Tried, n.name) })
	if len(built) == 0 && (len(restore.Tried) == 0 || !p.view.HasSiteDown()) {
		before := restore.Before
		p.state.Voters, p.state.VoterChange, state.Settings, state.Change, state.Restore = before.Voters, before.VoterChange, before.Settings, before.Change, nil
		if len(before.Voters) == 0 && !p.hasKubernetesVMs() {
			*state, p.state.Keys = providers.Kubeadm{}, providers.KeysReference{} // The site was empty, and gets a new cluster.
		}
		return false
	}
	if len(built) == 0 {
		p.actions = append(p.actions, reportOn(p.cluster, "the restore is called off",
			hold(HoldRestore, "a site that does not answer may have the new ctlplane, so the old voters stay off until it does")))
	}
	for _, n := range built {
		n.supersede()
		n.reason, n.approvalID = "the restore is called off", approvalOf("delete", n.vm, nil)
		if !approved(p.state, n.approvalID) {
			n.addHold(hold(HoldApproval, "the plan no longer has restore: put restore: %q back to finish it, or approve to delete "+
				"the new ctlplane with all that was written to it, and start the old voters again", restore.Backup).until(n.approvalID))
		}
		n.addHold(p.keepVMHold(n))
	}
	p.keepVanishedVoters(restore)
	return true
}

// keepVanishedVoters leaves what they have left as it is, until voters.go has charge again.
func (p *nodePlan) keepVanishedVoters(restore *providers.Restore) {
	for _, n := range p.oldVoters(restore) {
		if n.vm == nil {
			n.addHold(hold(HoldTurn, "waits until the restore is called off"))
		}
	}
}

// presumeRestored reports whether a cluster without a record is past the restore that its plan names. With
// kubeadm only a restore stops a voter, and only a restore brings keys back.
func presumeRestored(view View, voters []string) bool {
	return len(voters) > 0 && len(keysOn(view.Home())) > 0 && !slices.ContainsFunc(view.VMs(), func(vm providers.Object) bool {
		return vm.OwnStop && slices.Contains(voters, vm.Name)
	})
}

// checkLostRestore keeps old voters from being started beside a new ctlplane, once no record tells them apart.
func (p *nodePlan) checkLostRestore() {
	voters := filter(p.nodes, runsEtcd)
	if stopped := count(voters, (*node).ownStop); p.view.Home().Record == nil && stopped > 0 && stopped < len(voters) {
		p.holdReason = "it has lost its record in the middle of a restore"
		p.hold = hold(HoldRestore, "its voters may be those of two clusters: delete the VMs of one of them, or name a backup in restore; %s", schema.RecoveryGuide)
	}
}
