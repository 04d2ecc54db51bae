package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// planctl stops a VM for a sleep, a restore, a reboot, or its removal from etcd. Until the member is gone, the
// last costs the cluster a vote, so the VM is started again whenever the removal does not go on.

const (
	// stopLimit is how long a stop is waited for. That of a VM whose host has died never ends.
	stopLimit = 5 * time.Minute
	// silenceLimit is how long etcd may be out of reach after a stop, before the missing vote is taken for the cause.
	silenceLimit = 2 * time.Minute
)

// ownStop reports whether planctl has stopped the node's VM, or has begun to.
func (n *node) ownStop() bool { return n.vm != nil && n.vm.OwnStop }

// stopping reports whether planctl's stop of the node's VM is under way, and still waited for.
func (n *node) stopping(view *View) bool {
	return n.ownStop() && n.vm.Phase == providers.Building && !view.older(n.vm, stopLimit)
}

func powerKey(node string) providers.Key { return providers.Key{Kind: KindPower, Name: node} }

// undoStops starts the VMs that have no reason left to be off.
func (p *nodePlan) undoStops() {
	for _, n := range filter(p.nodes, func(n *node) bool { return n.ownStop() && !n.superseded && !n.awaitsStop() }) {
		otherDown := slices.ContainsFunc(p.nodes, func(other *node) bool { return other != n && p.isVoter(other) && other.down() })
		wait := Action{Verb: Wait, Key: powerKey(n.name), Site: n.site, Node: n.name}
		switch {
		case n.leaving && p.view.Guest.Etcd.known():
		case n.stopping(&p.view):
			wait.Reason = n.vm.Detail
			p.actions = append(p.actions, wait)
		case !n.leaving:
			p.actions = append(p.actions, startAction(n.vm, n.site, whyStarted(n)))
		case otherDown || p.view.older(n.vm, silenceLimit):
			p.countRestart(n)
			p.actions = append(p.actions, startAction(n.vm, n.site, "etcd may need its vote"))
		default:
			wait.Reason = "planctl has stopped it, and etcd may yet answer"
			p.actions = append(p.actions, wait)
		}
	}
}

func whyStarted(n *node) string {
	switch {
	case n.request.stored.Op == providers.RebootNode:
		return "it is being rebooted"
	case n.set != nil && n.set.Voter:
		return "it does not leave etcd now"
	}
	return "planctl has stopped it, and it is to run"
}

func startAction(vm *providers.Object, site, why string) Action {
	return Action{Verb: Update, Key: powerKey(vm.Name), Site: site, Node: vm.Name, Reason: "start it again, as " + why, Object: vm, Power: PowerOn}
}

// stopAction returns the next step of a clean shutdown that has begun, or that may begin.
func (p *nodePlan) stopAction(n *node, reason string) Action {
	a := Action{Verb: Update, Key: powerKey(n.name), Site: n.site, Node: n.name, Reason: reason, Object: n.vm, Power: PowerDown}
	switch {
	case n.vm.Phase != providers.Building && n.ownStop():
		a.Reason = "ask it again to shut down"
	case n.vm.Phase != providers.Building:
	case p.view.older(n.vm, stopLimit):
		a.Verb, a.Power, a.Reason = Report, "", n.vm.Detail
		a.Hold = hold(HoldStuck, "it has not stopped in %s: ask the cloud's operator", schema.Span(stopLimit))
	default:
		a.Verb, a.Power, a.Reason = Wait, "", cmp.Or(n.vm.Detail, "it is starting")
	}
	return a
}

// countRestart notes a stop after which etcd was out of reach. Each has a time of its own.
func (p *nodePlan) countRestart(n *node) {
	if n.vm.Phase == providers.Stopped {
		stop := providers.Object{Key: powerKey(n.name), ID: fmt.Sprint(n.vm.ID, "@", n.vm.Changed.Unix())}
		p.state.Attempts, _ = attempt(p.state, p.cluster.Hash, &stop, "etcd did not answer", p.view.Now)
	}
}

// restartsHold ends the tries to stop a voter without which planctl cannot reach etcd.
func (p *nodePlan) restartsHold(n *node) *Hold {
	i := findAttempt(p.state.Attempts, powerKey(n.name))
	if i < 0 || p.state.Attempts[i].Count < maxAttempts {
		return nil
	}
	return hold(HoldFailed, "etcd went out of reach each of the %d times that it was stopped: "+
		"see that the kubeconfig leads to the other voters too, then change the plan to try again", maxAttempts)
}
