package load

import (
	"embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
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
	// Trial is true for a package that directories share, which is evaluated only to see whether
	// that ends. Import names it, unless it is the plans of Dir.
	Trial  bool
	Import string
	// Explain asks for the values of each cluster too.
	Explain bool
}

func (j job) position(p fields.Position) schema.Position {
	return schema.Position{File: path.Join(j.Prefix, p.File), Line: p.Line}
}

func (j job) problems(found ...fields.Problem) []schema.Problem {
	var problems []schema.Problem
	for _, p := range found {
		problems = append(problems, schema.Problem{Position: j.position(p.Position), Field: p.Field, Message: p.Message, Warning: p.Warning, Strict: p.Strict})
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
	// Retry is true when the same files may give another result, as when a collection was out of reach.
	Retry bool
	// OverLimit is true when it was ended for the time or the memory that it took.
	OverLimit bool
	// Used names the .cue files that took part.
	Used     []string
	Problems []schema.Problem

	// Fleet has only the settings. It is nil where no fleet is named.
	Fleet    *declared[schema.Fleet]
	Sites    []declared[schema.Site]
	Clusters []declared[schema.Cluster]
	// Anchors names the files that state the fleet's name and the sites.
	Anchors []string
	// Values has those of each cluster, by its name, if the job asks for them.
	Values map[string][]Value
	// Listing takes the place of those three for a listTask.
	Listing listing
}

// A claim is a directory's definition of the fleet, a site or a cluster.
type claim struct {
	Field string
	// Position is in the directory's own files, if they have a part in it.
	Position schema.Position
	// Digest is equal where two directories say the same.
	Digest string
	// WellFormed is false when a value was refused, so that the digest proves nothing.
	WellFormed bool
}

type declared[T any] struct {
	Claim claim
	Value *T
}

// evaluate does a job in this process, or only lists what its directory offers if list is not nil.
func evaluate(in inputs, job job, list *listTask) (e *evaluation) {
	e = &evaluation{Job: job}
	dir := &dirPlan{job: job, repository: in.repository.View(), key: in.key, library: library{fetch: in.fetch}}
	if in.secrets != nil {
		dir.secrets = in.secrets.View()
	}
	defer func() {
		// One directory that trips the evaluator must not stop the fleet.
		if cause := recover(); cause != nil {
			e.Problems = job.fault(fmt.Sprintf("the evaluation crashed, which is a bug in planctl: %v", cause))
		}
		e.noteReads(in.access, dir.repository, dir.secrets)
	}()
	origin := repo.Origin{Dir: job.Dir, Module: job.Module, Import: job.Import}
	if job.Trial {
		dir.repository.Try(origin)
		return e
	}
	dir.repository.Admit = func(origins []repo.Origin) bool {
		origins = slices.DeleteFunc(origins, func(other repo.Origin) bool { return other == origin })
		return in.admit == nil || len(origins) == 0 || in.admit(origins)
	}
	pkg, err := dir.repository.Build(job.Dir, job.Module)
	if err != nil {
		e.Problems = job.problems(fields.Explain(err, fields.Position{File: job.Dir})...)
		return e
	}
	e.Used = pkg.Used
	dir.read(pkg)
	if list != nil {
		e.Listing, e.Problems = list.visit(dir)
		return e
	}
	dir.expand()
	e.Retry = dir.unfetched
	e.decode(dir)
	e.Problems = job.problems(dir.root.Problems()...)
	return e
}

// noteReads takes what the evaluation depends on from its views. secrets may be nil.
func (e *evaluation) noteReads(access string, repository, secrets *repo.View) {
	e.Access, e.Dependencies = access, repository.Dependencies()
	if secrets != nil {
		e.SecretDependencies = secrets.Dependencies()
	}
}

func (e *evaluation) decode(dir *dirPlan) {
	decodeFleet(dir)
	if field := dir.root.Get("fleet"); field.Get("name").Stated() {
		e.Fleet = &declared[schema.Fleet]{e.claim(field, encode(dir.fleet)), dir.fleet}
		e.Anchors = append(e.Anchors, field.Get("name").Position.File)
	}
	dir.sites, e.Values = map[string]*schema.Site{}, map[string][]Value{}
	for _, field := range dir.root.Get("site").Items() {
		site := decodeSite(dir, field)
		dir.sites[site.Name] = site
		e.Sites = append(e.Sites, declared[schema.Site]{e.claim(field, encode(site)), site})
		e.Anchors = append(append(e.Anchors, field.Position.File), field.Files()...)
	}
	for _, field := range dir.root.Get("cluster").Items() {
		p := decodeCluster(dir, field)
		c := e.claim(field, field.Digest())
		e.Clusters = append(e.Clusters, declared[schema.Cluster]{c, p.cluster})
		if e.Job.Explain && field.WellFormed() {
			e.Values[field.Name] = explainCluster(p)
		}
	}
}

func (e *evaluation) claim(field *fields.Field, digest string) claim {
	own := func(file string) bool { return path.Dir(file) == e.Job.Dir }
	position := field.Position
	if inner, ok := field.Find(own); ok && !own(position.File) {
		position = inner
	}
	return claim{Field: field.Path(), Position: e.Job.position(position), Digest: digest, WellFormed: field.WellFormed()}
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
