package load

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A listTask asks a directory for its templates, or else for its collections.
type listTask struct {
	Templates bool
	// Seen names what earlier directories have given, as each folder below one has it too.
	Seen []string
}

type listing struct {
	Templates   []Template
	Collections []Collection
	Seen        []string
}

// listCatalog visits each directory of a source, and returns the faults of its templates and
// collections. Those of its clusters are for Load to find.
func listCatalog(ctx context.Context, source Source, task listTask) (all listing, problems []schema.Problem) {
	defer children.Drain()
	in := Secrets{}.open(repo.NewSnapshot(source.FS))
	in.fetch = source.Fetch.once(ctx)
	overLimit, trials := map[*repo.Dir]bool{}, newSharedTrials(in, nil)
	for _, dir := range in.repository.Scan(path.Clean(source.Dir)).Dirs {
		overLimit[dir] = overLimit[dir.Parent]
		if overLimit[dir] {
			continue
		}
		e := trials.run(ctx, dir, job{Dir: dir.Path, Module: dir.Module, Prefix: source.Prefix}, &task)
		overLimit[dir], task.Seen = e.OverLimit, append(task.Seen, e.Listing.Seen...)
		all.Templates = append(all.Templates, e.Listing.Templates...)
		for _, c := range e.Listing.Collections {
			if !slices.Contains(all.Collections, c) {
				all.Collections = append(all.Collections, c)
			}
		}
		problems = append(problems, e.Problems...)
	}
	return all, sortProblems(problems)
}

func (s *listTask) visit(dir *dirPlan) (found listing, problems []schema.Problem) {
	if s.Templates {
		found = s.templates(dir)
	} else {
		found.Collections = remoteCollections(dir)
	}
	return found, slices.DeleteFunc(dir.job.problems(dir.root.Problems()...), func(p schema.Problem) bool {
		return slices.ContainsFunc([]string{"fleet", "site", "cluster"}, func(field string) bool { return fields.Within(p.Field, field) })
	})
}

func (s *listTask) templates(dir *dirPlan) (found listing) {
	add := func(name string, from fields.Position, find func() *templatePlan) {
		source := dir.job.position(from).String()
		key := name + " " + source
		if slices.Contains(s.Seen, key) {
			return
		}
		if t := find(); t != nil {
			found.Seen, found.Templates = append(found.Seen, key), append(found.Templates, t.describe(dir, source))
		}
	}
	for _, name := range namesOf(dir.root.Get("template")) {
		add(name, dir.root.Get("template").Get(name).Position, func() *templatePlan { return dir.ownTemplate(name, nil) })
	}
	for _, field := range dir.root.Get("collection").Items() {
		key := field.Position.File + field.Digest()
		if slices.Contains(s.Seen, key) || slices.Contains(found.Seen, key) || !field.WellFormed() {
			continue
		}
		found.Seen = append(found.Seen, key)
		if err := dir.collection(field.Name).err; err != nil {
			field.Errorf("%v", err)
			continue
		}
		for _, name := range dir.collection(field.Name).names() {
			add(path.Join(field.Name, name), field.Position, func() *templatePlan { return dir.collectionTemplate(field.Name, name, lookup{blame: field}) })
		}
	}
	return found
}

func remoteCollections(dir *dirPlan) (collections []Collection) {
	for _, field := range dir.root.Get("collection").Items() {
		c := Collection{field.Name, field.Get("git").Text(), field.Get("tag").Text(), strings.ToLower(field.Get("commit").Text()), lockPath(field)}
		if field.WellFormed() && c.Git != "" {
			collections = append(collections, c)
		}
	}
	return collections
}
