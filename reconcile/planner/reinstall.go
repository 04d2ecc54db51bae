package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
)

// reinstallHasBegun reports whether a condemned VM has gone, after which there is no way back.
func (p *nodePlan) reinstallHasBegun() bool {
	state := &p.state.Install
	live := count(p.nodes, func(n *node) bool { return n.hasAssets() && slices.Contains(state.Condemned, n.vm.ID) })
	state.Retrying = state.Retrying || live < len(state.Condemned) && !p.view.HasSiteDown()
	state.Condemned = nil
	return state.Retrying
}

// planReinstall reports whether another try has charge of the nodes. It deletes the VMs and then the keys, and keeps
// each node's name, so that the site keeps what has its addresses.
func (p *nodePlan) planReinstall() bool {
	s := &p.state
	switch {
	case p.hold != nil || !s.Install.Retrying && len(s.Install.Condemned) == 0:
		return false
	case s.Install.Retrying:
		s.BootstrapEnded, s.Formed, s.Rollouts, s.Voters, s.NeverStarted, s.VoterChange = false, false, providers.Rollouts{}, nil, nil, nil
	}
	old := filter(p.nodes, func(n *node) bool { return n.vm.Mark.InfraID != "" })
	if len(old)+len(keysOn(p.view.Home())) == 0 && !p.view.HasSiteDown() {
		s.Install, s.Keys = providers.Install{Overruled: s.Install.Overruled}, providers.KeysReference{}
		p.keysHold = p.planAssets()
		return false
	}
	p.keys, p.openShift.Detail = nil, "the last install is being removed"
	const reason = "the install is tried again"
	for _, n := range old {
		n.reinstalled = true
		n.decision = decision{verb: n.verbToRenew(), reason: reason, hold: p.keepVMHold(n), approvalID: p.reinstallID}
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
	p.runInstaller(partLast, hold(HoldTurn, "waits until nothing is left of the last install"))
	p.giveAssets()
	return true
}
