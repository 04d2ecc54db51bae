package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/boot"
	"github.com/planctl/planctl/schema"
)

// successorHold holds the replacement of a node while its set's boot data is
// missing, has expired or cannot be handed over, as the node might go before that is found out.
func (p *nodePlan) successorHold(n *node) *Hold {
	assets, unknown := p.assetsFor(n.set)
	if unknown != nil {
		return unknown
	}
	why, checked := p.unbuildable[n.set]
	if !checked {
		status := boot.CheckWithJoin(p.cluster, providers.Intent{Name: n.name, Set: n.set, Join: p.joinOf(n), Assets: assets}, p.view.Now)
		why = cmp.Or(status.Blocked, status.Fault)
		if limiter, ok := p.view.Home().Expander.(providers.BootDataLimiter); ok {
			why = cmp.Or(why, limiter.RefusesBootData(n.set, status.Size))
		}
		p.unbuildable[n.set] = why
	}
	if why == "" {
		return nil
	}
	return hold(HoldBlocked, "no successor can be built: %s", why)
}

// noteUnchecked tells of the nodes whose config may have changed unseen.
func (p *nodePlan) noteUnchecked(set *schema.NodeSet) {
	why := boot.Unavailable(p.cluster, set)
	if why == "" || set.Update == schema.UpdateOnCreate {
		return
	}
	unmatched := func(have schema.Input) bool {
		return !slices.ContainsFunc(set.Machine.Inputs, func(want schema.Input) bool { return want.Field == have.Field })
	}
	uncompared := func(n *node) bool {
		return n.vm != nil && n.verb != Delete && slices.ContainsFunc(n.vm.Mark.Inputs, unmatched)
	}
	if slices.ContainsFunc(p.nodesOf(set.Name), uncompared) {
		p.unchecked = append(p.unchecked, fmt.Sprintf("the nodes of %s are not compared with their %s: %s", set.Name, configName(set), why))
	}
}

func configName(set *schema.NodeSet) string {
	if set.Machine.Boot == schema.BootCloudInit {
		return "cloud-init config"
	}
	return "Ignition config"
}
