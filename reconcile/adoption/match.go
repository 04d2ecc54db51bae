package adoption

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// A matching is a proposal while it is worked out. It does no I/O.
type matching struct {
	Proposal
	view planner.View
	// vms holds all VMs, by site, and nodes the cluster's own, by name.
	vms   map[string][]providers.VM
	nodes map[string]providers.Object
}

func (p *Proposal) refuse(format string, args ...any) {
	p.Refusals = append(p.Refusals, fmt.Sprintf(format, args...))
}

func (p *Proposal) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Managed formats the refusal of a VM that its cluster's Machine API manages.
func Managed(vm, evidence string) string {
	return fmt.Sprintf("%s is managed by the cluster's own Machine API, which would undo what planctl does: %s", vm, evidence)
}

// Owned formats the refusal of something that carries another's mark.
func Owned(what string, owner providers.Mark) string {
	return fmt.Sprintf("%s belongs to cluster %s of fleet %s: release it there first", what, owner.Cluster, owner.Fleet)
}

func propose(view planner.View, vms map[string][]providers.VM) Proposal {
	m := &matching{Proposal: Proposal{Cluster: view.Cluster}, view: view, vms: vms, nodes: map[string]providers.Object{}}
	for _, vm := range view.VMs() {
		m.nodes[vm.Name] = vm
	}
	record := view.Home().Record
	m.unfinished = record != nil && record.Halted != ""
	for _, set := range m.Cluster.Sets {
		if set.Role != schema.RoleBootstrap {
			m.matchSet(set)
		}
	}
	switch {
	case m.Cluster.HasKeys() && (!m.Empty() || len(m.nodes) == 0):
		m.refuse("the plan has planctl install the cluster, and planctl has no keys of one that runs: " +
			"state its kubeconfig in place of kubeadm or openshift.install, and give the sets that are to grow their boot configs")
	case len(m.Matches)+len(m.nodes)+len(m.Refusals) == 0:
		m.refuse("no VM has the name of one of its nodes: name each node's VM in its set, as in nodes: ctlplane: adopt: %q: \"VM\"",
			m.Cluster.NodeName(m.Cluster.Set("ctlplane"), 0))
	case !m.Empty():
		m.checkCounts()
		m.checkCluster(record)
	}
	return m.Proposal
}

// isNodeOf reports whether a set has, or may come to have, a node of this name.
func (m *matching) isNodeOf(set *schema.NodeSet, name string) bool {
	return set.Role != schema.RoleBootstrap && name == m.Cluster.NodeName(set, schema.NodeIndex(name)) && !slices.Contains(set.Retire, name)
}

func (m *matching) ours(owner providers.Mark) bool {
	return owner.Fleet == m.view.Fleet.Name && owner.Cluster == m.Cluster.Name
}

// wanted returns the name or ID by which each node of a set refers to its VM: the plan's, or else its own name.
func (m *matching) wanted(set *schema.NodeSet) map[string]string {
	refs := map[string]string{}
	for site, vms := range m.vms {
		for _, vm := range vms {
			_, built := m.nodes[vm.Name]
			if m.isNodeOf(set, vm.Name) && m.Cluster.SiteOf(set, vm.Name) == site && !built {
				refs[vm.Name] = vm.Name
			}
		}
	}
	for node, ref := range set.Adopt {
		if !slices.Contains(set.Retire, node) {
			refs[node] = ref
		}
	}
	return refs
}

func (m *matching) matchSet(set *schema.NodeSet) {
	refs := m.wanted(set)
	for _, node := range slices.SortedFunc(maps.Keys(refs), func(a, b string) int { return schema.NodeIndex(a) - schema.NodeIndex(b) }) {
		site := m.Cluster.SiteOf(set, node)
		found := slices.DeleteFunc(slices.Clone(m.vms[site]), func(vm providers.VM) bool { return !vm.Is(refs[node]) })
		switch _, built := m.nodes[node]; {
		case built && !slices.ContainsFunc(found, func(vm providers.VM) bool { return !m.ours(vm.Owner) }):
		case built:
			m.refuse("%s has a VM already, so %s cannot become it: give that VM another node", node, refs[node])
		case len(found) == 0:
			m.refuse("site %s has no VM %q for %s: fix the set's adopt, or take the line out", site, refs[node], node)
		case len(found) > 1:
			m.refuse("%d VMs are named %s: give %s one of the IDs %s in the set's adopt", len(found), refs[node], node, idsOf(found))
		case m.admits(found[0], node):
			m.Matches = append(m.Matches, m.compare(set, node, site, found[0]))
		}
	}
}

