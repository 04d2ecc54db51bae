package schema

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/planctl/planctl/plans"
	"github.com/planctl/planctl/schema/internal/fields"
	"github.com/planctl/planctl/schema/internal/repo"
)

// A Fetcher returns the files of a commit in another Git repository.
type Fetcher func(ctx context.Context, url, commit string) (fs.FS, error)

// A fetch is a Fetcher with the context of one load.
type fetch func(url, commit string) (fs.FS, error)

// once returns the fetcher for one load, in which a commit is asked for at most once.
func (f Fetcher) once(ctx context.Context) fetch {
	var fetches sync.Map
	return func(url, commit string) (fs.FS, error) {
		if f == nil {
			return nil, errors.New("collections in other repositories are not read here")
		}
		fetch, _ := fetches.LoadOrStore(url+" "+commit, sync.OnceValues(func() (fs.FS, error) { return f(ctx, url, commit) }))
		return fetch.(func() (fs.FS, error))()
	}
}

// A Catalog is what the plans of a source can build their clusters from.
type Catalog struct {
	// Templates has the built-in ones first.
	Templates []Template
	Problems  []Problem
}

// A Template describes a template to those who would use it.
type Template struct {
	// Name is what a cluster writes.
	Name, Title, Description string
	// Source is "built-in", or the place in the plans that defines the template or its collection.
	Source     string
	Parameters []Parameter
	// Sets are those of a cluster that changes nothing, as far as they need no parameter.
	Sets []TemplateSet
	// Flavors and Classes are all that a cluster may choose, unless both are empty.
	Flavors, Classes []string
	Limits           []Limit
}

// A Parameter is a value that a template takes. Default and Choices are written as JSON.
type Parameter struct {
	Name, Type, Description string
	Required, Secret        bool
	Default                 string
	Choices                 []string
}

// A TemplateSet is a node set of a template. A zero size is unset.
type TemplateSet struct {
	Name string
	// Replicas is -1 where a parameter without a default gives it.
	Replicas                 int
	Class, Flavor            string
	CPUs, MemoryMiB, DiskGiB int
}

// A Limit is how many nodes of a role a template allows.
type Limit struct {
	Role     Role
	Min, Max int
}

const maxReplicas = 5000

func (l Limit) String() string {
	switch {
	case l.Min == l.Max:
		return fmt.Sprintf("exactly %d", l.Min)
	case l.Max >= maxReplicas:
		return fmt.Sprintf("at least %d", l.Min)
	}
	return fmt.Sprintf("from %d to %d", l.Min, l.Max)
}

// A Collection is a folder of templates in another repository, pinned by a tag or a commit.
type Collection struct {
	Name, Git, Tag, Commit string
	// Lock is the path of the file that locks Tag, from the source's root.
	Lock string
}

// Builtin lists the built-in templates.
func Builtin() (templates []Template) {
	survey(Source{FS: plans.Builtin, Dir: "."}, nil, func(dir *dirPlan) {
		for _, name := range namesOf(dir.root.Get("template")) {
			templates = append(templates, dir.ownTemplate(name).describe(dir, "built-in"))
		}
	})
	return templates
}

// ReadCatalog lists the built-in templates, and those of a source and its collections.
func ReadCatalog(ctx context.Context, source Source) Catalog {
	catalog := Catalog{Templates: Builtin()}
	add := func(dir *dirPlan, t *templatePlan, from string) {
		listed := func(known Template) bool { return known.Name == t.name && known.Source == from }
		if !slices.ContainsFunc(catalog.Templates, listed) && t.check() {
			catalog.Templates = append(catalog.Templates, t.describe(dir, from))
		}
	}
	seen := map[string]bool{}
	catalog.Problems = survey(source, source.Fetch.once(ctx), func(dir *dirPlan) {
		for _, name := range namesOf(dir.root.Get("template")) {
			t := dir.ownTemplate(name)
			add(dir, t, dir.job.position(t.field.Position).String())
		}
		for _, field := range dir.root.Get("collection").Items() {
			// Each folder below has the collection too.
			key := field.Position.File + field.Digest()
			if seen[key] || !field.Sound() {
				continue
			}
			seen[key] = true
			if err := dir.shelf(field.Name).err; err != nil {
				field.Errorf("%v", err)
				continue
			}
			for _, name := range dir.shelf(field.Name).names() {
				add(dir, dir.shelvedTemplate(field.Name, name, field), dir.job.position(field.Position).String())
			}
		}
	})
	return catalog
}

