package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// How long something may take before it is reported as stuck. A node that is building
// has its set's readiness timeout instead.
const (
	buildLimit  = 30 * time.Minute
	deleteLimit = 10 * time.Minute
	// clusterLimit is for what OpenShift does by itself. Its installer allows 80 minutes for bootstrap,
	// and a new voter is promoted only after a revision of etcd has reached each ctlplane in turn.
	clusterLimit = 2 * time.Hour
)

// A node is one that exists or should, and what lifecycle decided for it.
type node struct {
	name    string
	setName string
	role    schema.Role
	// set is nil when the plan no longer has it.
	set  *schema.NodeSet
	site string
	// vm is nil when there is none, or when its site is down.
	vm     *providers.Object
	state  NodeState
	detail string
	stuck  bool
	// duplicated is true when several VMs carry the node's mark.
	duplicated bool
	// changes is how the VM differs from its set's machine, but for tolerated: the inputs that reach new nodes only.
	changes, tolerated []providers.Change
	// draining is true once its drain has begun.
	draining bool
	// leaving is true while its removal from etcd is under way.
	leaving bool
	// superseded is true for a voter that a restore deletes, and renews for one whose certificates end soon.
	superseded, renews bool
	// expiring is true once they end so soon that it cannot wait for the earlier stages to try its other changes.
	expiring bool

	request nodeRequest
	join    Join
	// assets are what it would be created with, if planctl runs its installer.
	assets *providers.Assets
	// reinstalled is true for a VM of an install that is tried again.
	reinstalled bool
	// createHold keeps any VM from being created for it, even in place of one that has failed.
	createHold *Hold
	// surplus says why its set has no room for it, if that is so.
	surplus string
	// update is what its changes call for, once updateOf has worked that out.
	update *decision

	decision
}

func (n *node) ready() bool { return n.state == NodeReady }

// holdCreate makes a node that has no live VM wait for one. why may be nil.
func (n *node) holdCreate(why *Hold) {
	n.createHold = stricter(n.createHold, why)
	if n.vm == nil {
		n.addHold(why)
	}
}

// readyTimeout is how long after its VM's creation a node has to be ready. The wait for its turn to join does not count.
func (n *node) readyTimeout() time.Duration {
	if n.join.Began.IsZero() {
		return n.set.Ready.Timeout
	}
	return n.set.Ready.Timeout + max(n.join.Began.Sub(n.vm.Created), 0)
}

// down reports whether a node is known not to work.
func (n *node) down() bool { return !n.ready() && n.state != NodeUnknown && n.state != NodeBuilding }

// gone reports whether a node has no VM, or one that is being deleted.
func (n *node) gone() bool { return n.state == NodeAbsent || n.state == NodeDeleting }

// takesDownVM reports whether a decision deletes a VM that has come up and is not on its way out already.
func (n *node) takesDownVM(d decision) bool { return d.budgeted && n.vm.Phase != providers.Failed }

// outdated reports whether the plan or a person wants the VM changed.
func (n *node) outdated() bool { return n.differs() || n.request.isDue(providers.ReplaceNode) }

// differs reports whether the plan does.
func (n *node) differs() bool {
	return n.renews || len(n.changes) > 0 && n.set.Update != schema.UpdateOnCreate
}

// resizable reports whether all of the node's changes can be made in place.
func (n *node) resizable() bool {
	recreates := func(c providers.Change) bool { return c.Effect != providers.Resize }
	return !slices.ContainsFunc(n.changes, recreates) && !n.request.isDue(providers.ReplaceNode)
}

// keepsName reports whether a replacement deletes the VM first and takes its name.
func (n *node) keepsName() bool { return n.set != nil && (n.reinstalled || n.set.KeepsName(n.name)) }

// verbToRenew returns the verb for a VM that goes while its set still needs a node. One that keeps
// its name is replaced, so that its disks stay.
func (n *node) verbToRenew() Verb {
	if n.keepsName() && !n.request.removes() {
		return Replace
	}
	return Delete
}

// goesForGood reports whether the node is to be deleted, with no successor of its name.
func (n *node) goesForGood() bool { return n.verb == Delete || n.verb == Replace && !n.keepsName() }

// intended reports whether the provider should keep what the node needs. That includes a
// node whose departure is held, so that it goes on working meanwhile. What a vanished voter has left
// shows as a held delete.
func (n *node) intended() bool {
	return n.set != nil && (!n.goesForGood() || n.hold != nil) && (!n.superseded || n.vm != nil)
}

