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
	p.cluster.Approve = strings.TrimSpace(p.field.Get("approve").Text())
}
