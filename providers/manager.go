package providers

import "github.com/planctl/planctl/schema"

// A SetManager is an Expander whose site makes, replaces and removes a cluster's nodes by
// itself, as one resource tells it to. Expand gets no intents and returns no node. The
// site's nodes are listed as ever, and never written to.
type SetManager interface {
	Expander
	// Sets returns the key of that resource, and each set that the plan or the site has.
	// Writing the resource brings all of them to the plan, and deleting it removes them.
	Sets(cluster *schema.Cluster) (Key, []ManagedSet)
}

// A ManagedSet is one set as its site has been told to keep it.
type ManagedSet struct {
	Name     string
	Role     schema.Role
	Replicas int
	// Autoscale has the bounds that the site's autoscaler goes by now, or is nil if that leaves the set alone.
	Autoscale *schema.Bounds
	// Needs is the size of an autoscaled set once each of its zones is within its share of the plan's bounds.
	// Only zones of uneven sizes make that more than the plan's Fit of Replicas, so without those it may be 0.
	Needs int
	// Moves counts the nodes that a write deletes in one zone and makes in another, beyond any
	// change of the set's size.
	Moves int
	// Changes are how the plan's machine differs. They replace all the set's nodes but those that it Keeps.
	Changes []Change
	// Keeps counts the nodes that the site is known to leave as they are in spite of the changes.
	Keeps int
	// Replaced names the groups of its nodes that the changes replace, and Kept the others. Both include
	// those that are empty only until the autoscaler fills them.
	Replaced, Kept []string
	// Busy says what the site has yet to do about its last orders, beyond what the nodes show.
	Busy string
	// Growth is set if the site can add nodes that the set lacks without a write of the resource.
	Growth *SetGrowth
}

// KindReplicas is the size of a managed set. It has no object: Update gets that of the sets' resource.
const KindReplicas Kind = "replicas"

// A SetGrowth adds nodes to a set on the machine that it has, and deletes none.
type SetGrowth struct {
	// Spec is that of the resource of KindReplicas whose update does so.
	Spec Spec
	// After is the set as it is then, without its Busy.
	After ManagedSet
	// Obstacle says why it cannot be done now, if that is so.
	Obstacle string
}

// Size is the size that the set keeps, as far as the bounds of an autoscaled plan allow.
func (s ManagedSet) Size() int { return max(s.Replicas, s.Needs) }

// Differs reports whether a set calls for a write. plan is nil if it is to go.
func (s ManagedSet) Differs(plan *schema.NodeSet) bool {
	if plan == nil {
		return s.Replicas > 0
	}
	return s.Replicas != plan.Fit(s.Size()) || s.Moves > 0 || len(s.Changes) > 0 || len(s.BoundsChanges(plan)) > 0
}

// BoundsChanges returns the change of the set's bounds, if there is one. plan is nil if the set is to go.
func (s ManagedSet) BoundsChanges(plan *schema.NodeSet) []Change {
	if plan == nil || describeBounds(s.Autoscale) == describeBounds(plan.Autoscale) {
		return nil
	}
	return []Change{{Field: s.Name + ".autoscale", From: describeBounds(s.Autoscale), To: describeBounds(plan.Autoscale), Effect: InPlace}}
}

func describeBounds(b *schema.Bounds) string {
	if b == nil {
		return "off"
	}
	return b.String()
}