// lingers reports whether a node without a set goes on working, as its delete is held.
func (n *node) lingers() bool { return n.set == nil && n.vm != nil && n.hold != nil && !n.leaving }

// listNodes returns a node for each VM, and the faults met in comparing them with the plan.
func listNodes(view View, cluster *schema.Cluster) (nodes []*node, faults []string) {
	byName := map[string]*node{}
	for _, site := range view.Sites {
		for i := range site.Objects {
			vm := &site.Objects[i]
			if vm.Kind != providers.KindNode {
				continue
			}
			n := byName[vm.Name]
			if n == nil {
				n = &node{name: vm.Name}
				byName[vm.Name] = n
				nodes = append(nodes, n)
			}
			n.duplicated = n.duplicated || n.vm != nil && isLive(n.vm) && isLive(vm)
			if n.vm == nil || !isLive(n.vm) {
				n.vm, n.site, n.setName, n.role = vm, site.Name, vm.Mark.Set, vm.Mark.Role
			}
		}
	}
	for _, n := range nodes {
		if !cluster.Absent {
			n.set = cluster.Set(n.setName)
		}
		n.request = requestFor(cluster, n.set, n.name)
		n.examine(view)
		if err := n.compare(view, cluster); err != nil {
			faults = append(faults, err.Error())
		}
	}
	slices.SortFunc(nodes, byIndex)
	return nodes, faults
}

// isLive reports whether an object can serve its key: it has neither failed nor begun to go.
func isLive(object *providers.Object) bool {
	return object.Phase != providers.Deleting && object.Phase != providers.Failed
}

func byIndex(a, b *node) int {
	return cmp.Or(strings.Compare(a.setName, b.setName), schema.NodeIndex(a.name)-schema.NodeIndex(b.name))
}

// examine sets the node's state from its VM and its readiness check.
func (n *node) examine(view View) {
	readiness := schema.Readiness{Check: schema.CheckRunning, Timeout: buildLimit}
	if n.set != nil {
		readiness = n.set.Ready
	}
	health, checked := view.Guest.Health[n.vm.ID]
	n.detail, n.draining = n.vm.Detail, len(view.Guest.Workloads[n.vm.ID].Uncordon) > 0
	n.join = view.Guest.Joins[n.vm.ID]
	switch phase := n.vm.Phase; {
	case n.duplicated:
		n.state, n.detail = NodeUnknown, "several VMs carry its mark"
	case phase == providers.Deleting:
		n.state, n.stuck = NodeDeleting, view.older(n.vm, deleteLimit)
	case phase == providers.Building || phase == providers.Ready && n.vm.Unfinished != "":
		n.state, n.stuck = NodeBuilding, view.older(n.vm, readiness.Timeout)
	case phase == providers.Failed || phase == providers.Broken:
		n.state = NodeFailed
	case phase == providers.Stopped:
		n.state = NodeStopped
	case phase == providers.Unready:
		n.state = NodeUnready
	case phase != providers.Ready:
		n.state = NodeUnknown
	case n.join.Failure != "":
		n.state, n.detail = NodeUnready, "its join has failed: "+n.join.Failure
	case readiness.Check == schema.CheckRunning || health.Ready:
		n.state = NodeReady
	case checked:
		n.state, n.detail = NodeUnready, health.Detail
	default:
		n.state, n.detail = NodeUnknown, "its readiness cannot be checked"
	}
}

// compare finds how the VM differs from its set's machine.
func (n *node) compare(view View, cluster *schema.Cluster) error {
	if n.set == nil || n.duplicated || n.vm.ID == "" || !isLive(n.vm) {
		return nil
	}
	if site := cluster.SiteOf(n.set, n.name); site != n.site {
		n.changes = []providers.Change{{Field: "site", From: n.site, To: site, Effect: providers.Recreate}}
		return nil
	}
	changes, err := view.site(n.site).Expander.Drift(cluster, n.set, *n.vm)
	n.changes = providers.Pending(n.set, changes)
	n.tolerated = slices.DeleteFunc(changes, func(c providers.Change) bool { return slices.Contains(n.changes, c) })
	return err
}

// differences returns all that a new VM would have otherwise.
func (n *node) differences() []providers.Change { return slices.Concat(n.changes, n.tolerated) }

func filter(nodes []*node, keep func(*node) bool) []*node {
	var kept []*node
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func count(nodes []*node, match func(*node) bool) int { return len(filter(nodes, match)) }

func describe(changes []providers.Change) string {
	parts := make([]string, len(changes))
	for i, change := range changes {
		parts[i] = change.String()
	}
	return strings.Join(parts, ", ")
}
