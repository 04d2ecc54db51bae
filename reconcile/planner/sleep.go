package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A sleep begins and ends in the record. In between, this file takes the place of all the rest of lifecycle,
// so that nothing takes a VM that is off for one that is broken.

// wakeLimit ends a waking that one VM holds up, so that repair and the alerts see to that.
const wakeLimit = time.Hour

// planSleep reports whether the cluster is asleep, or on its way there or back.
func (p *nodePlan) planSleep() bool {
	p.warnOfExpiry()
	switch due := p.cluster.Asleep(p.view.Now); {
	case due && (p.state.Sleep.Asleep() || p.fallAsleep()):
		p.state.Sleep.Woken = time.Time{}
		p.powerDown()
		return true
	case !due && p.state.Sleep.Asleep():
		return p.wake()
	}
	return false
}

// sleepHold keeps a disruptive step from beginning while the cluster waits for the last one to end.
func sleepHold(cluster *schema.Cluster, view View) *Hold {
	if !cluster.Asleep(view.Now) {
		return nil
	}
	return hold(HoldWindow, "waits until the cluster has slept").ending(cluster.Wakes(view.Now))
}

// fallAsleep begins the sleep unless something has to end first, and reports whether it has.
func (p *nodePlan) fallAsleep() bool {
	id := approvalOfPlan(p.cluster, func(plan string) approvalID { return approvalNamed("sleep", plan) })
	why := p.unprovenHold(id)
	if stray := p.cluster.StrayState; stray != "" && len(p.nodes) > 0 && why == nil && !approved(p.state, id) {
		why = hold(HoldApproval, `this cluster may not be meant, as %s: write state: "stopped" into its own plan, or approve`, stray).until(id)
	}
	if busy := p.cannotBeCutOff(); busy != "" && why == nil && !approved(p.state, id) {
		why = hold(HoldTurn, "it stays on while %s", busy)
		if !slices.ContainsFunc(p.nodes, func(n *node) bool { return !p.view.older(n.vm, buildLimit) }) {
			why = hold(HoldApproval, "it stays on while %s: approve to power it off all the same", busy).until(id)
		}
	}
	if why != nil {
		p.actions = append(p.actions, Action{
			Verb: Update, Key: powerKey(p.cluster.Name), Site: p.cluster.Site, Reason: "power the cluster off", Hold: why, Outage: true,
		})
		return false
	}
	p.state.Sleep = providers.Sleep{Since: p.now(), Expires: p.firstExpiry()}
	version := p.view.Guest.ClusterVersion
	behind := p.cluster.InstallsOpenShift() && (version == nil || version.Running != p.cluster.OpenShift.Version)
	unwell := slices.ContainsFunc(p.nodes, func(n *node) bool { return !n.ready() })
	if !behind && !unwell && len(p.nodes) > 0 && !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.set == nil || n.differs() }) {
		p.state.Sleep.Machines = machinesOf(p.cluster)
	}
	p.keepTurn(unwell)
	return true
}

// cannotBeCutOff says what the cluster is in the middle of, and would not take up again.
func (p *nodePlan) cannotBeCutOff() string {
	state, reboots := p.state, p.rebootsHold(p.view.Guest.ClusterVersion)
	bootstraps := !state.BootstrapEnded && slices.ContainsFunc(p.nodes, func(n *node) bool { return n.role == schema.RoleBootstrap })
	switch {
	case len(p.nodes) == 0:
		return ""
	case state.Kubeadm.Restore != nil:
		return "it is being restored"
	case len(state.Voters) > 0 && !state.Formed || bootstraps || p.cluster.InstallsOpenShift() && !state.Install.Complete:
		return "it is being built"
	case state.VoterChange != nil:
		return "voter " + state.VoterChange.Node + " changes"
	case reboots != nil && reboots.Code == HoldUpgrade:
		return "OpenShift updates its nodes"
	}
	for _, n := range p.nodes {
		if n.state == NodeBuilding && !n.stuck && !n.ownStop() || p.booting(n) {
			return n.name + " is coming up"
		}
	}
	return ""
}

// powerDown stops the workers, then the other nodes that do not vote, and then the voters.
func (p *nodePlan) powerDown() {
	const workers, others, voters = 0, 1, 2
	turn := func(n *node) int {
		switch {
		case p.votes(n):
			return voters
		case n.role == schema.RoleWorker:
			return workers
		}
		return others
	}
	current, reason := voters, "the cluster sleeps"
	if p.cluster.Stopped {
		reason = `the plan says state: "stopped"`
	}
	for _, n := range slices.SortedStableFunc(slices.Values(p.nodes), func(a, b *node) int { return turn(a) - turn(b) }) {
		switch n.vm.Phase {
		case providers.Stopped, providers.Failed, providers.Deleting:
		case providers.Broken, providers.Unknown:
			p.report(n, hold(HoldUnhealthy, "planctl cannot power it off: fix it on the site"))
		default:
			stop := p.stopAction(n, reason)
			stop.Outage, stop.part = turn(n) == voters, part(turn(n))
			if turn(n) > current && stop.Writes() {
				stop.Hold = hold(HoldTurn, "workers stop first, and voters last")
			} else if stop.Hold == nil {
				current = min(current, turn(n))
			}
			p.actions = append(p.actions, stop)
		}
	}
}

// wake starts the voters with the lb node that leads to them, and then the rest. It reports whether that goes on.
func (p *nodePlan) wake() bool {
	sleep := &p.state.Sleep
	sleep.Woken = cmp.Or(sleep.Woken, p.now())
	ready, coming := count(filter(p.nodes, p.isVoter), (*node).ready), filter(p.nodes, p.comesUp)
	awaitsQuorum := ready <= len(p.state.Voters)/2 && slices.ContainsFunc(coming, p.isVoter)
	overdue := p.view.Now.Sub(sleep.Woken) > wakeLimit
	if len(coming) == 0 || overdue || p.view.BackupToRestore() != "" {
		if soak := &p.state.Soak; soak.Machines != "" {
			soak.Since = soak.Since.Add(p.now().Sub(sleep.Since))
		}
		*sleep = providers.Sleep{Woken: sleep.Woken}
		return false
	}
	for _, n := range coming {
		a := Action{Verb: Wait, Key: n.vm.Key, Site: n.site, Node: n.name, Reason: "waking: " + cmp.Or(n.detail, string(n.state))}
		if n.ownStop() && n.vm.Phase != providers.Building {
			a.Verb, a.Key, a.Reason, a.Object, a.Power = Update, powerKey(n.name), "the cluster wakes", n.vm, PowerOn
		}
		if a.Writes() && n.vm.Off && awaitsQuorum && !p.isVoter(n) && n.role != schema.RoleLB {
			a.Hold = hold(HoldTurn, "the voters start first, and the rest when they have a quorum")
		}
		p.actions = append(p.actions, a)
	}
	for _, action := range p.view.Guest.Actions {
		if p.byName[action.Node] != nil {
			p.addGuestActions(action.Node, action) // A kubelet may need a new certificate.
		}
	}
	return true
}

// comesUp reports whether a node has yet to be started, or still has time to become ready.
func (p *nodePlan) comesUp(n *node) bool {
	if n.ownStop() {
		return n.vm.Phase != providers.Building || n.stopping(&p.view)
	}
	return n.set != nil && n.vm.Phase == providers.Ready && !n.ready() && !p.view.older(n.vm, n.set.Ready.Timeout)
}
