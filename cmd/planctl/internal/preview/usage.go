package preview

import (
	"maps"
	"slices"

	"github.com/planctl/planctl/reconcile/planner"
)

// sinceBase returns the usage from the end of the base's own pending changes to the end of the head's.
func sinceBase(base, head []planner.Usage) (usages []planner.Usage) {
	for _, usage := range base {
		usages = append(usages, planner.Usage{Site: usage.Site, Now: usage.After})
	}
	for _, usage := range head {
		usages = append(usages, planner.Usage{Site: usage.Site, After: usage.After})
	}
	return planner.BySite(usages)
}

// usageOf gathers that of the clusters in only, or of all, whether or not they differ.
func usageOf(plans map[string]planner.Plan, only []string) (usages []planner.Usage) {
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		if len(only) == 0 || slices.Contains(only, name) {
			usages = append(usages, plans[name].Usage...)
		}
	}
	return usages
}
