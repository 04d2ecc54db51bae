package planner

import (
	"slices"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// While OpenShift reboots its nodes, for an upgrade or a new machine config, planctl takes none down.

// rebootLimit is how long a node may be unready before an upgrade no longer explains that.
const rebootLimit = time.Hour

// rebootsHold returns why planctl takes no node down just now.
func (p *nodePlan) rebootsHold(version *ClusterVersion) *Hold {
	const remedy = "; to take a node down all the same, retire it"
	switch {
	case version == nil && p.state.Install.Upgrade != "":
		return hold(HoldUpgrade, "waits until the upgrade to %s has ended%s", p.state.Install.Upgrade, remedy)
	case version == nil:
	case version.Err != nil:
		return hold(HoldUnknown, "the cluster may be upgrading: %v", version.Err)
	case version.upgrading():
		return hold(HoldUpgrade, "waits until the upgrade to %s has ended%s", version.Target, remedy)
	case version.Running != "" && len(version.Pools) > 0:
		return hold(HoldUpgrade, "waits while the cluster reboots the nodes of %s%s", joinWords(version.Pools), remedy)
	}
	return nil
}

func (v *ClusterVersion) upgrading() bool {
	return v.Running != "" && v.Target != "" && v.Refusal == ""
}

// openShiftHold spares a node that is on its way out, and a worker that is down for longer than a reboot takes. The cluster would wait for it in turn.
func (p *nodePlan) openShiftHold(n *node) *Hold {
	dead := p.reboots != nil && p.reboots.Code == HoldUpgrade && n.role == schema.RoleWorker && n.unhealthy() && !p.rebooting(n)
	if n.draining || n.ownStop() || n.request.retire || n.request.stored.Force || dead {
		return nil
	}
	return p.reboots
}

// imageHold keeps the next release's image from a cluster that does not run that release yet.
func (p *nodePlan) imageHold(n *node) *Hold {
	isImage := func(c providers.Change) bool { return c.Field == "image" }
	if !p.upgradeDue || !n.ready() || n.draining || n.set.Asset == "" || !slices.ContainsFunc(n.changes, isImage) {
		return nil
	}
	return hold(HoldUpgrade, "a new image follows the upgrade to %s", p.cluster.OpenShift.Version)
}

// rebooting reports whether the cluster's own work explains that a node is not ready.
func (p *nodePlan) rebooting(n *node) bool {
	if p.reboots == nil || p.reboots.Code != HoldUpgrade || n.vm == nil {
		return false
	}
	health, checked := p.view.Guest.Health[n.vm.ID]
	return !checked || p.view.Now.Sub(health.Since) <= rebootLimit
}
