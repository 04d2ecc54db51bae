package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/planctl/planctl/plans"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A Fetcher returns the files of a commit in another Git repository.
type Fetcher func(ctx context.Context, url, commit string) (fs.FS, error)

// A fetch is a Fetcher with the context of one load.
type fetch func(url, commit string) (*repo.Snapshot, error)

// once returns the fetcher for one load, in which a commit is asked for at most once.
func (f Fetcher) once(ctx context.Context) fetch {
	var fetches sync.Map
	return func(url, commit string) (*repo.Snapshot, error) {
		if f == nil {
			return nil, errors.New("collections in other repositories are not read here")
		}
		fetch, _ := fetches.LoadOrStore(url+" "+commit, sync.OnceValues(func() (*repo.Snapshot, error) {
			files, err := f(ctx, url, commit)
			return repo.NewSnapshot(files), err
		}))
		return fetch.(func() (*repo.Snapshot, error))()
	}
}

// A Catalog is what the plans of a source can build their clusters from.
type Catalog struct {
	// Templates has the built-in ones first.
	Templates []Template
	Problems  []schema.Problem
}

// A Template describes a template to those who would use it.
type Template struct {
	// Name is what a cluster writes.
	Name, Title, Description string
	// Source is "built-in", or the place in the plans that defines the template or its collection.
	Source string
	// Bases names its base, the base of that and so on. All that follows includes what they give.
	Bases      []string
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
	Role     schema.Role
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

// BuiltinTemplates lists the built-in templates.
func BuiltinTemplates() []Template {
	found, _ := listCatalog(context.Background(), Source{FS: plans.Builtin, Dir: "."}, listTask{Templates: true})
	for i := range found.Templates {
		found.Templates[i].Source = "built-in"
	}
	return found.Templates
}

// ReadCatalog lists the built-in templates, and those of a source and its collections.
func ReadCatalog(ctx context.Context, source Source) Catalog {
	found, problems := listCatalog(ctx, source, listTask{Templates: true})
	return Catalog{append(BuiltinTemplates(), found.Templates...), problems}
}

// Collections lists those of a source that are in other repositories. It fetches nothing.
func Collections(source Source) ([]Collection, []schema.Problem) {
	found, problems := listCatalog(context.Background(), source, listTask{})
	return found.Collections, problems
}

func (t *templatePlan) describe(dir *dirPlan, source string) Template {
	d := Template{Name: t.name, Source: source, Description: strings.TrimSpace(t.field.Get("description").Text()), Limits: t.limits()}
	for _, layer := range t.layers() {
		d.Title = cmp.Or(d.Title, layer.field.Get("title").Text())
		if layer != t {
			d.Bases = append(d.Bases, layer.name)
		}
	}
	if lister := t.sizeLister(); lister != nil {
		d.Flavors, d.Classes = lister.listed("flavor"), lister.listed("class")
	}
	for _, name := range t.parameterNames() {
		d.Parameters = append(d.Parameters, t.parameter(name).describe())
	}
	cluster := dir.tryTemplate(t)
	for _, set := range cluster.Get("nodes").Items() {
		size := set
		if !statesAny(set, sizeFields...) && set.Name != string(schema.RoleArbiter) {
			size = cluster.Get("machine")
		}
		described := TemplateSet{set.Name, set.Get("replicas").Int(), size.Get("class").Text(), size.Get("flavor").Text(),
			size.Get("cpus").Int(), size.Get("memoryMiB").Int(), size.Get("diskGiB").Int()}
		if !set.Get("replicas").WellFormed() || set.Get("autoscale").Stated() {
			described.Replicas = -1
		}
		d.Sets = append(d.Sets, described)
	}
	return d
}

func (p *parameter) describe() Parameter {
	d := Parameter{Name: p.name, Type: p.kind.name, Description: p.description, Required: p.required, Secret: p.secret}
	if p.fallback != nil {
		d.Default = encodeValue(p.fallback)
	}
	for _, choice := range p.choices {
		d.Choices = append(d.Choices, encodeValue(choice))
	}
	return d
}
