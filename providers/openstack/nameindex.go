package openstack

import (
	"maps"
	"slices"
	"strings"
)

// A nameIndex holds the IDs of a table's items, by name and by ID in lower case. Without it,
// each cluster would search the networks and groups of all the others.
type nameIndex[T candidate] map[string][]string

func (x nameIndex[T]) fill(items table[T]) {
	for id, item := range items {
		for _, key := range slices.Compact([]string{strings.ToLower(id), strings.ToLower(item.label())}) {
			x[key] = append(x[key], id)
		}
	}
}

// choose is the function of that name, for the eligible items of a table.
func (x nameIndex[T]) choose(what, wanted string, items table[T], eligible func(T) bool) (T, string) {
	among := func(ids []string) (T, string) {
		var candidates []T
		for _, id := range ids {
			if eligible(items[id]) {
				candidates = append(candidates, items[id])
			}
		}
		return choose(what, wanted, candidates)
	}
	if chosen, fault := among(x[strings.ToLower(wanted)]); fault == "" {
		return chosen, ""
	}
	// A fault tells what there is.
	return among(slices.Collect(maps.Keys(items)))
}
