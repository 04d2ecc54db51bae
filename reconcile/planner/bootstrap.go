package planner

import (
	"github.com/planctl/planctl/schema"
)

// planBootstrap keeps the bootstrap node until its end, and returns why workers wait.
func (c *nodePlan) planBootstrap() *Hold {
	set := c.cluster.Bootstrap()
	vms := filter(c.nodes, func(n *node) bool { return n.role == schema.RoleBootstrap })
	var doubt *Hold
	if !c.state.BootstrapEnded && c.bootstrapEnds(set, len(vms) > 0) {
		doubt = c.doubtBootstrapEnd(set, vms)
		c.state.BootstrapEnded = doubt == nil
	}
	if c.state.BootstrapEnded || set == nil || doubt != nil {
		var wait *Hold
		for _, n := range vms {
			n.decision = decision{verb: Delete, reason: "bootstrap has ended", hold: c.mustStay(n)}
			if doubt != nil {
				n.decision = decision{verb: Delete, reason: "the plan ends bootstrap", hold: doubt, approvalID: doubt.approvalID}
			}
			if !n.stuck {
				wait = hold(HoldTurn, "workers follow when bootstrap has gone")
			}
		}
		return wait
	}

	if len(vms) == 0 {
		c.add(set, c.cluster.NodeName(set, 0), "starts the cluster, and goes when bootstrap ends")
	}
	for _, n := range vms {
		// It keeps its name whatever its set is called, and is too short-lived to roll.
		n.set, n.setName = set, set.Name
	}
	switch set.Until {
	case schema.UntilReady:
		return hold(HoldTurn, "workers wait for bootstrap, which ends when all voters are ready")
	case schema.UntilKubernetes:
		c.awaitBootstrap()
		return hold(HoldTurn, "workers wait for bootstrap, which ends when the cluster says so")
	default:
		return hold(HoldBootstrap, "workers wait for bootstrap: when the install is done with it, "+
			"set nodes.%s.replicas to 0", set.Name)
	}
}

func (c *nodePlan) bootstrapEnds(set *schema.NodeSet, hasVM bool) bool {
	switch {
	case set == nil:
		// A bootstrap node that is added to a formed cluster would start a second one.
		return hasVM || c.state.Formed
	case set.Replicas == 0:
		return true
	case set.Until == schema.UntilKubernetes:
		return c.view.Guest.BootstrapDone
	case set.Until == schema.UntilReady:
		voters := filter(c.nodes, c.votes)
		return len(voters) > 0 && count(voters, (*node).ready) == len(voters)
	}
	return false
}

// doubtBootstrapEnd holds an end that may be a slip in the plan, as bootstrap never returns.
func (c *nodePlan) doubtBootstrapEnd(set *schema.NodeSet, vms []*node) *Hold {
	if len(vms) == 0 || set != nil && set.Replicas > 0 {
		return nil
	}
	step := approvalOf("delete", vms[0].vm, nil)
	if set == nil && !approved(c.state, step) {
		return setLeft(vms[0].setName).until(step)
	}
	return c.doubtAge(step)
}

// awaitBootstrap keeps a sync going while the cluster may yet give its signal.
func (c *nodePlan) awaitBootstrap() {
	for _, n := range c.nodes {
		if n.role == schema.RoleBootstrap && n.ready() {
			c.await(n, KindCluster, c.cluster.Name, "the cluster has not said that bootstrap is complete")
		}
	}
}
