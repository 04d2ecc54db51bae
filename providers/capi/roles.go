package capi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers/openstack"
)

var (
	// memberRoles are the names that clouds give the role without which Cluster API can make nothing.
	memberRoles = []string{"member", "_member_"}
	// usualRoles add Octavia's, and reader, as not every Keystone gives a credential the roles that its own imply.
	usualRoles = slices.Concat(memberRoles, []string{"reader", "load-balancer_member"})
)

// among returns a test for a role's name. Keystone ignores case.
func among(names ...string) func(openstack.Role) bool {
	return func(role openstack.Role) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, role.Name) })
	}
}

func (inv *inventory) isSurplus(role openstack.Role) bool {
	if len(inv.plan.CredentialRoles) > 0 {
		return !among(inv.plan.CredentialRoles...)(role)
	}
	return !among(usualRoles...)(role)
}

// credentialRoles returns those of a new credential, or a sentence for a Fault.
func (inv *inventory) credentialRoles() (roles []openstack.Role, fault string) {
	held := inv.account.Roles
	for _, name := range inv.plan.CredentialRoles {
		if !slices.ContainsFunc(held, among(name)) {
			return nil, fmt.Sprintf("the OpenStack login lacks the role %q of credentialRoles: it has %s", name, roleNames(held))
		}
	}
	if len(inv.plan.CredentialRoles) == 0 && !slices.ContainsFunc(held, among(memberRoles...)) {
		return nil, fmt.Sprintf("the OpenStack login lacks the role member: name those of %s that a cluster needs in the site's credentialRoles", roleNames(held))
	}
	return slices.DeleteFunc(slices.Clone(held), inv.isSurplus), ""
}

// surplusNote tells of a credential that has more roles than a new one would get. Keystone cannot change them.
func (inv *inventory) surplusNote(c *cluster) []string {
	if c.credential == nil {
		return nil
	}
	surplus := slices.DeleteFunc(slices.Clone(c.credential.Roles), func(role openstack.Role) bool { return !inv.isSurplus(role) })
	if len(surplus) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the cluster's credential has roles that it does not need (%s): delete the Secret %s, and both are made anew",
		roleNames(surplus), secretKey(c.name).Name)}
}

func roleNames(roles []openstack.Role) string {
	var names []string
	for _, role := range roles {
		names = append(names, role.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
