package autoscaler

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// unmadePrefix begins the ID of an instance that has no VM, or one that has failed and is made again under another ID.
const unmadePrefix = "planctl:///"

// noRoom matches how Nova, Cinder, Neutron, QEMU and planctl's own check say that a quota is short or that no host has room.
var noRoom = regexp.MustCompile(`(?i)no valid (host|backend)|quota|exhausted all hosts|no more IP addresses|cannot allocate memory|no space left|not enough`)

// A group is an autoscaled set, with a state of the cluster's record that may be newer than the nodes.
type group struct {
	fleet   *schema.Fleet
	cluster reconcile.ClusterReport
	set     *schema.NodeSet
	state   providers.State
}

// groups leaves out a set until the record has its count, and all those of a site that has an autoscaler of its own.
func (c call) groups() (groups []group) {
	if c.fleet.Sites[c.cluster.Spec.Site].Capabilities().ManagesSets {
		return nil
	}
	state := c.cluster.Sighting.Record.State
	for _, set := range c.cluster.Spec.Sets {
		if _, counted := state.Counts[set.Name]; counted && set.Autoscale != nil {
			groups = append(groups, group{c.fleet, c.cluster, set, state})
		}
	}
	return groups
}

func (c call) group(id string) (group, error) {
	for _, g := range c.groups() {
		if g.set.Name == id {
			return g, nil
		}
	}
	return group{}, status.Errorf(codes.NotFound, "cluster %s has no autoscaled set %.64q", c.cluster.Cluster, id)
}

func (g group) target() int { return g.state.CountOf(g.set, 0) }

// bounds are narrower than the plan's while a step would be refused, as the autoscaler drains a node before it asks.
func (g group) bounds() schema.Bounds {
	bounds := *g.set.Autoscale
	if g.cannotShrink() != "" || g.made() > g.target() {
		bounds.Min = g.target() // A node beyond the count is a rollout's, and only looks idle.
	}
	if g.cannotChange() != "" {
		bounds.Max = g.target()
	}
	return bounds
}

// cannotChange says why nothing would come of another count.
func (g group) cannotChange() string {
	switch by := g.fleet.PausedBy(g.cluster.Spec); {
	case g.state.Pause != nil:
		return "the cluster was " + g.state.Pause.String()
	case by != "":
		return by + " says paused: true"
	case g.cluster.Invalid != "":
		return "the cluster's plan has an error"
	case g.state.Sleep.Asleep() || g.cluster.Spec.Asleep(time.Now()):
		return "the cluster sleeps"
	}
	return ""
}

func (g group) cannotShrink() string {
	if slices.ContainsFunc(g.fleet.Freezes, func(f schema.Freeze) bool { return f.Covers(time.Now()) }) {
		return "the fleet has a freeze"
	}
	return g.cannotChange()
}

// An instance is a node as the autoscaler knows it.
type instance struct {
	planner.NodeStatus
	id    string
	state int
	// failure says why it cannot be made.
	failure   string
	lacksRoom bool
}

// made counts the VMs that are not on their way out.
func (g group) made() (n int) {
	for _, node := range g.cluster.Nodes {
		if node.Set == g.set.Name && node.ID != "" && !g.leaves(node) {
			n++
		}
	}
	return n
}

func (g group) leaves(node planner.NodeStatus) bool {
	return node.State == planner.NodeDeleting || node.ID != "" && g.state.For(node.ID).Op == providers.RemoveNode
}

func (g group) instances() (all []instance) {
	unmade := g.target() - g.made()
	for _, node := range g.cluster.Nodes {
		if node.Set != g.set.Name {
			continue
		}
		i := instance{NodeStatus: node, id: node.ProviderID, state: instanceRunning}
		switch {
		case node.ID == "" && unmade <= 0:
			continue
		case node.ID == "" || node.NeverUp && !g.leaves(node):
			if node.ID == "" {
				unmade--
			}
			i.id, i.state, i.failure = unmadePrefix+node.Name, instanceCreating, g.failureOf(node)
			i.lacksRoom = noRoom.MatchString(i.failure)
		case g.leaves(node):
			i.state = instanceDeleting
		case node.State == planner.NodeBuilding:
			i.state = instanceCreating
		}
		all = append(all, i)
	}
	return all
}

// instance also finds a VM under the name of a region, which its Node may have while planctl cannot read that.
func (g group) instance(id string) (instance, bool) {
	for _, i := range g.instances() {
		if id == i.id || i.ID != "" && strings.HasSuffix(id, "/"+i.ID) || id == unmadePrefix+i.Name {
			return i, true
		}
	}
	return instance{}, false
}

// failureOf says why a node has no VM that works, or nothing while it may just be on its way.
func (g group) failureOf(node planner.NodeStatus) string {
	if node.NeverUp {
		return node.Detail
	}
	if failure := g.cluster.NodeFailures[node.Name]; failure != "" {
		return failure
	}
	for _, a := range g.cluster.Actions {
		if a.Node == node.Name && a.NeedsPerson() {
			return a.Hold.Message
		}
	}
	for _, attempt := range g.state.Attempts {
		if attempt.Name == node.Name && attempt.Count > 0 {
			return attempt.Cause
		}
	}
	return ""
}
