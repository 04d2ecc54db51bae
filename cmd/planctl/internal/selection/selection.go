// Package selection works out which clusters --cluster and --selector mean.
package selection

import (
	"fmt"
	"slices"

	"github.com/planctl/planctl/schema"
)

// A Selection holds the two flags. A cluster has to meet both. The zero value means the whole fleet.
type Selection struct {
	Names    []string
	Selector Selector
}

// A Candidate is a cluster that may be selected.
type Candidate struct {
	Name, Stage string
	Labels      map[string]string
	// Planned is false without a valid plan. Then the labels are unknown, and no selector matches, not even !KEY.
	Planned bool
}

// Candidates returns the valid clusters of some versions of the plans.
func Candidates(fleets ...*schema.Fleet) (all []Candidate) {
	for _, fleet := range fleets {
		for _, c := range fleet.Clusters {
			all = append(all, Candidate{Name: c.Name, Stage: c.Stage, Labels: c.Labels, Planned: true})
		}
	}
	return all
}

// Resolve returns the names that are selected. Those of --cluster alone are returned unchecked, as they may be orphans'.
// No name means the whole fleet only without an error. With one, the names are those that do match.
func (s Selection) Resolve(candidates []Candidate) (names []string, err error) {
	if s.Selector.Empty() {
		return s.Names, nil
	}
	if err := s.Selector.checkSpelling(candidates); err != nil {
		return nil, err
	}
	for _, c := range candidates {
		if s.Selector.matches(c) && (len(s.Names) == 0 || slices.Contains(s.Names, c.Name)) {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for _, name := range s.Names {
		if !slices.Contains(names, name) {
			return names, fmt.Errorf("cluster %s has no valid plan that matches --selector %s; with both flags, a cluster has to meet both", name, &s.Selector)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no cluster with a valid plan matches --selector %s; planctl render shows each one's labels", &s.Selector)
	}
	return names, nil
}

// Follow returns a daemon's reconcile.Options.Only for a selection that has a selector. That tells onError what
// Resolve objects to, and names what does match, which may be nothing. A cluster stays selected while its folder
// is invalid, so that it is reported as unknown and does not vanish.
func (s Selection) Follow(onError func(error)) func(*schema.Fleet) []string {
	var selected []*schema.Cluster
	return func(fleet *schema.Fleet) (names []string) {
		selected = slices.DeleteFunc(selected, func(c *schema.Cluster) bool { return fleet.Cluster(c.Name) != nil || fleet.Covers(c.Folder) })
		matching, err := s.Resolve(Candidates(fleet))
		if err != nil {
			onError(err)
		}
		for _, name := range matching {
			selected = append(selected, fleet.Cluster(name))
		}
		for _, c := range selected {
			names = append(names, c.Name)
		}
		return names
	}
}
