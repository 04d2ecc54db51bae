package schema

import (
	"cmp"
	"net/netip"
	"slices"
)

// A Pin is what the plan fixes for one node. Any part may be unset.
type Pin struct {
	Site string
	// MAC is in lower case, with colons.
	MAC     string
	Address netip.Addr
}

// Sites returns the sites that the cluster uses, that of its record first.
func (c *Cluster) Sites() []string {
	sites := []string{c.Site}
	for _, set := range c.Sets {
		if set.Site == "" && len(set.Pins) == 0 {
			continue
		}
		for _, site := range set.Sites(c) {
			if !slices.Contains(sites, site) {
				sites = append(sites, site)
			}
		}
	}
	return sites
}

// SiteOf returns the site on which a node belongs.
func (c *Cluster) SiteOf(set *NodeSet, node string) string {
	return cmp.Or(set.Pins[node].Site, set.Site, c.Site)
}

// Sites returns the sites on which the set's nodes may stand.
func (s *NodeSet) Sites(cluster *Cluster) []string {
	sites := []string{cmp.Or(s.Site, cluster.Site)}
	for node := range s.Pins {
		sites = append(sites, cluster.SiteOf(s, node))
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// KeepsName reports whether a node's replacement has to take over its name.
func (s *NodeSet) KeepsName(node string) bool {
	return s.Proxy || s.Machine.KeepsDisk() || s.Pins[node] != Pin{}
}

// DefaultGroupPolicy is the policy of a set that states none.
const DefaultGroupPolicy = "soft-anti-affinity"

// GroupPolicy returns the policy of the set's server group, or "" when it has none.
func (s *NodeSet) GroupPolicy() string {
	if s.Role == RoleBootstrap || s.Machine.ServerGroup == "none" {
		return ""
	}
	return cmp.Or(s.Machine.ServerGroup, DefaultGroupPolicy)
}