// Collections lists those of a source that are in other repositories. It fetches nothing.
func Collections(source Source) (collections []Collection, problems []Problem) {
	problems = survey(source, nil, func(dir *dirPlan) {
		for _, field := range dir.root.Get("collection").Items() {
			c := Collection{field.Name, field.Get("git").Text(), field.Get("tag").Text(), strings.ToLower(field.Get("commit").Text()), lockPath(field)}
			if field.Sound() && c.Git != "" && !slices.Contains(collections, c) {
				collections = append(collections, c)
			}
		}
	})
	return collections, problems
}

// survey visits each directory of a source, and returns the faults of its templates and
// collections. Those of its clusters are for Load to find.
func survey(source Source, fetch fetch, visit func(*dirPlan)) (problems []Problem) {
	snapshot := repo.NewSnapshot(source.FS)
	for _, d := range snapshot.Scan(path.Clean(source.Dir)).Dirs {
		dir := &dirPlan{job: job{Dir: d.Path, Module: d.Module, Prefix: source.Prefix}, repository: snapshot.View(), library: library{fetch: fetch}}
		pkg, err := dir.repository.Build(d.Path, d.Module)
		if err != nil {
			problems = append(problems, dir.job.problems(fields.Explain(err, fields.Position{File: d.Path})...)...)
			continue
		}
		dir.read(pkg)
		visit(dir)
		problems = append(problems, slices.DeleteFunc(dir.job.problems(dir.root.Problems()...), func(p Problem) bool {
			return slices.ContainsFunc([]string{"fleet", "site", "cluster"}, func(field string) bool { return fields.Within(p.Field, field) })
		})...)
	}
	return sortProblems(problems)
}

func (t *templatePlan) describe(dir *dirPlan, source string) Template {
	allowed := t.field.Get("allowed")
	d := Template{
		Name: t.name, Source: source, Title: t.field.Get("title").Text(), Description: strings.TrimSpace(t.field.Get("description").Text()),
		Flavors: textsOf(allowed.Get("flavors")), Classes: textsOf(allowed.Get("classes")),
	}
	for _, name := range namesOf(t.field.Get("parameters")) {
		d.Parameters = append(d.Parameters, describeParameter(t.field.Get("parameters").Get(name)))
	}
	for _, limit := range allowed.Get("replicas").Items() {
		d.Limits = append(d.Limits, Limit{Role(limit.Name), limit.Get("min").Int(), limit.Get("max").Int()})
	}
	cluster := dir.tryTemplate(t)
	for _, set := range cluster.Get("nodes").Items() {
		size := set
		if !statesAny(set, sizeFields...) && set.Name != string(RoleArbiter) {
			size = cluster.Get("machine")
		}
		described := TemplateSet{set.Name, set.Get("replicas").Int(), size.Get("class").Text(), size.Get("flavor").Text(),
			size.Get("cpus").Int(), size.Get("memoryMiB").Int(), size.Get("diskGiB").Int()}
		if !set.Get("replicas").Sound() {
			described.Replicas = -1
		}
		d.Sets = append(d.Sets, described)
	}
	return d
}

func describeParameter(field *fields.Field) Parameter {
	p := Parameter{
		Name: field.Name, Type: typeOf(field).name, Description: strings.TrimSpace(field.Get("description").Text()),
		Required: field.Get("required").Bool(), Secret: field.Get("secret").Bool(),
	}
	if fallback := field.Get("default"); fallback.Stated() {
		p.Default = encodeValue(fallback)
	}
	for _, choice := range field.Get("choices").Items() {
		p.Choices = append(p.Choices, encodeValue(choice))
	}
	return p
}
