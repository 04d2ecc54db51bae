package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

// uncounted stands for the nodes of a site that has never answered. It exceeds any budget.
const uncounted = 1 << 30

// unjudged tells the guard what the clusters without a draft may amount to.
func (l *loop) unjudged() (u planner.Unknowns) {
	fleet := l.revision.Fleet
	mayDelete := func(n int, cause string) {
		if u.Deletes = min(u.Deletes+n, uncounted); n > 0 && !slices.Contains(u.Causes, cause) {
			u.Causes = append(u.Causes, cause)
		}
	}
	if fleet.HidesSites {
		mayDelete(uncounted, "a folder with a site of its own has an error")
	}
	for _, s := range l.sortedSites() {
		if s.sight != nil {
			continue
		}
		u.Sites = append(u.Sites, s.name)
		plans := l.scope(s).Clusters
		if len(plans) > 0 || fleet.Prune || !fleet.Whole {
			mayDelete(uncounted, s.silence())
		}
		u.Teardown = u.Teardown || slices.ContainsFunc(plans, func(c *schema.Cluster) bool { return c.Absent })
	}
	for _, name := range slices.Sorted(maps.Keys(l.clusters)) {
		c := l.clusters[name]
		if c.draft != nil {
			continue
		}
		for _, s := range c.sites {
			if s.sight == nil || s.former && fleet.Whole {
				continue
			}
			record, vms := s.sight.records[name], s.sight.vms(name)
			switch {
			case len(vms) == 0 || record != nil && record.TearingDown:
			case c.plan != nil && c.home != nil && c.home.err != nil:
				mayDelete(surplus(c.plan, vms), c.home.silence())
				u.Teardown = u.Teardown || c.plan.Absent
			case c.plan == nil && !fleet.Whole:
				mayDelete(len(vms), unread(fleet))
				if u.Orphan == "" && mayBeOrphan(fleet, record) {
					u.Orphan = name
				}
			case c.plan == nil && s.err != nil:
				if u.Orphan = name; fleet.Prune {
					mayDelete(len(vms), s.silence())
					u.Teardown = true
				}
			}
		}
	}
	return u
}

func (s *site) silence() string { return fmt.Sprintf("site %s does not answer", s.name) }

func unread(fleet *schema.Fleet) string {
	if len(fleet.Errors()) > 0 {
		return "some plans have errors"
	}
	return "only some of the plans were read (--cluster narrows a sync of them all)"
}

// mayBeOrphan reports whether a cluster's plan is missing from a folder that could be read. A record
// of format 1 names no folder. Then an error may hide that its plan is gone, and a subfolder is no sign of it.
func mayBeOrphan(fleet *schema.Fleet, record *providers.StoredRecord) bool {
	if record == nil || record.Folder == "" {
		return len(fleet.Errors()) > 0
	}
	return fleet.Judges(record.Folder)
}

// surplus counts the VMs that a plan has no room for.
func surplus(plan *schema.Cluster, vms []providers.Object) (n int) {
	seen := map[string]int{}
	for _, vm := range vms {
		seen[vm.Mark.Set]++
		set := plan.Set(vm.Mark.Set)
		if plan.Absent || set == nil || seen[set.Name] > set.Replicas || slices.Contains(set.Retire, vm.Name) {
			n++
		}
	}
	return n
}
