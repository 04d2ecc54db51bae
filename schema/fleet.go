// Package schema describes a fleet of sites, clusters and node sets. Package load reads one from CUE plans.
//
// The types are resolved: defaults and inheritance have been applied, and every
// rule has been checked. Nothing changes them afterwards, so goroutines share them.
package schema

import (
	"fmt"
	"slices"
	"strings"
)

// A Fleet is everything that one repository of plans declares.
type Fleet struct {
	// Name marks all that the repository owns. It is empty when no valid plan gives one.
	Name   string
	Paused bool
	// Prune allows the removal of clusters whose plan is gone.
	Prune  bool
	Budget Budget
	// ConcurrentRollouts is the most clusters that roll at once.
	ConcurrentRollouts int
	// Stages are in the order in which a disruptive change reaches them.
	Stages []Stage
	// Approve holds the digests of the held actions that the plans release.
	Approve []string
	Freezes []Freeze
	// Windows apply to each cluster that has none of its own, and to pruning.
	Windows []Window
	// Recipients are the public age keys for which the clusters' keys are sealed, sorted.
	Recipients []string

	Sites map[string]*Site
	// Clusters holds the valid clusters, by name. Those of an invalid directory are left out.
	Clusters []*Cluster
	// Problems holds the errors and warnings of all directories, by file and line.
	Problems []Problem
	// Whole is true when all plans of the repository were read and have no error. Only then
	// does a cluster's absence from Clusters prove that its plan is gone.
	Whole bool
	// Scope is the folder that was read, and Invalid holds those in it that have an error.
	Scope   string
	Invalid []string
	// HidesSites is true when one of those has a site that Sites lacks.
	HidesSites bool
	// Anchors names the files that state the fleet's name and its sites, from the repository's root.
	Anchors []string
}

// Cluster returns the named cluster, or nil.
func (f *Fleet) Cluster(name string) *Cluster {
	i, found := slices.BinarySearchFunc(f.Clusters, name, func(c *Cluster, name string) int {
		return strings.Compare(c.Name, name)
	})
	if !found {
		return nil
	}
	return f.Clusters[i]
}

// PausedBy names what says paused: true for a cluster, as in "site east", or nothing.
func (f *Fleet) PausedBy(c *Cluster) string {
	switch {
	case c.Paused:
		return "the plan"
	case f.Paused:
		return "the fleet"
	}
	for _, name := range c.Sites() {
		if site := f.Sites[name]; site != nil && site.Paused {
			return "site " + name
		}
	}
	return ""
}

// Covers reports whether a folder's plans, if it has any, were read and are valid.
func (f *Fleet) Covers(folder string) bool {
	return (f.Scope == "." || strings.HasPrefix(folder+"/", f.Scope+"/")) && !slices.Contains(f.Invalid, folder)
}

// Errors returns the problems that are not warnings.
func (f *Fleet) Errors() []Problem {
	return slices.DeleteFunc(slices.Clone(f.Problems), func(p Problem) bool { return p.Warning })
}

// A Budget is the most nodes that one change may delete without approval.
type Budget struct {
	// Cluster counts the nodes of one cluster.
	Cluster int
	// Set counts the nodes of one set, where they are over half of it.
	Set int
	// Fleet counts the nodes of all clusters.
	Fleet int
}

// A Position is a place in the user's files.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Problem is one fault in a plan, in the user's terms.
type Problem struct {
	Position
	// Field is the path of the field, such as cluster.edge.nodes.worker.replicas.
	Field string
	// Message says what is wrong and what would be right.
	Message string
	Warning bool
	// Strict marks a warning that fails validation. Elsewhere it is the planner that refuses such a plan, unless the cluster runs so already.
	Strict bool
}

func (p Problem) String() string {
	parts := []string{p.Position.String(), "", p.Field, p.Message}
	if p.Warning {
		parts[1] = "warning"
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

// BeStrict turns the strict warnings into errors.
func (f *Fleet) BeStrict() {
	for i, problem := range f.Problems {
		f.Problems[i].Warning = problem.Warning && !problem.Strict
	}
}
