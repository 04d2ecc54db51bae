package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// An OpenShift cluster that planctl installs begins with its endpoint. Then the installer runs, and its
// assets are sealed as the cluster's keys (assets.go). Bootstrap and the voters start from those, and from
// there on the nodes are planned as any others, until the cluster says that the install is complete.
// One that fails is tried again, if a person takes up that offer (reinstalloffer.go, reinstall.go).

// planInstall sees to what the nodes of such a cluster rest on.
func (p *nodePlan) planInstall() {
	state := &p.state.Install
	built := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.vm.Mark.InfraID != "" })
	switch installs := p.cluster.InstallsOpenShift(); {
	case p.hold != nil:
	case !installs && (built || state.Started):
		p.hold = hold(HoldImmutable, "it was built with openshift.install, and the plan no longer has that: %s", rebuild)
	case !installs:
		*state = providers.Install{}
	case p.state.Kubeadm.Initialized || !built && (p.hasKubernetesVMs() || p.state.Formed && !state.Started):
		p.hold = hold(HoldImmutable, "its nodes were built without openshift.install, and planctl lacks their assets: %s", rebuild)
	default:
		started := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.hasAssets() && n.vm.Phase != providers.Building })
		state.Started = state.Started || started
		p.openShift = &OpenShiftStatus{Phase: PhasePreparing, Target: p.cluster.OpenShift.Version}
		if p.reinstallHasBegun() {
			return
		}
		if version := p.view.Guest.ClusterVersion; version != nil && version.Installed && p.state.BootstrapEnded {
			state.Complete = true
		}
		p.keysHold = p.planAssets()
		p.offerReinstall()
		if state.Complete && state.Domain != "" && !strings.EqualFold(state.Domain, p.cluster.OpenShift.BaseDomain) {
			p.hold = hold(HoldImmutable, "its nodes and certificates have the domain %s: %s", state.Domain, rebuild)
		}
	}
}

// hasAssets reports whether a node's VM has the installer's assets, and may run on them.
func (n *node) hasAssets() bool { return n.vm != nil && isLive(n.vm) && n.vm.Mark.InfraID != "" }

// installing reports whether planctl installs OpenShift on the cluster, and has yet to see the end of that.
func (p *nodePlan) installing() bool {
	return p.cluster.InstallsOpenShift() && !p.state.Install.Complete
}

// followInstall tells how far the install has got, and keeps the cluster from converging before its end.
func (p *nodePlan) followInstall() {
	if !p.installing() || !p.state.Install.Started || p.hold != nil {
		return
	}
	status, version := p.openShift, cmp.Or(p.view.Guest.ClusterVersion, &ClusterVersion{Progress: "the API does not answer yet"})
	status.Phase, status.Operators = PhaseBootstrapping, version.Operators
	status.Detail = cmp.Or(version.Failing, version.Progress, "the cluster has yet to say how far it has got")
	if version.Err != nil {
		status.Detail = version.Err.Error()
	}
	if p.state.BootstrapEnded {
		status.Phase = PhaseInstalling
	}
	action := Action{Verb: Wait, Key: p.installKey(), Site: p.cluster.Site, Reason: "OpenShift has yet to say that it is complete", part: partLast}
	if names := operatorNames(version.Operators); names != "" {
		action.Reason += ", and waits for " + names
	}
	switch {
	case p.installFailed:
		status.Phase, status.Detail = PhaseFailed, p.whyFailed()
		if p.installOverdue() {
			return
		}
	case version.Running != "" || !p.installOverdue():
	default:
		action.Verb, status.Phase = Report, PhaseFailed
		action.Hold = hold(HoldStuck, "the cluster may be in use, so planctl does not try the install again: "+
			"mend its API or its operators, or tear it down")
	}
	p.actions = append(p.actions, action)
}

// askForDNS names the records that a person has to make, while the nodes may be waiting for them.
func (p *nodePlan) askForDNS(sites []desired) {
	if p.openShift == nil || p.openShift.Phase != PhaseBootstrapping || p.view.Guest.ClusterVersion != nil && p.state.Formed {
		return
	}
	var records []string
	for _, want := range sites {
		for _, e := range want.Endpoints {
			host, _, _ := strings.Cut(e.Name, ".")
			if e.IsDNSRecord() && slices.Contains([]string{"api", "api-int", "*"}, host) {
				records = append(records, e.Name+" "+e.Address)
			}
		}
	}
	if len(records) > 0 {
		p.openShift.Detail += "; see that DNS has " + joinWords(records)
	}
}

func (p *nodePlan) installKey() providers.Key {
	return providers.Key{Kind: KindInstall, Name: p.cluster.Name}
}

// operatorNames lists the first few.
func operatorNames(operators []Operator) string {
	const most = 5
	var names []string
	for _, operator := range operators[:min(len(operators), most)] {
		names = append(names, operator.Name)
	}
	if len(operators) > most {
		return strings.Join(names, ", ") + " and more"
	}
	return joinWords(names)
}
