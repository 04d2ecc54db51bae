package schema

import (
	"embed"
	"encoding/json"
	"fmt"
	"path"
	"sync"

	"github.com/planctl/planctl/schema/internal/fields"
	"github.com/planctl/planctl/schema/internal/repo"
)

//go:embed *.cue
var schemaFiles embed.FS

var planShape = sync.OnceValue(func() *fields.Shape {
	shape, err := fields.Compile(schemaFiles, "#Plan")
	if err != nil {
		panic("the embedded schema is invalid: " + err.Error())
	}
	return shape
})

// A job is all that an evaluation depends on, but for the files.
type job struct {
	Dir    string
	Module string
	Prefix string
}

func (j job) position(p fields.Position) Position {
	return Position{path.Join(j.Prefix, p.File), p.Line}
}

func (j job) problems(found ...fields.Problem) []Problem {
	var problems []Problem
	for _, p := range found {
		problems = append(problems, Problem{j.position(p.Position), p.Field, p.Message, p.Warning})
	}
	return problems
}

// An evaluation is what one directory declares, with what it shares from its
// parents. It is plain data, and holds on to nothing of CUE's.
type evaluation struct {
	Job job
	// Dependencies, SecretDependencies and Access are what it read, and with what.
	Dependencies, SecretDependencies []repo.Dependency
	Access                           string
	// Unfetched is true when a collection was out of reach, as it may not be next time.
	Unfetched bool
	// Used names the .cue files that took part.
	Used     []string
	Problems []Problem

	// Fleet has only the settings. It is nil where no fleet is named.
	Fleet    *declared[Fleet]
	Sites    []declared[Site]
	Clusters []declared[Cluster]
}

// A claim is a directory's word on the fleet, a site or a cluster.
type claim struct {
	Field string
	// Position is in the directory's own files, if they have a part in it.
	Position Position
	// Digest is equal where two directories say the same.
	Digest string
	// Sound is false when a value was refused, so that the digest proves nothing.
	Sound bool
}

type declared[T any] struct {
	Claim claim
	Value *T
}

func evaluate(in inputs, job job) (e *evaluation) {
	e = &evaluation{Job: job, Access: in.access}
	view := in.repository.View()
	dir := &dirPlan{job: job, repository: view, key: in.key, library: library{fetch: in.fetch}}
	if in.secrets != nil {
		dir.secrets = in.secrets.View()
	}
	folder := fields.Position{File: job.Dir}
	defer func() {
		// One directory that trips the evaluator must not stop the fleet.
		if cause := recover(); cause != nil {
			e.Problems = job.problems(fields.Problem{Position: folder, Message: fmt.Sprintf("the evaluation crashed, which is a bug in planctl: %v", cause)})
		}
		e.Dependencies = view.Dependencies()
		if dir.secrets != nil {
			e.SecretDependencies = dir.secrets.Dependencies()
		}
	}()
	pkg, err := view.Build(job.Dir, job.Module)
	if err != nil {
		e.Problems = job.problems(fields.Explain(err, folder)...)
		return e
	}
	e.Used = pkg.Used
	dir.read(pkg)
	dir.expand()
	e.Unfetched = dir.unfetched
	e.decode(dir)
	e.Problems = job.problems(dir.root.Problems()...)
	return e
}

func (e *evaluation) decode(dir *dirPlan) {
	decodeFleet(dir)
	if field := dir.root.Get("fleet"); field.Get("name").Stated() {
		e.Fleet = &declared[Fleet]{e.claim(field, encode(dir.fleet, dir.windows)), dir.fleet}
	}
	dir.sites = map[string]*Site{}
	for _, field := range dir.root.Get("site").Items() {
		site := decodeSite(field)
		dir.sites[site.Name] = site
		e.Sites = append(e.Sites, declared[Site]{e.claim(field, encode(site)), site})
	}
	for _, field := range dir.root.Get("cluster").Items() {
		cluster := decodeCluster(dir, field)
		c := e.claim(field, field.Digest())
		e.Clusters = append(e.Clusters, declared[Cluster]{c, cluster})
	}
}

func (e *evaluation) claim(field *fields.Field, digest string) claim {
	own := func(file string) bool { return path.Dir(file) == e.Job.Dir }
	position := field.Position
	if inner, ok := field.Find(own); ok && !own(position.File) {
		position = inner
	}
	return claim{Field: field.Path(), Position: e.Job.position(position), Digest: digest, Sound: field.Sound()}
}

// claims returns the fleet's claim, the sites' and the clusters'.
func (e *evaluation) claims() []claim {
	var claims []claim
	if e.Fleet != nil {
		claims = append(claims, e.Fleet.Claim)
	}
	for _, site := range e.Sites {
		claims = append(claims, site.Claim)
	}
	for _, cluster := range e.Clusters {
		claims = append(claims, cluster.Claim)
	}
	return claims
}

// encode returns resolved values in a form that can be compared or hashed.
func encode(values ...any) string {
	data, err := json.Marshal(values)
	if err != nil {
		panic(err) // The resolved types are plain data.
	}
	return string(data)
}
