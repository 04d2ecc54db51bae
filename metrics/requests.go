package metrics

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
)

var (
	pauseTime    = gauge("cluster_pause_timestamp_seconds", "When planctl pause was run, by whom and why. No series without such a pause.", "cluster", "paused_by", "reason")
	nodeRequests = gauge("node_requests", "Requests for single nodes that are not done yet, by op: replace, reboot or remove.", "cluster", "op")
	autoscaleMin = gauge("autoscale_min_nodes", "The fewest nodes that an autoscaled set may have.", "cluster", "set", "role")
	autoscaleMax = gauge("autoscale_max_nodes", "The most nodes that an autoscaled set may have.", "cluster", "set", "role")
)

func (s *scrape) addPause(plan planner.Plan) {
	if pause := plan.Pause; pause != nil {
		s.add(pauseTime, int(pause.At.Unix()), plan.Cluster, textLabel(pause.By), textLabel(pause.Reason))
	}
}

// textLabel makes one short line of a text from a record, which more than planctl can write.
func textLabel(text string) string {
	return fmt.Sprintf("%.200s", strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text))
}

func (s *scrape) addRequests(plan planner.Plan) {
	open := map[providers.NodeOp]int{}
	for _, request := range plan.Requests {
		open[request.Op]++
	}
	for _, op := range []providers.NodeOp{providers.ReplaceNode, providers.RebootNode, providers.RemoveNode} {
		s.add(nodeRequests, open[op], plan.Cluster, string(op))
	}
}

func (s *scrape) addBounds(cluster string, set planner.SetStatus) {
	if bounds := set.Autoscale; bounds != nil {
		s.add(autoscaleMin, bounds.Min, cluster, set.Name, string(set.Role))
		s.add(autoscaleMax, bounds.Max, cluster, set.Name, string(set.Role))
	}
}
