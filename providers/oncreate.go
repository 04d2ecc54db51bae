package providers

import (
	"slices"

	"github.com/planctl/planctl/schema"
)

// Pending leaves out the changes of the fields that a set's onCreate names, which no VM that exists is to get.
func Pending(set *schema.NodeSet, changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return slices.Contains(set.OnCreate, c.Field) })
}
