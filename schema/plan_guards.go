package schema

import (
	"strings"

	"github.com/planctl/planctl/schema/internal/fields"
)

func decodeFleetGuards(field *fields.Field, fleet *Fleet) {
	budget := field.Get("budget")
	fleet.Prune = field.Get("prune").Bool()
	fleet.Budget = Budget{Cluster: budget.Get("cluster").Int(), Set: budget.Get("set").Int(), Fleet: budget.Get("fleet").Int()}
	fleet.ConcurrentRollouts = field.Get("concurrentRollouts").Int()
}

func decodeGuards(p *clusterPlan) {
	protect := p.field.Get("protect")
	p.cluster.Protect, p.cluster.ProtectStated = protect.Bool(), protect.Stated()
	if !protect.Stated() {
		p.cluster.Protect = p.cluster.Kubeconfig != nil
	}
	p.cluster.Approve = strings.TrimSpace(p.field.Get("approve").Text())
	for _, item := range p.field.Get("force").Items() {
		if !strings.HasPrefix(item.Text(), p.cluster.Name+"-") {
			item.Errorf("%q is not a node of this cluster; its nodes have names such as %q", item.Text(), p.cluster.Name+"-worker-1")
		}
		p.cluster.Force = append(p.cluster.Force, item.Text())
	}
}
