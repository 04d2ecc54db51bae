package openstack

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers/openstack/internal/api"
)

// named ignores case, as Keystone and the services' policies do.
func named(role api.Role, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, role.Name) })
}

func isMember(role api.Role) bool { return named(role, "member", "_member_") }
func isAdmin(role api.Role) bool  { return named(role, "admin", "manager", "service") }

// weakestFirst orders the roles that may be handed to a node.
func weakestFirst(roles []api.Role) []api.Role {
	rank := func(role api.Role) int {
		return slices.Index([]bool{named(role, "reader"), isMember(role), true}, true)
	}
	roles = slices.DeleteFunc(slices.Clone(roles), isAdmin)
	slices.SortStableFunc(roles, func(a, b api.Role) int { return rank(a) - rank(b) })
	return roles
}
