package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema/internal/fields"
)

// DefaultGroupPolicy is the policy of a set that states none.
const DefaultGroupPolicy = "soft-anti-affinity"

// GroupPolicy returns the policy of the set's server group, or "" when it has none.
func (s *NodeSet) GroupPolicy() string {
	if s.Role == RoleBootstrap || s.Machine.ServerGroup == "none" {
		return ""
	}
	return cmp.Or(s.Machine.ServerGroup, DefaultGroupPolicy)
}

func decodeZones(p *setPlan, field *fields.Field) string {
	var zones PerZone
	for _, item := range field.Items() {
		if slices.Contains(zones, item.Text()) {
			item.Errorf("repeats the zone %q; name each once", item.Text())
		}
		zones = append(zones, item.Text())
	}
	if len(zones) == 0 {
		return Undeclared
	}
	p.set.Machine.Zones = zones
	return p.shown(strings.Join(slices.Sorted(slices.Values(zones)), ", "))
}

// decodeServerGroup counts the default as undeclared, so that writing it out replaces no node.
func decodeServerGroup(p *setPlan, field *fields.Field) string {
	if p.set.Role == RoleBootstrap {
		if own := p.field.Get("serverGroup"); own.Stated() && own.Text() != "none" {
			own.Errorf("bootstrap is a single node and joins no server group; remove the field")
		}
		return Undeclared
	}
	p.set.Machine.ServerGroup = field.Text()
	if field.Text() == DefaultGroupPolicy {
		return Undeclared
	}
	return field.Text()
}
