package schema

// Sites returns the sites that the cluster uses, that of its record first.
func (c *Cluster) Sites() []string { return []string{c.Site} }

// SiteOf returns the site on which a node belongs.
func (c *Cluster) SiteOf(*NodeSet, string) string { return c.Site }

// Sites returns the sites on which the set's nodes may stand.
func (s *NodeSet) Sites(cluster *Cluster) []string { return cluster.Sites() }

// KeepsName reports whether a node's replacement has to take over its name.
func (s *NodeSet) KeepsName(string) bool { return s.Proxy || s.Machine.KeepsDisk() }
