package load

import (
	"path"
	"slices"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/schema/load/internal/fields"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// A templatePlan is a template as it is declared, before it has parameters.
type templatePlan struct {
	// name is what a cluster calls it.
	name    string
	field   *fields.Field
	value   cue.Value
	builtin bool
	// base is the template that it overrides, or nil.
	base *templatePlan
	// parameters has those of the base too.
	parameters []*parameter
}

// clusterOnly are the fields that a template must not decide for its clusters.
var clusterOnly = []string{"template", "parameters", "state", "approve", "force", "discard", "undersized"}

// read takes in a directory's package, and checks the collections that it declares.
func (dir *dirPlan) read(pkg repo.Package) {
	dir.value, dir.root = pkg.Value, fields.Read(pkg.Value, pkg.Syntax, planShape())
	dir.collections, dir.own, dir.templates = map[string]openedCollection{}, map[string]*templatePlan{}, map[string]*templatePlan{}
	for _, field := range dir.root.Get("collection").Items() {
		checkCollection(field)
	}
}

// expand writes into each cluster what its template and its classes stand for. The topics
// then decode it as if the plan had said it all.
func (dir *dirPlan) expand() {
	for _, field := range dir.root.Get("template").Items() {
		dir.checkOwnTemplate(field)
	}
	for _, cluster := range dir.root.Get("cluster").Items() {
		name := cluster.Get("template")
		if name.Stated() && !dir.applyTemplate(cluster) {
			cluster.Abandon() // Without its template, all else would seem to be missing.
		} else if !name.Stated() && cluster.Get("parameters").Stated() {
			cluster.Get("parameters").Errorf("are for a template, and the cluster names none; state template, or remove them")
		}
		dir.resolveClasses(cluster)
	}
	dir.root.CheckRequired()
}

// checkOwnTemplate finds the faults of a template that no cluster may be using yet.
func (dir *dirPlan) checkOwnTemplate(field *fields.Field) {
	here := path.Dir(field.Position.File) == dir.job.Dir
	if !here && field.Get("base").Stated() {
		return // The base may be in a collection that this folder has no need to fetch.
	}
	if t := dir.ownTemplate(field.Name, nil); t != nil && here && !dir.usesTemplate(field.Name) {
		dir.tryTemplate(t)
	}
}

// tryTemplate returns what a template gives a cluster that states nothing, not even a parameter.
func (dir *dirPlan) tryTemplate(t *templatePlan) *fields.Field {
	cluster := dir.root.Get("cluster").Get("example").Blank()
	defaults, _ := t.flatten(cluster, func(layer *templatePlan) fields.Origin {
		return fields.Origin{Path: layer.field.Path() + ".cluster", Unfinished: true}
	})
	t.checkSizes(defaults)
	return defaults
}

func (dir *dirPlan) usesTemplate(name string) bool {
	return slices.ContainsFunc(dir.root.Get("cluster").Items(), func(c *fields.Field) bool { return c.Get("template").Text() == name })
}

// check reports whether a declaration can be used. It has its base by then.
func (t *templatePlan) check() bool {
	before := len(t.field.Problems())
	if title := t.field.Get("title"); t.base == nil && !title.Stated() {
		title.Errorf("is missing; write a string in double quotes that is not empty")
	}
	if cluster := t.field.Get("cluster"); t.base == nil && !cluster.Stated() {
		cluster.Errorf("is missing; write the fields of a cluster, as in cluster: nodes: ctlplane: replicas: 3")
	}
	checkName(t.field, t.field.Name)
	t.declareParameters()
	t.checkAllowed()
	if len(t.field.Problems()) > before || !t.field.WellFormed() {
		t.field.Abandon()
	}
	return t.field.WellFormed()
}

// applyTemplate reports whether it could, and otherwise has said why not.
func (dir *dirPlan) applyTemplate(cluster *fields.Field) bool {
	name := cluster.Get("template")
	t := dir.findTemplate(name, lookup{blame: name})
	if t == nil || !t.checkGiven(cluster) {
		return false
	}
	// A teardown needs no parameters.
	absent := cluster.Get("state").Text() == "absent"
	before := len(cluster.Problems())
	defaults, values := t.flatten(cluster, func(layer *templatePlan) fields.Origin {
		return fields.Origin{Blame: name, Path: cluster.Path(), Unfinished: absent, Parameter: t.tracer(layer, cluster.Get("parameters"))}
	})
	if len(cluster.Problems()) > before {
		return false
	}
	for _, value := range values {
		if err := value.Validate(); err != nil {
			name.Errorf("the template refuses this cluster: %s", fields.Explain(err, name.Position)[0].Message)
			return false
		}
	}
	giveWay(cluster, defaults)
	cluster.Fill(defaults)
	dir.templates[cluster.Name] = t
	return absent || t.checkSizes(cluster)
}

func (t *templatePlan) readCluster(value cue.Value, cluster *fields.Field, origin fields.Origin) *fields.Field {
	if !t.field.Get("cluster").Stated() {
		return cluster.Blank()
	}
	origin.Template, origin.Deferred = t.name, t.field.Get("cluster")
	defaults := cluster.ReadAlike(value.LookupPath(cue.MakePath(cue.Str("cluster"))), origin)
	for _, name := range clusterOnly {
		switch field := defaults.Get(name); {
		case !field.Stated():
		case name == "template":
			field.Errorf("is for a cluster to state; to build on another template, name it in base, beside cluster")
		case name == "parameters" && t.base != nil:
			field.Errorf("is for a cluster to state; to give the base a value, write parameters: NAME: default: VALUE beside cluster")
		default:
			field.Errorf("is for a cluster to state; remove it from the template")
		}
	}
	return defaults
}
