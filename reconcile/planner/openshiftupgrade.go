package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// OpenShift upgrades itself, and reboots its nodes one by one to do so. planctl only asks, and keeps out of its way (reboots.go).

// planOpenShiftUpgrade comes before the nodes' decisions, as it may pause them.
func (p *nodePlan) planOpenShiftUpgrade() {
	version := p.view.Guest.ClusterVersion
	if p.hold != nil || p.installing() {
		return
	}
	p.reboots = p.rebootsHold(version)
	switch {
	case p.cluster.InstallsOpenShift():
		p.followVersion(version)
	case version != nil && version.Err == nil && version.Running != "":
		p.noteVersion(version)
	}
}

// noteVersion is for a cluster that planctl has not installed, and so does not upgrade.
func (p *nodePlan) noteVersion(version *ClusterVersion) {
	p.openShift = &OpenShiftStatus{Phase: PhaseInstalled, Version: version.Running, Operators: version.Operators}
	if version.upgrading() {
		p.openShift.Phase, p.openShift.Target, p.openShift.Detail = PhaseUpgrading, version.Target, cmp.Or(version.Failing, version.Progress)
	}
	plan := cmp.Or(p.cluster.OpenShift, new(schema.OpenShift))
	if plan.Version != "" && plan.Version != version.Running && plan.Version != schema.ReleaseOf(version.Running).String() {
		p.notes = append(p.notes, fmt.Sprintf("the cluster runs OpenShift %s, and openshift.version is %s; planctl upgrades only a cluster that it has installed",
			version.Running, plan.Version))
	}
}

// followVersion brings a cluster that planctl has installed to the plan's version.
func (p *nodePlan) followVersion(version *ClusterVersion) {
	state, status, planned := &p.state.Install, p.openShift, p.cluster.OpenShift.Version
	status.Phase, status.Target = PhaseInstalled, ""
	if version == nil || version.Err != nil || version.Running == "" {
		p.unchecked = append(p.unchecked, "the cluster has not said which version of OpenShift it runs")
		if state.Upgrade != "" {
			p.awaitUpgrade(state.Upgrade, "its API does not answer just now", nil)
		}
		return
	}
	status.Version, status.Operators = version.Running, version.Operators
	switch {
	case version.upgrading():
		state.Upgrade = version.Target
		p.awaitUpgrade(version.Target, cmp.Or(version.Failing, version.Progress, "the cluster has yet to begin"), p.failingHold(version))
		return
	case len(version.Pools) > 0 && state.Upgrade == version.Running && planned == version.Running:
		p.awaitUpgrade(planned, "the cluster reboots the nodes of "+joinWords(version.Pools), nil)
		return
	}
	state.Upgrade = ""
	switch {
	case version.Target == planned:
		p.rolls, p.upgradeDue, status.Target, status.Detail = true, true, planned, version.Refusal
		p.addUpgradeAction(Report, planned, "the cluster does not accept it",
			hold(HoldBlocked, "%s. It goes on by itself once that is mended; to withdraw it, put openshift.version back to %s", version.Refusal, version.Running))
	case version.Target != "" && version.Own:
		p.addUpgradeAction(Delete, version.Target, "the cluster has not accepted it, and the plan no longer asks for it", nil)
	case planned == version.Running:
	case schema.CompareVersions(planned, version.Running) < 0:
		p.addUpgradeAction(Report, planned, "the cluster runs "+version.Running,
			hold(HoldImmutable, "OpenShift does not go back: write version: %q", version.Running))
	default:
		p.askForUpgrade(version)
	}
}

// awaitUpgrade keeps the cluster's turn to roll, if it has that. why is set once the wait is a person's affair.
func (p *nodePlan) awaitUpgrade(target, progress string, why *Hold) {
	verb := Wait
	if why != nil {
		verb = Report
	}
	p.rolls, p.openShift.Phase, p.openShift.Target, p.openShift.Detail = true, PhaseUpgrading, target, progress
	p.addUpgradeAction(verb, target, progress, why)
}

// failingHold leaves the cluster time, as it says that it is failing at some point of most upgrades.
func (p *nodePlan) failingHold(version *ClusterVersion) *Hold {
	if version.Failing == "" || p.view.Now.Sub(version.FailingSince) <= clusterLimit {
		return nil
	}
	return hold(HoldStuck, "it has been failing for more than %d hours: see oc adm upgrade and oc get clusteroperators", clusterLimit/time.Hour)
}

func (p *nodePlan) askForUpgrade(version *ClusterVersion) {
	planned, outage := p.cluster.OpenShift.Version, p.cluster.Replicas(schema.RoleCtlplane) == 1
	upgrade := providers.Change{Field: "openshift.version", From: version.Running, To: planned}
	id := approvalNamed("upgrade", version.Running, planned).foreseeable([]providers.Change{upgrade}, "upgrade")
	why := p.openShiftUpgradeHold(version, disruptionsOf("", upgrade), id, outage)
	a := p.addUpgradeAction(Create, planned, fmt.Sprintf("from %s: the cluster upgrades itself, and reboots each node", version.Running), why)
	a.approvalID, a.Outage = id, outage
	p.upgradeDue, p.openShift.Target = true, planned
	if why == nil {
		p.state.Install.Upgrade = planned
		p.reboots = p.rebootsHold(nil)
	} else {
		p.openShift.Detail = why.Message
	}
}

// openShiftUpgradeHold has the order of updateHold, with the ctlplanes' policy.
func (p *nodePlan) openShiftUpgradeHold(version *ClusterVersion, change []disruption, id approvalID, outage bool) *Hold {
	p.noteDue(change)
	if version.NotOffered != "" {
		return hold(HoldBlocked, "%s", version.NotOffered)
	}
	if why := p.unprovenHold(id); why != nil {
		return why
	}
	if outage && !approved(p.state, id) {
		return outageHold(id)
	}
	for _, set := range p.votingSets() {
		if why := p.approvalHold(set, true, id); why != nil && set.Role == schema.RoleCtlplane {
			return why
		}
	}
	if p.reboots != nil {
		p.rolls = true
		return hold(HoldUpgrade, "waits while the cluster reboots the nodes of %s", joinWords(version.Pools))
	}
	if why := p.unsettledHold(); why != nil {
		return why
	}
	return p.askToRoll(wholeCluster, change)
}

// unsettledHold waits until all nodes are at rest. The cluster would stall at one that is down, with its repair paused.
func (p *nodePlan) unsettledHold() (why *Hold) {
	turn := hold(HoldTurn, "waits until no node is changing")
	if p.state.VoterChange != nil || slices.ContainsFunc(p.votingSets(), func(set *schema.NodeSet) bool { return len(p.nodesOf(set.Name)) != p.desired(set) }) {
		why = turn
	}
	for _, n := range p.nodes {
		switch {
		case !n.role.Joins() || n.ready() && !n.draining:
		case n.draining || n.state == NodeDeleting || n.set == nil || n.state != NodeStopped && !p.view.older(n.vm, n.readyTimeout()):
			why = stricter(why, turn)
		default:
			why = stricter(why, hold(HoldUnhealthy, "%s is %s, and the upgrade would stall at it: mend it, or retire it", n.name, n.state))
		}
	}
	return why
}

func (p *nodePlan) addUpgradeAction(verb Verb, version, reason string, why *Hold) *Action {
	p.actions = append(p.actions, Action{
		Verb: verb, Key: providers.Key{Kind: KindUpgrade, Name: version}, Site: p.cluster.Site, Reason: reason, Hold: why, InGuest: true,
	})
	return &p.actions[len(p.actions)-1]
}
