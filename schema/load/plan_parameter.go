package load

import (
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

type parameterType struct {
	name  string
	kinds cue.Kind
	want  string
}

var parameterTypes = []parameterType{
	{"string", cue.StringKind, "a string in double quotes"},
	{"int", cue.IntKind, "a whole number"},
	{"number", cue.NumberKind, "a number"},
	{"bool", cue.BoolKind, "true or false"},
	{"list", cue.ListKind, "a list, as in [...]"},
	{"struct", cue.StructKind, "a struct, as in {...}"},
}

const wantSecret = `"secret:NAME" for a file in --secrets-dir, or the path of a file that ends in .age`

func typeOf(parameter *fields.Field) parameterType {
	example := parameter.Get("default")
	if listed := parameter.Get("choices").Items(); !example.Stated() && len(listed) > 0 {
		example = listed[0]
	}
	name := parameter.Get("type").Text()
	return parameterTypes[max(0, slices.IndexFunc(parameterTypes, func(t parameterType) bool {
		return t.name == name || name == "" && t.kinds&example.Kind() != 0
	}))]
}

// wantFor ends the sentence "write ...".
func wantFor(parameter *fields.Field) string {
	var shown []string
	for _, choice := range parameter.Get("choices").Items() {
		shown = append(shown, encodeValue(choice))
	}
	switch {
	case parameter.Get("secret").Bool():
		return wantSecret
	case len(shown) == 0:
		return typeOf(parameter).want
	case typeOf(parameter).name == "list":
		return "a list of any of " + strings.Join(shown, ", ")
	}
	return "one of " + strings.Join(shown, ", ")
}

// encodeValue returns what a field states as JSON, which is also CUE.
func encodeValue(field *fields.Field) string {
	list := encode(field.Data())
	return list[1 : len(list)-1]
}

func checkParameter(parameter *fields.Field) {
	kind, fallback := typeOf(parameter), parameter.Get("default")
	switch {
	case !parameter.WellFormed():
	case parameter.Get("secret").Bool() && kind.name != "string":
		parameter.Errorf(`is secret, so its value names a file; give it the type "string"`)
	case fallback.Stated() && parameter.Get("required").Bool():
		parameter.Errorf("is required and has a default; keep one")
	case fallback.Stated():
		checkValue(parameter, fallback)
	}
}

// checkValue reports whether a value fits a parameter, and says why if it does not.
func checkValue(parameter, value *fields.Field) bool {
	kind, listed := typeOf(parameter), parameter.Get("choices").Items()
	if parameter.Get("secret").Bool() {
		ok := strings.HasPrefix(value.Text(), secretPrefix) || strings.HasSuffix(value.Text(), ".age")
		if !ok {
			value.Errorf("is secret, and must not stand in the plan; write %s", wantSecret)
		}
		return ok
	}
	if kind.kinds&value.Kind() == 0 {
		value.Errorf("is %s; write %s", value.Shown(), wantFor(parameter))
		return false
	}
	chosen := []*fields.Field{value}
	if kind.name == "list" {
		chosen = value.Items()
	}
	for _, item := range chosen {
		if len(listed) > 0 && !slices.ContainsFunc(listed, func(c *fields.Field) bool { return encodeValue(c) == encodeValue(item) }) {
			item.Errorf("is %s; write %s", item.Shown(), wantFor(parameter))
			return false
		}
	}
	return true
}

func valuePath(parameter string) cue.Path {
	return cue.MakePath(cue.Str("parameters"), cue.Str(parameter), cue.Str("value"))
}

var statedPath = cue.MakePath(cue.Str("stated"))

// bind returns the template with a cluster's parameters filled in, or reports their faults.
func (t *templatePlan) bind(cluster *fields.Field) (value cue.Value, ok bool) {
	declared, given := t.field.Get("parameters"), cluster.Get("parameters")
	ok = given.WellFormed()
	var meant []string
	for _, field := range given.Items() {
		if !declared.Get(field.Name).Stated() {
			meant = append(meant, spelling.Nearest(field.Name, namesOf(declared)))
			field.Errorf("the template %s has no such parameter; %s", t.name, listParameters(field.Name, namesOf(declared)))
			ok = false
		}
	}
	value = t.value
	for _, parameter := range declared.Items() {
		switch field := given.Get(parameter.Name); {
		case field.Stated():
			ok = field.WellFormed() && checkValue(parameter, field) && t.checkConstraint(field) && ok
			value = value.FillPath(valuePath(parameter.Name), field.Data())
		case parameter.Get("default").Stated():
			value = value.FillPath(valuePath(parameter.Name), parameter.Get("default").Data())
		case parameter.Get("required").Bool() && cluster.Get("state").Text() != "absent" && !slices.Contains(meant, parameter.Name):
			if !given.Stated() {
				field.Position = cluster.Get("template").Position
			}
			field.Errorf("is missing, and the template %s requires it; write %s", t.name, wantFor(parameter))
			ok = false
		}
	}
	if stated, isStruct := cluster.Data().(map[string]any); isStruct && t.field.Get("stated").Stated() {
		stated["name"] = cluster.Name
		value = value.FillPath(statedPath, stated)
	}
	return value, ok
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

// checkConstraint holds a given value to what the template says of it in CUE, as in value: >=2.
func (t *templatePlan) checkConstraint(given *fields.Field) bool {
	constraint := t.value.LookupPath(valuePath(given.Name))
	if constraint.Err() != nil || constraint.FillPath(cue.Path{}, given.Data()).Validate() == nil {
		return true
	}
	given.Errorf("is %s, and the template %s allows %s", given.Shown(), t.name, strings.Join(strings.Fields(fmt.Sprint(constraint)), " "))
	return false
}

// tracer returns the fields.Origin.Parameter for a cluster's parameters.
func (t *templatePlan) tracer(given *fields.Field) func(cue.Value) (*fields.Field, bool) {
	return func(value cue.Value) (*fields.Field, bool) {
		_, reference := value.ReferencePath()
		steps := reference.Selectors()
		steps = steps[max(0, len(steps)-3):]
		for _, parameter := range t.field.Get("parameters").Items() {
			if cue.MakePath(steps...).String() != valuePath(parameter.Name).String() {
				continue
			}
			if field := given.Get(parameter.Name); field.Stated() {
				return field, true
			}
			return nil, !parameter.Get("default").Stated()
		}
		return nil, false
	}
}
