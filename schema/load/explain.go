package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// A Value is one value of a resolved cluster, and where it comes from.
type Value struct {
	// Field is its path within the cluster. What a set inherits from machine is under the set.
	Field string
	// JSON is empty for a value that may hold a secret.
	JSON string
	From Origin
	// Name is that of the template or the class.
	Name string
	// Position is zero for a default.
	Position schema.Position
}

// An Origin is the kind of thing that gives a value.
type Origin string

// The origins.
const (
	FromPlan     Origin = "plan"
	FromTemplate Origin = "template"
	FromClass    Origin = "class"
	FromDefault  Origin = "default"
)

// Explain returns the values of each valid cluster of a source, by its name. It reads no secret.
func Explain(ctx context.Context, source Source) map[string][]Value {
	loader := &Loader{explain: true}
	values := map[string][]Value{}
	fleet := loader.Load(ctx, source)
	for job, e := range loader.evaluations {
		for name, explained := range e.Values {
			// Each folder below a cluster's own has it too.
			if cluster := fleet.Cluster(name); cluster != nil && cluster.Folder == job.Dir {
				values[name] = explained
			}
		}
	}
	return values
}

// An explainer collects the values of a cluster.
type explainer struct {
	*clusterPlan
	values []Value
	// defaults has, by path, those that depend on more than the schema. A zero one does not apply.
	defaults map[string]any
}

func explainCluster(p *clusterPlan) []Value {
	x := &explainer{clusterPlan: p, defaults: clusterDefaults(p.cluster)}
	for _, name := range p.field.Names() {
		if !slices.Contains([]string{"machine", "nodes", "parameters"}, name) && (!p.cluster.Absent || name == "site" || name == "state") {
			x.walk(name, p.field.Get(name), true)
		}
	}
	if p.cluster.Absent {
		return x.values
	}
	for _, set := range p.sets {
		x.explainSet(set)
	}
	x.explainParameters()
	return x.values
}

func (x *explainer) explainSet(s *setPlan) {
	path, inherited := fields.Join("nodes", s.set.Name), x.field.Get("machine").Names()
	for name, value := range setDefaults(s) {
		x.defaults[path+"."+name] = value
	}
	class, classed := s.inherit("class"), false // A set may inherit a class, and take nothing of it.
	for _, name := range s.field.Names() {
		field := s.field.Get(name)
		if slices.Contains(inherited, name) && s.inherit(name) != nil {
			field = s.inherit(name)
		}
		if name == "class" {
			continue
		}
		first := len(x.values)
		x.walk(path+"."+name, field, true)
		for i := first; i < len(x.values) && fromClass(field); i++ {
			x.values[i].From, x.values[i].Name, classed = FromClass, class.Text(), true
		}
	}
	if classed {
		x.walk(path+".class", class, true)
	}
}

// explainParameters shows a value only if the cluster does, as it may be passed on to what is not shown.
func (x *explainer) explainParameters() {
	t := x.dir.templates[x.cluster.Name]
	if t == nil {
		return
	}
	var parameters []Value
	for _, name := range t.parameterNames() {
		p, field := t.parameter(name), x.field.Get("parameters").Get(name)
		value := x.valueAt(fields.Join("parameters", name), field)
		if !field.Stated() {
			if field = p.fallback; field == nil {
				continue
			}
			value = x.valueAt(value.Field, field)
			value.From, value.Name = FromTemplate, p.fallbackFrom
		}
		text := encodeValue(field)
		if slices.ContainsFunc(x.values, func(v Value) bool { return strings.Contains(v.JSON, strings.Trim(text, `"`)) }) {
			value.JSON = text
		}
		parameters = append(parameters, value)
	}
	x.values = slices.Concat(parameters, x.values)
}

// walk adds a field's values. The schema's defaults count only inside what is stated.
func (x *explainer) walk(path string, field *fields.Field, inStated bool) {
	switch {
	case field.Stated() && len(field.Items()) == 0:
		value := x.valueAt(path, field)
		if !mayBeSecret(field) {
			value.JSON = encodeValue(field)
		}
		x.values = append(x.values, value)
	case field.IsList():
		for i, item := range field.Items() {
			x.walk(fmt.Sprintf("%s[%d]", path, i), item, true)
		}
	case !field.Stated():
		x.addDefault(path, field, inStated)
	}
	if field.IsStruct() || !field.Stated() {
		for _, name := range field.Names() {
			x.walk(fields.Join(path, name), field.Get(name), field.Stated())
		}
	}
}

func (x *explainer) addDefault(path string, field *fields.Field, inStated bool) {
	fallback, known := x.defaults[path]
	if !known && inStated {
		fallback = field.Default()
	}
	list := encode(fallback)
	if text := list[1 : len(list)-1]; !slices.Contains([]string{"null", `""`, "0", "false"}, text) {
		x.values = append(x.values, Value{Field: path, JSON: text, From: FromDefault})
	}
}

func (x *explainer) valueAt(path string, field *fields.Field) Value {
	value := Value{Field: path, From: FromPlan, Position: x.dir.job.position(field.Position)}
	if field.FromTemplate() {
		value.From, value.Name = FromTemplate, field.Template()
	}
	if strings.HasPrefix(field.Position.File, "@") { // A collection's mount is no folder of the user's.
		value.Position = schema.Position(field.Position)
	}
	return value
}

// mayBeSecret is true for what planctl passes on unread, and for a URL, which may hold a token.
func mayBeSecret(field *fields.Field) bool {
	return field.FreeForm() || field.Name == "content" || strings.Contains(field.Text(), "://")
}
