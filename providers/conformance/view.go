package conformance

import (
	"slices"
	"strings"

	"github.com/planctl/planctl/providers"
)

// A View is one observation, and what the cluster needs by it.
type View struct {
	*providers.Snapshot
	providers.Expansion
	// setsKey and sets are what a providers.SetManager tells, and zero for any other provider.
	setsKey providers.Key
	sets    []providers.ManagedSet
}

// Object returns the object with a key, or one without an ID.
func (v View) Object(key providers.Key) providers.Object {
	if i := slices.IndexFunc(v.Objects, func(o providers.Object) bool { return o.Key == key }); i >= 0 {
		return v.Objects[i]
	}
	return providers.Object{}
}

// Resource returns the resource with a key, or one without a name.
func (v View) Resource(key providers.Key) providers.Resource {
	if i := slices.IndexFunc(v.Resources, func(r providers.Resource) bool { return r.Key == key }); i >= 0 {
		return v.Resources[i]
	}
	return providers.Resource{}
}

// Needs returns the objects, by key.
func (v View) Needs() providers.Needs {
	needs := providers.Needs{}
	for _, object := range v.Objects {
		needs[object.Key] = object
	}
	return needs
}

func (v View) managesSets() bool { return v.setsKey != providers.Key{} }

// writable returns the objects without the nodes that the site manages.
func (v View) writable() []providers.Object {
	return slices.DeleteFunc(slices.Clone(v.Objects), func(o providers.Object) bool { return v.managesSets() && o.Kind == providers.KindNode })
}

// nodes returns a set's, by name.
func (v View) nodes(set string) []providers.Object {
	nodes := slices.DeleteFunc(slices.Clone(v.Objects), func(o providers.Object) bool { return o.Kind != providers.KindNode || o.Mark.Set != set })
	slices.SortFunc(nodes, func(a, b providers.Object) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// creatorOf returns the resource whose creation brings a worker about.
func (v View) creatorOf(index int) providers.Resource {
	if v.managesSets() {
		return v.Resource(v.setsKey)
	}
	return v.Resource(Node(index))
}

// setsSettled reports whether the site has done all that it was told about the sets that it manages.
func (v View) setsSettled() bool {
	return !slices.ContainsFunc(v.sets, func(set providers.ManagedSet) bool {
		nodes := v.nodes(set.Name)
		unready := slices.ContainsFunc(nodes, func(o providers.Object) bool { return o.Phase != providers.Ready })
		return set.Busy != "" || len(nodes) != set.Replicas || unready
	})
}
