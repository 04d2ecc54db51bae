package daemon

import (
	"slices"

	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
)

// withoutStale drops the health and the actions of the clusters that are no longer
// observed. The engine keeps the last that it saw, which would look current.
func withoutStale(r reconcile.Report) reconcile.Report {
	r.Clusters = slices.Clone(r.Clusters)
	for i := range r.Clusters {
		c := &r.Clusters[i]
		if c.Observed {
			continue
		}
		c.Actions, c.Digest, c.Quorum.Ready = nil, "", 0
		c.Sets, c.Nodes = slices.Clone(c.Sets), slices.Clone(c.Nodes)
		for j := range c.Sets {
			c.Sets[j].Ready = 0
		}
		for j := range c.Nodes {
			node := &c.Nodes[j]
			node.State, node.Detail, node.Stuck = planner.NodeUnknown, "", false
		}
	}
	return r
}
