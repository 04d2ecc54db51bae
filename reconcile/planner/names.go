package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// checkNames returns the names in retire, force and discard that exist or once did, and a warning
// for each of the others. A misspelt one would do nothing, in silence.
func (c *nodePlan) checkNames() (known, warnings []string) {
	record := c.view.Home().Record
	check := func(field, what string, names []string, existed func(name string) bool) {
		for _, name := range names {
			switch {
			case existed(name) || record != nil && slices.Contains(record.Named, name):
				known = with(known, name)
			case !slices.ContainsFunc(c.view.Sites, func(s SiteView) bool { return s.Down }):
				warnings = append(warnings, fmt.Sprintf("%s names %s, and planctl has seen no such %s; check the name, or remove it", field, name, what))
			}
		}
	}
	if !c.cluster.Absent {
		for _, set := range c.cluster.Sets {
			check("retire", "node", set.Retire, c.hadNode)
		}
		check("force", "node", c.cluster.Force, c.hadNode)
	}
	// Without a record, nothing is left to tell what a teardown has deleted.
	if !c.cluster.Absent || record != nil {
		check("discard", "disk", c.cluster.Discard, c.hasDisk)
	}
	return known, warnings
}

// hadNode reports whether a node exists, or was passed over for one of a higher index that does.
func (c *nodePlan) hadNode(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return slices.ContainsFunc(c.nodes, func(n *node) bool {
		higher := strings.TrimRight(n.name, "0123456789") == stem && schema.NodeIndex(n.name) > schema.NodeIndex(name)
		return n.name == name && c.votes(n) || n.vm != nil && (n.name == name || higher)
	})
}

func (c *nodePlan) hasDisk(name string) bool {
	return slices.ContainsFunc(c.view.disks(), func(o providers.Object) bool {
		tied := func(disk string) bool { return providers.DiskName(o.Name, disk) == name }
		return o.Disk != nil && (diskName(&o) == name || o.Name == name) || slices.ContainsFunc(o.OwnDisks, tied)
	})
}
