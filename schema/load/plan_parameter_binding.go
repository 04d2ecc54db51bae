package load

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func valuePath(parameter string) cue.Path {
	return cue.MakePath(cue.Str("parameters"), cue.Str(parameter), cue.Str("value"))
}

var statedPath = cue.MakePath(cue.Str("stated"))

// checkGiven reports whether a cluster's parameters suit the template, and says why if they do not.
func (t *templatePlan) checkGiven(cluster *fields.Field) bool {
	given, names := cluster.Get("parameters"), t.parameterNames()
	ok := given.WellFormed()
	var meant []string
	for _, field := range given.Items() {
		if t.parameter(field.Name) == nil {
			meant = append(meant, spelling.Nearest(field.Name, names))
			field.Errorf("the template %s has no such parameter; %s", t.name, listParameters(field.Name, names))
			ok = false
		}
	}
	for _, p := range t.parameters {
		switch field := given.Get(p.name); {
		case field.Stated():
			ok = field.WellFormed() && p.check(field) && t.checkConstraints(p.name, field) && ok
		case p.required && cluster.Get("state").Text() != "absent" && !slices.Contains(meant, p.name):
			if !given.Stated() {
				field.Position = cluster.Get("template").Position
			}
			field.Errorf("is missing, and the template %s requires it; write %s", t.name, p.want())
			ok = false
		}
	}
	return ok
}

// parameterNames is sorted.
func (t *templatePlan) parameterNames() (names []string) {
	for _, p := range t.parameters {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return names
}

func listParameters(word string, names []string) string {
	if len(names) == 0 {
		return "it takes none"
	}
	list := "it takes " + strings.Join(names, ", ")
	if meant := spelling.Nearest(word, names); meant != "" {
		return fmt.Sprintf("%s; did you mean %q?", list, meant)
	}
	return list
}

// checkConstraints holds a value to what each layer says of it in CUE, as in value: >=2.
func (t *templatePlan) checkConstraints(parameter string, given *fields.Field) bool {
	for _, layer := range t.layers() {
		constraint := layer.value.LookupPath(valuePath(parameter))
		if constraint.Err() == nil && constraint.FillPath(cue.Path{}, given.Data()).Validate() != nil {
			given.Errorf("is %s, and the template %s allows %s", given.Shown(), layer.name, strings.Join(strings.Fields(fmt.Sprint(constraint)), " "))
			return false
		}
	}
	return true
}

// bind returns one of the template's layers with a cluster's parameters filled in.
func (t *templatePlan) bind(layer *templatePlan, cluster *fields.Field) cue.Value {
	value := layer.value
	for _, p := range t.parameters {
		switch given := cluster.Get("parameters").Get(p.name); {
		case !layer.declares(p.name):
		case given.Stated():
			value = value.FillPath(valuePath(p.name), given.Data())
		case p.fallback != nil:
			value = value.FillPath(valuePath(p.name), p.fallback.Data())
		}
	}
	if stated, isStruct := cluster.Data().(map[string]any); isStruct && layer.field.Get("stated").Stated() {
		stated["name"] = cluster.Name
		value = value.FillPath(statedPath, stated)
	}
	return value
}

// tracer returns the fields.Origin.Parameter of one of the template's layers, for a cluster's parameters.
func (t *templatePlan) tracer(layer *templatePlan, given *fields.Field) func(cue.Value) fields.Passed {
	return func(value cue.Value) fields.Passed {
		p := t.passedOn(layer, value)
		switch {
		case p == nil:
			return fields.Passed{}
		case given.Get(p.name).Stated():
			return fields.Passed{Given: given.Get(p.name)}
		case p.fallback == nil:
			return fields.Passed{Omitted: true}
		case p.fallbackFrom == layer.name && path.Dir("/"+p.fallback.Position.File) != path.Dir(value.Pos().Filename()):
			return fields.Passed{} // In a template that spans folders, a path starts from the file that uses it.
		}
		return fields.Passed{Default: p.fallback, From: p.fallbackFrom}
	}
}

// passedOn returns the parameter that a value of a layer does nothing but refer to, or nil.
func (t *templatePlan) passedOn(layer *templatePlan, value cue.Value) *parameter {
	if !layer.field.Get("parameters").Stated() {
		return nil
	}
	_, reference := value.ReferencePath()
	steps := reference.Selectors()
	if len(steps) < 3 {
		return nil
	}
	last := cue.MakePath(steps[len(steps)-3:]...).String()
	for _, p := range t.parameters {
		if last == valuePath(p.name).String() && layer.declares(p.name) {
			return p
		}
	}
	return nil
}
