package load

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func decodeZones(p *setPlan, field *fields.Field) string {
	var zones schema.PerZone
	for _, item := range field.Items() {
		if slices.Contains(zones, item.Text()) {
			item.Errorf("repeats the zone %q; name each once", item.Text())
		}
		zones = append(zones, item.Text())
	}
	if len(zones) == 0 {
		return schema.Undeclared
	}
	p.set.Machine.Zones = zones
	return p.shown(strings.Join(slices.Sorted(slices.Values(zones)), ", "))
}

// decodeServerGroup counts the default as undeclared, so that writing it out replaces no node.
func decodeServerGroup(p *setPlan, field *fields.Field) string {
	if p.set.Role == schema.RoleBootstrap {
		if own := p.field.Get("serverGroup"); own.Stated() && own.Text() != "none" {
			own.Errorf("bootstrap is a single node and joins no server group; remove the field")
		}
		return schema.Undeclared
	}
	p.set.Machine.ServerGroup = field.Text()
	if field.Text() == schema.DefaultGroupPolicy {
		return schema.Undeclared
	}
	return field.Text()
}
