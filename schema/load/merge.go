package load

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A directory is an evaluation, as the rules that span directories see it.
// Evaluations are cached, so what those rules find is kept here.
type directory struct {
	*evaluation
	above bool
	// inherited holds the parent's claims, by field.
	inherited map[string]claim
	problems  []schema.Problem
	// held is true when the directory has an error, which holds back its clusters.
	held bool
}

func (d *directory) add(problem schema.Problem) {
	d.problems = append(d.problems, problem)
	d.held = d.held || !problem.Warning
}

func (d *directory) errorf(c claim, format string, args ...any) {
	d.add(schema.Problem{Position: c.Position, Field: c.Field, Message: fmt.Sprintf(format, args...)})
}

// owns reports whether a claim starts in this directory. A fleet or site that the
// parent leaves unfinished starts in each child, and so the children must agree.
func (d *directory) owns(c claim) bool {
	original, inherited := d.inherited[c.Field]
	return !inherited || !original.WellFormed && !isCluster(c)
}

// merge joins the evaluations of a layout's directories into one fleet.
func merge(source Source, layout *repo.Layout, evaluations []*evaluation) *schema.Fleet {
	dirs := make([]*directory, len(evaluations))
	claims := map[*repo.Dir]map[string]claim{}
	for i, dir := range layout.Dirs {
		dirs[i] = &directory{evaluation: evaluations[i], above: dir.Above, inherited: claims[dir.Parent]}
		claims[dir] = map[string]claim{}
		for _, c := range dirs[i].claims() {
			claims[dir][c.Field] = c
		}
		dirs[i].checkInherited()
	}
	checkConflicts(dirs)
	checkNodeNames(dirs)
	unused, hidesPlans := checkUnused(source, layout.Files, dirs)

	fleet := assemble(dirs)
	fleet.Scope = source.Dir
	top := job{Prefix: source.Prefix}
	fleet.Problems = slices.Concat(fleet.Problems, unused, top.problems(layout.Problems...))
	if len(fleet.Errors()) == 0 {
		folder := schema.Position{File: path.Join(source.Prefix, source.Dir)}
		if !slices.ContainsFunc(dirs, func(d *directory) bool { return !d.above }) {
			fleet.Problems = append(fleet.Problems, schema.Problem{Position: folder, Message: `no plans here; a plan is a .cue file that starts with "package plans"`})
		} else if fleet.Name == "" {
			fleet.Problems = append(fleet.Problems, schema.Problem{Position: folder, Field: "fleet.name", Message: missingFleetName})
		}
	}
	fleet.Problems = sortProblems(fleet.Problems)
	held := slices.ContainsFunc(dirs, func(d *directory) bool { return d.held })
	fleet.Whole = !layout.Partial && !hidesPlans && !held && len(fleet.Errors()) == 0
	return fleet
}

func emptyFleet() *schema.Fleet { return &schema.Fleet{Sites: map[string]*schema.Site{}} }

func assemble(dirs []*directory) *schema.Fleet {
	fleet := emptyFleet()
	for _, d := range dirs {
		if !d.above && !d.held && d.Fleet != nil {
			*fleet = *d.Fleet.Value
			fleet.Sites = map[string]*schema.Site{}
			break
		}
	}
	for _, d := range dirs {
		if d.above {
			continue
		}
		fleet.Problems = append(fleet.Problems, d.problems...)
		if d.held {
			fleet.Invalid = append(fleet.Invalid, d.Job.Dir)
			continue
		}
		fleet.Anchors = append(fleet.Anchors, d.Anchors...)
		for _, site := range d.Sites {
			fleet.Sites[site.Value.Name] = site.Value
		}
		for _, cluster := range d.Clusters {
			if d.owns(cluster.Claim) {
				fleet.Clusters = append(fleet.Clusters, cluster.Value)
			}
		}
	}
	for _, d := range dirs {
		for _, site := range d.Sites {
			fleet.HidesSites = fleet.HidesSites || !d.above && fleet.Sites[site.Value.Name] == nil
		}
	}
	slices.Sort(fleet.Anchors)
	fleet.Anchors = slices.Compact(fleet.Anchors)
	slices.SortFunc(fleet.Clusters, func(a, b *schema.Cluster) int { return strings.Compare(a.Name, b.Name) })
	return fleet
}

// checkUnused reports the .cue files that no evaluation took in, and holds back
// the directories that may be wrong without them.
func checkUnused(source Source, files []repo.File, dirs []*directory) (problems []schema.Problem, hidesPlans bool) {
	used := map[string]bool{}
	unknown := false
	for _, d := range dirs {
		unknown = unknown || len(d.Used) == 0
		for _, name := range d.Used {
			used[name] = true
		}
	}
	for _, file := range files {
		// A directory that failed to load may be the one that uses the file.
		if used[file.Path] || unknown && file.Unused.Warning {
			continue
		}
		problems = append(problems, job{Prefix: source.Prefix}.problems(file.Unused)...)
		hidesPlans = hidesPlans || file.Declares
		if file.Unused.Warning {
			continue
		}
		folder := path.Dir(file.Path)
		for _, d := range dirs {
			d.held = d.held || folder == "." || strings.HasPrefix(d.Job.Dir+"/", folder+"/")
		}
	}
	return problems, hidesPlans
}

// sortProblems orders problems by file and line. A faulty line that many
// clusters share is reported for the first of them only.
func sortProblems(problems []schema.Problem) []schema.Problem {
	slices.SortStableFunc(problems, func(a, b schema.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	seen := map[schema.Problem]bool{}
	return slices.DeleteFunc(problems, func(p schema.Problem) bool {
		p.Field = p.Field[strings.LastIndexByte(p.Field, '.')+1:]
		if p.Message == missingFleetName || strings.Contains(p.Message, fields.FromTemplate) {
			p.Position = schema.Position{} // One line elsewhere would fix them all.
		}
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
}

// checkInherited takes over the evaluation's problems, and refuses a change to
// what a parent defines. The faults of a parent's cluster stay the parent's.
func (d *directory) checkInherited() {
	var parents []string
	for _, c := range d.claims() {
		original, inherited := d.inherited[c.Field]
		switch {
		case inherited && isCluster(c) && original.Digest == c.Digest:
			parents = append(parents, c.Field)
		case !c.WellFormed:
			d.held = true // Its fault may be reported at a parent's cluster that it refers to.
		case inherited && original.WellFormed && original.Digest != c.Digest:
			d.errorf(c, "is defined at %s, and a folder below cannot change it; make the change there", original.Position)
		}
	}
	for _, problem := range d.Problems {
		if !slices.ContainsFunc(parents, func(field string) bool { return fields.Within(problem.Field, field) }) {
			d.add(problem)
		}
	}
}
