package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// A nodeRequest is what has been asked of one node: in the plan by its name, or in the record by its VM's ID.
// It comes ahead of what the node's set calls for.
type nodeRequest struct {
	// retire deletes the node for good.
	retire bool
	// force lets it go down without a drain, and while its state is unknown.
	force bool
	// stored is the record's, if any. behind names the node whose own comes first.
	stored providers.NodeRequest
	behind string
	// hasStandIn is true once the node's successor is made, and standsIn for one whose request has been withdrawn.
	hasStandIn, standsIn bool
}

// removes reports whether the node is to go, with no successor of its name.
func (r nodeRequest) removes() bool { return r.retire || r.stored.Op == providers.RemoveNode }

// isDue reports whether the record asks for an operation, and no other node of the set comes first.
func (r nodeRequest) isDue(op providers.NodeOp) bool { return r.stored.Op == op && r.behind == "" }

// requestFor returns what the plan asks of a node. set is nil if the plan has none for it.
func requestFor(cluster *schema.Cluster, set *schema.NodeSet, node string) nodeRequest {
	return nodeRequest{
		retire: set != nil && slices.Contains(set.Retire, node),
		force:  slices.Contains(cluster.Force, node),
	}
}

// requested is the rule by which a request deletes a node. The autoscaler's keeps to the plan's bounds,
// and so is part of no budget. It has drained the node already, and waits for no window.
func (p *nodePlan) requested(n *node) (decision, bool) {
	switch {
	case n.request.retire:
		return p.deletion(n, "retired"), true
	case n.request.removes():
		return decision{verb: Delete, reason: "the autoscaler removes it", hold: cmp.Or(p.keepVMHold(n), p.openShiftHold(n))}, true
	}
	return decision{}, false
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
