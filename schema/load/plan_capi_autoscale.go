package load

import (
	"fmt"
	"path"

	"github.com/planctl/planctl/schema"
)

// checkChartBounds checks a set's bounds as the chart gets them: shared out among a node group for each zone.
func checkChartBounds(p *setPlan) {
	bounds, field := p.set.Autoscale, p.field.Get("autoscale")
	if bounds == nil || bounds.Min > bounds.Max {
		return
	}
	zones, chart := len(p.set.NodeGroups()), p.parent.site.CAPI.Chart
	empty := "lets the set become empty"
	if zones > 1 {
		empty = fmt.Sprintf("lets one of the set's %d zones become empty", zones)
	}
	switch {
	case bounds.Max < zones && zones > 1:
		field.Errorf("leaves no node for one of the set's %d zones, which share the bounds; raise max to %[1]d, or name fewer zones", zones)
	case bounds.Min >= zones:
	case refusesEmptyGroups(chart):
		field.Errorf("%s, which the chart refuses before version 0.26.0, and the site has %s; raise min to %d, or raise chart.version",
			empty, chart.Version, zones)
	default:
		field.Warnf("%s, and Magnum's chart does not tell its autoscaler the size of a node, without which it adds none to an empty group; "+
			"raise min to %d, unless your management cluster sees to that", empty, zones)
	}
}

// refusesEmptyGroups knows only Magnum's chart. The dry run judges any other.
func refusesEmptyGroups(chart schema.Chart) bool {
	version, known := schema.ParseKubernetesVersion(chart.Version) // Both are MAJOR.MINOR.PATCH.
	return known && path.Base(chart.Name) == "openstack-cluster" && version.Major == 0 && version.Minor < 26
}
