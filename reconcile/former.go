package reconcile

import (
	"maps"
	"reflect"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A site that leaves the plans, or is edited to lead elsewhere, is watched for as long as it holds
// clusters. They would else run on unreported, and be built a second time.

// formerSuffix tells such a site from the one that has its name now.
const formerSuffix = " (former)"

// setSites brings the sites in line with the revision, and returns those that are no longer in use as they were
// in the old fleet. One that only last valid plans use is a former one too.
func (l *loop) setSites(old *schema.Fleet) (left map[*site]bool) {
	left = map[*site]bool{}
	fleet, valid := l.revision.Observed(), l.revision.Fleet.Sites
	sites, before := map[string]*site{}, map[string]*site{}
	for _, s := range l.sortedSites() {
		sameFleet, inUse := fleet.Name == s.fleet, old.Sites[s.name] != nil
		if sameFleet && inUse {
			before[s.name] = s
		}
		if sameFleet && reflect.DeepEqual(s.spec, fleet.Sites[s.spec.Name]) && sites[s.spec.Name] == nil {
			left[s] = !s.former && valid[s.spec.Name] == nil
			s.name, s.former = s.spec.Name, valid[s.spec.Name] == nil
			sites[s.name] = s
			continue
		}
		left[s] = inUse
		s.name = s.spec.Name
		if fleet.Sites[s.name] != nil {
			s.name += formerSuffix
		}
		for sites[s.name] != nil {
			s.name += formerSuffix
		}
		// Plans without a fleet are invalid, and say nothing of its sites.
		if (sameFleet || fleet.Name == "") && s.holdsClusters() && !fleet.Sites[s.spec.Name].Lost() {
			s.former, sites[s.name] = true, s
		} else {
			l.closeSite(s)
		}
	}
	for name, plan := range fleet.Sites {
		if sites[name] == nil && fleet.Name != "" {
			sites[name] = newSite(plan, fleet.Name)
			sites[name].former = valid[name] == nil
			sites[name].inheritProject(before[name])
		}
	}
	l.sites = sites
	return left
}

// inUse reports whether the plans have a site, or a last valid plan needs it.
func (l *loop) inUse(s *site) bool { return l.revision.Observed().Sites[s.name] != nil }

func (l *loop) closeSite(s *site) {
	log := l.options.Log.With("site", s.name)
	l.jobs.Go(func() { s.close(log) })
}

func (s *site) holdsClusters() bool { return s.observation != nil && len(s.observation.objects) > 0 }

// dropFormerSites closes those that are empty, or that a present site leads to.
func (l *loop) dropFormerSites() {
	all := slices.Collect(maps.Values(l.sites))
	for _, s := range all {
		shows := func(other *site) bool {
			return !other.former && s.samePlace(other)
		}
		if l.inUse(s) || s.holdsClusters() && !slices.ContainsFunc(all, shows) {
			continue
		}
		delete(l.sites, s.name)
		l.closeSite(s)
		for _, c := range l.clusters {
			c.outdated = c.outdated || slices.Contains(c.sites, s)
		}
	}
}
