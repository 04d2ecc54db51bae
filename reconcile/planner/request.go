package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A nodeRequest is what a person has asked of one node, by its name. It comes ahead of what the
// node's set calls for.
type nodeRequest struct {
	// retire deletes the node for good.
	retire bool
	// force lets it go down without a drain, and while its state is unknown.
	force bool
}

// requestFor returns all that is asked of a node. set is nil if the plan has none for it.
func requestFor(cluster *schema.Cluster, set *schema.NodeSet, node string) nodeRequest {
	return nodeRequest{
		retire: set != nil && slices.Contains(set.Retire, node),
		force:  slices.Contains(cluster.Force, node),
	}
}

// requested is the rule by which a request changes a node.
func (p *nodePlan) requested(n *node) (decision, bool) {
	if !n.request.retire {
		return decision{}, false
	}
	return p.deletion(n, "retired"), true
}

// checkRequests returns the names in retire, force and discard that exist or once did, and a warning
// for each of the others. A misspelt one would do nothing, in silence.
func (p *nodePlan) checkRequests() (known, warnings []string) {
	record := p.view.Home().Record
	check := func(field, what string, names []string, existed func(name string) bool) {
		for _, name := range names {
			switch {
			case existed(name) || record != nil && slices.Contains(record.Named, name):
				known = with(known, name)
			case !p.view.HasSiteDown():
				warnings = append(warnings, fmt.Sprintf("%s names %s, and planctl has seen no such %s; check the name, or remove it", field, name, what))
			}
		}
	}
	if !p.cluster.Absent {
		for _, set := range p.cluster.Sets {
			check("retire", "node", set.Retire, p.hadNode)
		}
		check("force", "node", p.cluster.Force, p.hadNode)
	}
	// Without a record, nothing is left to tell what a teardown has deleted.
	if !p.cluster.Absent || record != nil {
		check("discard", "disk", p.cluster.Discard, p.hasDisk)
	}
	return known, warnings
}

// hadNode reports whether a node exists, or was passed over for one of a higher index that does.
func (p *nodePlan) hadNode(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return slices.ContainsFunc(p.nodes, func(n *node) bool {
		higher := strings.TrimRight(n.name, "0123456789") == stem && schema.NodeIndex(n.name) > schema.NodeIndex(name)
		return n.name == name && p.votes(n) || n.vm != nil && (n.name == name || higher)
	})
}

func (p *nodePlan) hasDisk(name string) bool {
	return slices.ContainsFunc(p.view.disks(), func(o providers.Object) bool {
		tied := func(disk string) bool { return providers.DiskName(o.Name, disk) == name }
		return o.Disk != nil && (diskName(&o) == name || o.Name == name) || slices.ContainsFunc(o.OwnDisks, tied)
	})
}
