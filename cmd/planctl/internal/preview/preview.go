// Package preview shows what a change of the plans would do, without reading any site. It simulates
// sites that match the base revision, and has the real planner work on those.
package preview

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

// A Side is one of the two revisions. Both sources have the same Dir and Prefix.
type Side struct {
	Source load.Source
	Fleet  *schema.Fleet
}

// A Comparison is what differs between the base and the head.
type Comparison struct {
	// Changes are the settings of the fleet and its sites that differ.
	Changes []string
	// Warnings report what planctl would no longer manage, and a base that cannot be read.
	Warnings []string
	// Clusters holds those that differ, by name.
	Clusters []Cluster
	// Approvable names those of them that would wait for an approval.
	Approvable []string
	// Usage is that of each cluster on each of its sites, from the base to the head.
	Usage []planner.Usage
}

// A Cluster is one that differs. Its actions are those on nodes and etcd members.
type Cluster struct {
	planner.Plan
	// Changes are its settings that differ.
	Changes []string
	// Unknown holds each effect that cannot be known without a site or a secret.
	Unknown []string
}

// Empty reports whether the two revisions mean the same.
func (c Comparison) Empty() bool { return len(c.Changes)+len(c.Warnings)+len(c.Clusters) == 0 }

// Revisions compares two revisions. only limits the clusters, and now decides on maintenance windows.
func Revisions(base, head Side, only []string, now time.Time) Comparison {
	var c Comparison
	if head.Fleet.Name == "" {
		return c // Its errors say why.
	}
	if !hasCUE(base.Source) {
		c.Warnings = append(c.Warnings, "the base has no plans in this folder, so every cluster counts as new")
		base.Fleet = &schema.Fleet{}
	}
	for _, problem := range base.Fleet.Errors() {
		c.Warnings = append(c.Warnings, "the base is invalid: "+problem.String())
	}
	pair := pair{base, head}
	c.compareFleets(pair)
	c.compareSites(pair)

	plans := pair.forecast(now)
	c.Usage = usageOf(plans, only)
	for _, name := range pair.clusterNames() {
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		cluster := pair.cluster(name, plans[name])
		if warning := pair.removalWarning(name); warning != "" {
			c.Warnings = append(c.Warnings, warning)
		}
		if cluster.Digest != "" {
			// It names VMs by their IDs, which are made up here.
			cluster.Digest, c.Approvable = "", append(c.Approvable, name)
		}
		if len(cluster.Actions)+len(cluster.Changes)+len(cluster.Unknown) > 0 {
			c.Clusters = append(c.Clusters, cluster)
		}
	}
	return c
}

type pair struct{ base, head Side }

func hasCUE(source load.Source) (found bool) {
	_ = fs.WalkDir(source.FS, source.Dir, func(name string, _ fs.DirEntry, _ error) error { // It returns no error.
		found = found || path.Ext(name) == ".cue"
		return nil
	})
	return found
}

func (p pair) clusterNames() (names []string) {
	for _, cluster := range slices.Concat(p.base.Fleet.Clusters, p.head.Fleet.Clusters) {
		names = append(names, cluster.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p pair) renamed() bool {
	return p.base.Fleet.Name != "" && p.base.Fleet.Name != p.head.Fleet.Name
}

func (c *Comparison) compareFleets(p pair) {
	if p.base.Fleet.Name == "" {
		return
	}
	settings := func(fleet schema.Fleet) schema.Fleet {
		fleet.Sites, fleet.Clusters, fleet.Problems, fleet.Whole = nil, nil, nil, false
		return fleet
	}
	c.Changes = describe(p.differences("fleet", settings(*p.base.Fleet), settings(*p.head.Fleet)))
	if p.renamed() {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the fleet is renamed: all that is marked %q would be left running "+
			"and unmanaged, and every cluster counts as new", p.base.Fleet.Name))
	}
}

func (c *Comparison) compareSites(p pair) {
	for _, name := range slices.Sorted(maps.Keys(p.head.Fleet.Sites)) {
		was, is := p.base.Fleet.Sites[name], p.head.Fleet.Sites[name]
		if was != nil || len(p.base.Fleet.Errors()) == 0 {
			c.Changes = append(c.Changes, describe(p.differences("site."+name, was, is))...)
		}
		if was != nil && !was.SameTarget(is) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("site %s may now lead elsewhere: if so, its clusters would be "+
				"built again there, and left running and unmanaged where they are", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.base.Fleet.Sites)) {
		if p.head.Fleet.Sites[name] == nil && len(p.head.Fleet.Errors()) == 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("site %s leaves the repository: planctl would no longer look there, "+
				"so whatever it still holds is neither removed nor reported", name))
		}
	}
}

// removalWarning warns of a cluster that only the base has. An invalid head proves none gone.
func (p pair) removalWarning(name string) string {
	was, head := p.base.Fleet.Cluster(name), p.head.Fleet
	if was == nil || head.Cluster(name) != nil || len(head.Errors()) > 0 {
		return ""
	}
	effect := `its VMs would be left running, as an orphan; to remove them, keep it with state: "absent"`
	switch {
	case !head.Whole:
		return fmt.Sprintf("cluster %s leaves this folder: unless it has moved within the repository, its VMs "+
			"would be left running; to remove them, keep it with state: \"absent\"", name)
	case was.Absent:
		effect = "make sure that its teardown has ended"
	case head.Sites[was.Site] == nil || p.renamed():
		effect = "its VMs would be left running, and not even reported as an orphan"
	case head.Prune:
		effect = "the fleet has prune: true, so it would be torn down"
	}
	return fmt.Sprintf("cluster %s leaves the repository: %s", name, effect)
}
