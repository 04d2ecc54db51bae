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

// setSites brings the sites in line with a fleet, and returns those that are no longer in use as they were.
func (l *loop) setSites(fleet *schema.Fleet) (left map[*site]bool) {
	left = map[*site]bool{}
	sites, before := map[string]*site{}, map[string]*site{}
	for _, s := range l.sortedSites() {
		sameFleet := fleet.Name == s.fleet
		if sameFleet && !s.former {
			before[s.name] = s
		}
		if sameFleet && reflect.DeepEqual(s.spec, fleet.Sites[s.spec.Name]) && sites[s.spec.Name] == nil {
			s.name, s.former = s.spec.Name, false
			sites[s.name] = s
			continue
		}
		if !s.former {
			left[s] = true
		}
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
			sites[name].inheritProject(before[name])
		}
	}
	l.sites = sites
	return left
}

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
		if !s.former || s.holdsClusters() && !slices.ContainsFunc(all, shows) {
			continue
		}
		delete(l.sites, s.name)
		l.closeSite(s)
		for _, c := range l.clusters {
			c.outdated = c.outdated || slices.Contains(c.sites, s)
		}
	}
}
