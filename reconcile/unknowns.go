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

// unknowns tells the guard what the clusters without a proposal or a valid plan may amount to.
func (l *loop) unknowns() (u planner.Unknowns) {
	fleet := l.revision.Fleet
	mayDelete := func(n int, cause string) {
		u.Deletes = min(u.Deletes+n, uncounted)
		if n > 0 && !slices.Contains(u.Causes, cause) {
			u.Causes = append(u.Causes, cause)
		}
	}
	if fleet.HidesSites {
		mayDelete(uncounted, "a folder with a site of its own has an error")
	}
	for _, s := range l.sortedSites() {
		if s.observation != nil {
			continue
		}
		u.Sites = append(u.Sites, s.name)
		plans := l.scope(s).Clusters
		if len(plans) > 0 || fleet.Prune || !fleet.Whole {
			mayDelete(uncounted, s.downMessage())
		}
		u.Teardown = u.Teardown || slices.ContainsFunc(plans, func(c *schema.Cluster) bool { return c.Absent })
	}
	for _, name := range slices.Sorted(maps.Keys(l.clusters)) {
		c := l.clusters[name]
		// A last valid plan does not tell what the new one deletes.
		spec := fleet.Cluster(name)
		if c.proposal != nil && c.invalid == "" {
			continue
		}
		for _, s := range c.sites {
			if s.observation == nil || s.former && fleet.Whole {
				continue
			}
			record, vms := s.record(name), s.observation.vms(name)
			switch {
			case len(vms) == 0 || record != nil && record.TearingDown:
			case spec != nil && c.home != nil && c.home.err != nil:
				mayDelete(planner.Surplus(spec, record, vms), c.home.downMessage())
				u.Teardown = u.Teardown || spec.Absent
			case spec == nil && !fleet.Whole:
				mayDelete(len(vms), unread(fleet))
				if u.Orphan == "" && mayBeOrphan(fleet, record) {
					u.Orphan = name
				}
			case spec == nil && s.err != nil:
				u.Orphan = name
				if fleet.Prune {
					mayDelete(len(vms), s.downMessage())
					u.Teardown = true
				}
			}
		}
	}
	return u
}

func (s *site) downMessage() string { return fmt.Sprintf("site %s does not answer", s.name) }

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
	return fleet.Covers(record.Folder)
}
