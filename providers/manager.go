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
	// Moves counts the nodes that a write deletes in one zone and makes in another, beyond any
	// change of the set's size.
	Moves int
	// Changes are how the plan's machine differs. They replace all the set's nodes but those that it Keeps.
	Changes []Change
	// Keeps counts the nodes that the site is known to leave as they are in spite of the changes.
	Keeps int
	// Replaced names the groups of its nodes that the changes replace.
	Replaced []string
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

// Differs reports whether a set that should have so many nodes calls for a write.
func (s ManagedSet) Differs(want int) bool {
	return s.Replicas != want || s.Moves > 0 || len(s.Changes) > 0
}
