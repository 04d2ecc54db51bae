package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// planBootstrap keeps the bootstrap node until its end, and returns why workers wait.
func (p *nodePlan) planBootstrap() *Hold {
	set := p.cluster.Bootstrap()
	vms := filter(p.nodes, func(n *node) bool { return n.role == schema.RoleBootstrap })
	if !p.state.BootstrapEnded && p.bootstrapEnds(set, len(vms) > 0) {
		p.bootstrapHold = p.bootstrapEndHold(set, vms)
		p.state.BootstrapEnded = p.bootstrapHold == nil
	}
	p.decide(vms)
	if p.state.BootstrapEnded || p.bootstrapHold != nil || set == nil {
		if slices.ContainsFunc(vms, func(n *node) bool { return !n.stuck }) {
			return hold(HoldTurn, "workers follow when bootstrap has gone")
		}
		return nil
	}

	if len(vms) == 0 {
		n := p.add(set, p.cluster.NodeName(set, 0), "starts the cluster, and goes when bootstrap ends")
		if p.lostBootstrap() {
			n.addHold(hold(HoldBlocked, "the voters run already, and a second bootstrap would start another etcd"))
		}
	}
	for _, n := range vms {
		// It keeps its name whatever its set is called.
		n.set, n.setName = set, set.Name
	}
	switch set.Until {
	case schema.UntilReady:
		return hold(HoldTurn, "workers wait for bootstrap, which ends when all voters are ready")
	case schema.UntilKubernetes:
		p.awaitBootstrap()
		return hold(HoldTurn, "workers wait for bootstrap, which ends when the cluster says so")
	default:
		return hold(HoldBootstrap, "workers wait for bootstrap: when the install is done with it, "+
			"set nodes.%s.replicas to 0", set.Name)
	}
}

// bootstrapNode is the only rule for that node, which is too short-lived to roll.
func (p *nodePlan) bootstrapNode(n *node) (decision, bool) {
	switch {
	case n.role != schema.RoleBootstrap:
		return decision{}, false
	case p.bootstrapHold != nil:
		return decision{verb: Delete, reason: "the plan ends bootstrap", hold: p.bootstrapHold, approvalID: p.bootstrapHold.approvalID}, true
	case p.state.BootstrapEnded:
		return decision{verb: Delete, reason: "bootstrap has ended", hold: p.keepVMHold(n)}, true
	}
	return n.decision, true
}

func (p *nodePlan) bootstrapEnds(set *schema.NodeSet, hasVM bool) bool {
	switch {
	case set == nil:
		// A bootstrap node that is added to a formed cluster would start a second one.
		return hasVM || p.state.Formed
	case p.desired(set) == 0:
		return true
	case set.Asset != "" && !p.state.Install.Started:
		return false
	case set.Until == schema.UntilKubernetes:
		return p.view.Guest.BootstrapDone
	case set.Until == schema.UntilReady:
		voters := filter(p.nodes, p.votes)
		return len(voters) > 0 && count(voters, (*node).ready) == len(voters)
	}
	return false
}

// bootstrapEndHold holds an end that may be a slip in the plan, as bootstrap never returns.
func (p *nodePlan) bootstrapEndHold(set *schema.NodeSet, vms []*node) *Hold {
	if len(vms) == 0 || p.desired(set) > 0 {
		return nil
	}
	id := approvalOf("delete", vms[0].vm, nil)
	if set == nil && !approved(p.state, id) {
		return setRemovedHold(vms[0].setName).until(id)
	}
	return p.unprovenHold(id)
}

// awaitBootstrap keeps a sync going while the cluster may yet give its signal.
func (p *nodePlan) awaitBootstrap() {
	for _, n := range p.nodes {
		if n.role == schema.RoleBootstrap && n.ready() {
			p.await(n, providers.Key{Kind: kindCluster, Name: p.cluster.Name}, p.readyLimit(n), "the cluster has not said that bootstrap is complete")
		}
	}
}

// readyLimit returns how long a node, which has a set, may take to become ready. While OpenShift
// bootstraps, that is up to the whole install, whatever one node should need.
func (p *nodePlan) readyLimit(n *node) time.Duration {
	set := p.cluster.Bootstrap()
	installing := set != nil && !p.state.BootstrapEnded && (set.Until == schema.UntilKubernetes || p.cluster.Assets != "" || set.Asset != "")
	if installing && (n.set.Voter || n.set == set) {
		return max(n.set.Ready.Timeout, clusterLimit)
	}
	return n.readyTimeout()
}