func idsOf(vms []providers.VM) string {
	var ids []string
	for _, vm := range vms {
		ids = append(ids, vm.ID)
	}
	return strings.Join(ids, ", ")
}

// admits reports whether a VM can become a node, and otherwise refuses it.
func (m *matching) admits(vm providers.VM, node string) bool {
	twice := slices.IndexFunc(m.Matches, func(other Match) bool { return other.VM.ID == vm.ID })
	switch {
	case m.ours(vm.Owner):
		m.refuse("%s is the node %s already, and cannot become %s", vm.Name, vm.Owner.Node, node)
	case vm.Owner.Fleet != "":
		m.refuse("%s", Owned(vm.Name, vm.Owner))
	case vm.Manager != "":
		m.refuse("%s", Managed(vm.Name, vm.Manager))
	case vm.Unfit != "":
		m.refuse("%s: %s", vm.Name, vm.Unfit)
	case vm.Name != node && slices.ContainsFunc(m.Cluster.Sets, func(set *schema.NodeSet) bool { return m.isNodeOf(set, vm.Name) }):
		m.refuse("%s cannot become %s, as a node of its own name would be a second host of that name: list the name in its set's retire", vm.Name, node)
	case twice >= 0:
		m.refuse("%s is given to both %s and %s", vm.Name, m.Matches[twice].Mark.Node, node)
	default:
		return true
	}
	return false
}

// checkCounts refuses a match after which the next sync would delete a VM or miscount the quorum.
func (m *matching) checkCounts() {
	if len(m.Refusals) > 0 {
		return // the counts are not known
	}
	have := map[string]int{}
	for _, vm := range m.nodes {
		have[vm.Mark.Set]++
	}
	for _, match := range m.Matches {
		have[match.Mark.Set]++
	}
	for _, set := range m.Cluster.Sets {
		switch n := have[set.Name]; {
		case set.Role == schema.RoleBootstrap || n == set.Fit(n):
		case n > set.Replicas && set.Autoscale != nil:
			m.refuse("set %s has %d VMs and an autoscale.max of %d, so the next sync would delete some: raise that", set.Name, n, set.Replicas)
		case n > set.Replicas:
			m.refuse("set %s has %d VMs and replicas: %d, so the next sync would delete some: raise replicas", set.Name, n, set.Replicas)
		case set.Voter:
			m.refuse("set %s has %d VMs and replicas: %d, and the voters are adopted all together: name the others in its adopt, or lower replicas",
				set.Name, n, set.Replicas)
		default:
			m.note("set %s has %d VMs and replicas: %d, so the next sync creates the rest", set.Name, n, set.Fewest())
		}
	}
}

func (m *matching) checkCluster(record *providers.StoredRecord) {
	c := m.Cluster
	if c.Network.Existing == "" {
		m.refuse(`the plan asks for a network of its own, to which no running VM can move: write network: existing: "NAME"`)
	}
	if m.view.Fleet.Prune && !c.Protect {
		m.refuse("the fleet says prune: true, so a daemon that lacks this plan would delete the VMs: write protect: true")
	}
	if record != nil && (record.TearingDown || record.VoterChange != nil || len(record.NeverStarted) > 0) ||
		slices.ContainsFunc(m.view.VMs(), func(vm providers.Object) bool { return vm.Mark.Role == schema.RoleBootstrap }) {
		m.refuse("planctl is building the cluster, changing its voters or tearing it down: let a sync end that first")
	}
	if record != nil && record.Halted == releasing {
		m.refuse("%s", releasing)
	}
	if c.Firewall && m.view.Fleet.Sites[c.Site].Capabilities().SecurityGroups {
		m.note("the next sync adds planctl's security groups to the VMs; to keep only theirs, write firewall: false")
	}
	if kind := c.LoadBalancer.Kind; kind != "" && kind != schema.EndpointExternal {
		m.note(`the next sync builds an endpoint of the kind %q; to keep the one that exists, write kind: "external"`, kind)
	}
}
