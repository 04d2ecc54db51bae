package planner

// runsUnseen reports whether a voter that seems to have no VM still works in etcd.
func (c *nodePlan) runsUnseen(n *node) bool {
	etcd := c.view.Guest.Etcd
	if n.vm != nil || etcd == nil {
		return false
	}
	member, _ := etcd.member(n.name)
	return member.Healthy
}

func (n *node) holdUnseen() {
	n.reason = "its VM is not listed"
	n.hold = hold(HoldMembership, "its etcd member answers, so the VM runs: wait until the site lists it, or stop it to have it replaced")
}

// holdVanished keeps a new, empty VM from taking the place of a member that etcd still has.
func (c *nodePlan) holdVanished(n *node) {
	if n.vm != nil {
		return
	}
	n.reason, n.approvalID = "its VM has vanished", approvalNamed("recreate", n.name)
	switch {
	case len(c.state.Voters) == 1:
		n.hold = hold(HoldQuorum, "the only voter is gone, and etcd's data with it: tear the cluster down, "+
			"build it again and restore a backup")
	case approved(c.state, n.approvalID):
		c.state.NeverStarted = with(c.state.NeverStarted, n.name)
	default:
		n.hold = hold(HoldMembership, "etcd may still count it as a member: remove that member by hand, then approve").until(n.approvalID)
	}
}
