package load

import (
	"cmp"
	"slices"
	"strings"

	"cuelang.org/go/cue"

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

// A parameter is what a template and its bases together declare under one name.
type parameter struct {
	name, description string
	kind              parameterType
	required, secret  bool
	choices           []*fields.Field
	// fallback is the default, or nil. fallbackFrom names the template that states it.
	fallback     *fields.Field
	fallbackFrom string
}

// want ends the sentence "write ...".
func (p *parameter) want() string {
	var shown []string
	for _, choice := range p.choices {
		shown = append(shown, encodeValue(choice))
	}
	switch {
	case p.secret:
		return wantSecret
	case len(shown) == 0:
		return p.kind.want
	case p.kind.name == "list":
		return "a list of any of " + strings.Join(shown, ", ")
	}
	return "one of " + strings.Join(shown, ", ")
}

// encodeValue returns what a field states as JSON, which is also CUE.
func encodeValue(field *fields.Field) string {
	list := encode(field.Data())
	return list[1 : len(list)-1]
}

// parameter returns the named one, or nil.
func (t *templatePlan) parameter(name string) *parameter {
	if i := slices.IndexFunc(t.parameters, func(p *parameter) bool { return p.name == name }); i >= 0 {
		return t.parameters[i]
	}
	return nil
}

// declares reports whether the template itself names a parameter, and so can refer to its value.
func (t *templatePlan) declares(name string) bool {
	return t.field.Get("parameters").Get(name).Stated()
}

// declareParameters lays the template's own declarations over those of its base.
func (t *templatePlan) declareParameters() {
	if t.base != nil {
		t.parameters = slices.Clone(t.base.parameters)
	}
	for _, field := range t.field.Get("parameters").Items() {
		p := parameter{name: field.Name, kind: typeOf(field)}
		if inherited := t.parameter(field.Name); inherited != nil {
			t.checkRedeclared(inherited, field)
			p, t.parameters[slices.Index(t.parameters, inherited)] = *inherited, &p
		} else {
			t.parameters = append(t.parameters, &p)
		}
		p.override(field, t.name)
		t.checkDeclared(&p, field)
	}
}

func (p *parameter) override(field *fields.Field, template string) {
	p.description = cmp.Or(strings.TrimSpace(field.Get("description").Text()), p.description)
	p.secret = p.secret || field.Get("secret").Bool()
	if listed := field.Get("choices").Items(); len(listed) > 0 {
		p.choices = listed
	}
	if fallback := field.Get("default"); fallback.Stated() {
		p.required, p.fallback, p.fallbackFrom = false, fallback, template
	} else if field.Get("required").Bool() {
		p.required, p.fallback = true, nil
	}
}

// checkRedeclared keeps a template from letting through what its base could not take.
func (t *templatePlan) checkRedeclared(inherited *parameter, field *fields.Field) {
	if kind := field.Get("type"); kind.Stated() && kind.Text() != inherited.kind.name {
		kind.Errorf("differs from %q, which it is in the base %s; remove it", inherited.kind.name, t.base.name)
	}
	for _, choice := range field.Get("choices").Items() {
		if !inherited.offers(choice) {
			choice.Errorf("is %s, which the base %s does not offer; it takes %s", choice.Shown(), t.base.name, inherited.want())
		}
	}
	fallback := field.Get("default")
	if fallback.Stated() {
		return
	}
	if required := field.Get("required"); required.Stated() && !required.Bool() && inherited.required {
		required.Errorf("is false, and the base %s needs a value; state a default", t.base.name)
	}
	if t.value.LookupPath(valuePath(field.Name)).Kind()&(cue.StringKind|cue.NumberKind|cue.BoolKind) != 0 {
		field.Get("value").Errorf("does not reach the base %s; state it as the default", t.base.name)
	}
}

func (t *templatePlan) checkDeclared(p *parameter, field *fields.Field) {
	switch fallback := field.Get("default"); {
	case !field.WellFormed():
	case p.secret && p.kind.name != "string":
		field.Errorf(`is secret, so its value names a file; give it the type "string"`)
	case fallback.Stated() && field.Get("required").Bool():
		field.Errorf("is required and has a default; keep one")
	case fallback.Stated():
		if p.check(fallback) {
			t.base.checkConstraints(p.name, fallback)
		}
	case p.fallback != nil && !p.secret && slices.ContainsFunc(p.chosen(p.fallback), func(item *fields.Field) bool { return !p.offers(item) }):
		field.Get("choices").Errorf("leave out the default of the template %s; state another default", p.fallbackFrom)
	}
}

// check reports whether a value fits the parameter, and says why if it does not.
func (p *parameter) check(value *fields.Field) bool {
	if p.secret {
		ok := strings.HasPrefix(value.Text(), secretPrefix) || strings.HasSuffix(value.Text(), ".age")
		if !ok {
			value.Errorf("is secret, and must not stand in the plan; write %s", wantSecret)
		}
		return ok
	}
	if p.kind.kinds&value.Kind() == 0 {
		value.Errorf("is %s; write %s", value.Shown(), p.want())
		return false
	}
	for _, item := range p.chosen(value) {
		if !p.offers(item) {
			item.Errorf("is %s; write %s", item.Shown(), p.want())
			return false
		}
	}
	return true
}

// chosen returns the parts of a value that the choices apply to.
func (p *parameter) chosen(value *fields.Field) []*fields.Field {
	if p.kind.name == "list" {
		return value.Items()
	}
	return []*fields.Field{value}
}

func (p *parameter) offers(item *fields.Field) bool {
	return len(p.choices) == 0 || slices.ContainsFunc(p.choices, func(c *fields.Field) bool { return encodeValue(c) == encodeValue(item) })
}
