package planner

import (
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// The actions are only the next steps of a change, so its end is worked out from the sets: each
// ends with its count of nodes, which are the VMs that outlast the change, and new ones for the rest.

// usage returns what the cluster takes of each site, as if nothing were to change.
func (v View) usage() []Usage {
	usages := make([]Usage, len(v.Sites))
	for i, site := range v.Sites {
		if site.Down {
			usages[i] = UnknownUsage(v.Name, site.Name)
			continue
		}
		var now Totals
		for j := range site.Objects {
			now.add(site.Objects[j].Takes(), 1)
		}
		usages[i] = Usage{Site: site.Name, Now: now, After: now}
	}
	return usages
}

// foretell sets what the cluster takes of each site at the end.
func (p *nodePlan) foretell(plan *Plan) {
	if len(plan.Actions) == 0 {
		return
	}
	usages := plan.Usage
	var nodes []lastingNode
	if p.setUpdate == nil {
		nodes = p.lastingNodes()
	}
	for i := range usages {
		switch site := p.view.site(usages[i].Site); {
		case site.Down:
		case p.setUpdate != nil && site.Name == p.cluster.Site:
			usages[i].After = p.endOfSets(site)
		default:
			usages[i].After = p.endOn(site, nodes)
		}
	}
}

// endOfSets is for a site that manages whole sets, which brings each node to its set's machine.
func (p *nodePlan) endOfSets(site SiteView) (end Totals) {
	for _, set := range p.cluster.Sets {
		if n := p.desired(set); n > 0 {
			end.add(site.Expander.SizeOf(p.cluster, set, nil).VM, n)
		}
	}
	return end
}

// A lastingNode is one that exists at the end.
type lastingNode struct {
	name, site string
	set        *schema.NodeSet
	// vm is nil unless it is one that exists now, which may be resized on the way.
	vm      *providers.Object
	resized bool
}

func (p *nodePlan) lastingNodes() (nodes []lastingNode) {
	for _, set := range p.cluster.Sets {
		if want := p.desired(set); want > 0 && (set.Role != schema.RoleBootstrap || p.bootstrapLasts(set)) {
			nodes = append(nodes, p.lastingNodesOf(set, want)...)
		}
	}
	return nodes
}

// bootstrapLasts reports whether only another change of the plan ends bootstrap, and no worker waits for that.
func (p *nodePlan) bootstrapLasts(set *schema.NodeSet) bool {
	waits := func(n *node) bool { return n.role == schema.RoleWorker && n.vm == nil }
	return set.Until == schema.UntilManual && !slices.ContainsFunc(p.nodes, waits)
}

func (p *nodePlan) lastingNodesOf(set *schema.NodeSet, want int) (lasting []lastingNode) {
	nodes := filter(p.nodesOf(set.Name), func(n *node) bool { return n.set != nil && !n.request.removes() && n.surplus == "" })
	p.sortForDeletion(nodes)
	var renewed []*node
	for _, n := range nodes {
		rolls := n.outdated() && set.Role != schema.RoleBootstrap
		if n.vm == nil || !isLive(n.vm) || n.deletes() || rolls && !n.resizesInPlace() {
			renewed = append(renewed, n)
		} else {
			lasting = append(lasting, lastingNode{name: n.name, site: n.site, set: set, vm: n.vm, resized: rolls})
		}
	}
	if len(lasting) >= want {
		return lasting[len(lasting)-want:]
	}
	for _, name := range p.successorNames(set, renewed, len(nodes)-want, want-len(lasting)) {
		lasting = append(lasting, lastingNode{name: name, site: p.cluster.SiteOf(set, name), set: set})
	}
	return lasting
}

// successorNames returns the names of a set's new VMs, on which their sites and kept disks depend. renewed are its
// nodes that lack a lasting VM, sorted by which goes first, and extra is how many nodes it has beyond its count.
func (p *nodePlan) successorNames(set *schema.NodeSet, renewed []*node, extra, n int) []string {
	var returning, own, freed []string
	for _, old := range renewed {
		switch {
		case old.keepsName() && old.deletes():
			// While a voter leaves etcd, a successor of another name is planned, and never made.
			returning = append(returning, old.name)
		case old.vm != nil && old.outdated() && !old.keepsName():
			freed = append(freed, old.name)
		default:
			own = append(own, old.name)
		}
	}
	// A rollout begins with its surge, and then takes the names of those that it has deleted.
	surge := max(min(len(freed), surgeOf(set))-max(extra, 0), 0)
	fresh := p.newNames(set, max(n-len(renewed), 0)+surge)
	names := slices.Concat(returning, own, fresh, freed)
	return names[:min(n, len(names))]
}

// endOn sums the lasting nodes of one site, and the disks that outlast their own.
func (p *nodePlan) endOn(site SiteView, nodes []lastingNode) (end Totals) {
	type volume struct{ node, name string }
	planned, sizes, byName := map[volume]int{}, map[*schema.NodeSet]providers.NodeSize{}, map[string]lastingNode{}
	for _, n := range nodes {
		if n.site != site.Name {
			continue
		}
		size, done := sizes[n.set]
		if !done {
			size = site.Expander.SizeOf(p.cluster, n.set, nil)
			sizes[n.set] = size
		}
		byName[n.name] = n
		for _, disk := range size.Volumes {
			planned[volume{n.name, disk.Name}] = disk.SizeGiB
		}
		switch {
		case n.vm == nil:
			end.add(size.VM, 1)
		case n.resized:
			end.add(site.Expander.SizeOf(p.cluster, n.set, n.vm).VM, 1)
		default:
			end.add(n.vm.Takes(), 1)
		}
	}
	for i := range site.Objects {
		object := &site.Objects[i]
		vm := byName[object.Mark.Node].vm
		switch {
		case !isLive(object):
		case object.Kind == providers.KindNode && vm != nil && vm != object:
			end.add(object.Takes(), 1) // Only a person deletes a duplicate.
		case object.Disk == nil:
		case p.keeps(object) && planned[volume{object.Mark.Node, object.Disk.Name}] > 0:
			// Its node has it or gets it back, and it can only grow.
			v := volume{object.Mark.Node, object.Disk.Name}
			end.add(providers.KnownSize(0, 0, max(planned[v], object.Disk.SizeGiB)), 1)
			delete(planned, v)
		case p.mustKeep(object) || undeletable(object) || vm != nil && slices.Contains(vm.Needs, object.Key):
			end.add(object.Takes(), 1)
		}
	}
	for v, sizeGiB := range planned {
		if byName[v.node].vm == nil {
			end.add(providers.KnownSize(0, 0, sizeGiB), 1)
		}
	}
	return end
}
