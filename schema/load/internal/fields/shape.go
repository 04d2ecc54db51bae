package fields

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/parser"

	"github.com/planctl/planctl/internal/spelling"
)

// A Shape is what the schema allows in one place. A field may take several
// forms, but only one of them a struct and only one a list.
type Shape struct {
	kinds    cue.Kind
	required bool
	// deferred is true for a field with @deferred, whose value is not known until a template is used.
	deferred bool
	// want ends the sentence "write ...". It comes from the field's @want attribute.
	want     string
	fallback any

	fields  map[string]*Shape
	pattern *Shape // of a struct whose labels the user chooses
	element *Shape

	constraint cue.Value
	context    *sharedContext
	// cache remembers the first few short values, as a fleet repeats them. The context guards it.
	cache map[any]bool
}

const maxCached = 16

// A sharedContext is the schema's cue.Context, which all evaluations use in turn.
type sharedContext struct {
	sync.Mutex
	*cue.Context
}

// Compile reads the .cue files of a schema and returns the shape of one definition.
func Compile(files fs.FS, definition string) (*Shape, error) {
	names, err := fs.Glob(files, "*.cue")
	if err != nil {
		return nil, err
	}
	instance := build.NewContext().NewInstance("", nil)
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		syntax, err := parser.ParseFile(name, data)
		if err != nil {
			return nil, err
		}
		if err := instance.AddSyntax(syntax); err != nil {
			return nil, err
		}
	}
	context := &sharedContext{Context: cuecontext.New()}
	value := context.BuildInstance(instance).LookupPath(cue.ParsePath(definition))
	if err := value.Err(); err != nil {
		return nil, err
	}
	return newShape(value, context)
}

func newShape(value cue.Value, context *sharedContext) (*Shape, error) {
	s := &Shape{kinds: value.IncompleteKind(), constraint: value, context: context, cache: map[any]bool{}}
	s.want = wantOf(value)
	deferred := value.Attribute("deferred")
	s.deferred = deferred.Err() == nil
	if s.kinds == cue.TopKind {
		s.pattern, s.element = s, s
		return s, nil
	}
	if fallback, ok := value.Default(); ok {
		s.fallback = scalarOf(fallback)
	}
	var err error
	if s.kinds&cue.ListKind != 0 {
		list := value.Unify(context.CompileString("[...]"))
		s.element, err = newShape(list.LookupPath(cue.MakePath(cue.AnyIndex)), context)
		if err != nil {
			return nil, err
		}
	}
	if s.kinds&cue.StructKind != 0 {
		err = s.addFields(value.Unify(context.CompileString("{}")))
	}
	return s, err
}

func (s *Shape) addFields(value cue.Value) error {
	iter, err := value.Fields(cue.Optional(true))
	if err != nil {
		return fmt.Errorf("%s: %w", value.Path(), err)
	}
	s.fields = map[string]*Shape{}
	for iter.Next() {
		field, err := newShape(iter.Value(), s.context)
		if err != nil {
			return err
		}
		field.required = iter.Selector().ConstraintType() == cue.RequiredConstraint
		s.fields[iter.Selector().Unquoted()] = field
	}
	if pattern := value.LookupPath(cue.MakePath(cue.AnyString)); pattern.Exists() {
		s.pattern, err = newShape(pattern, s.context)
	}
	return err
}

var wantByKind = map[cue.Kind]string{
	cue.StringKind: "a string in double quotes",
	cue.IntKind:    "a whole number",
	cue.BoolKind:   "true or false",
	cue.ListKind:   "a list, as in [...]",
	cue.StructKind: "a struct, as in {...}",
}

// wantOf returns the @want of a field, or of the definition that it refers to.
func wantOf(value cue.Value) string {
	for _, v := range []cue.Value{value, cue.Dereference(value)} {
		attribute := v.Attribute("want")
		if attribute.Err() == nil {
			return attribute.Contents()
		}
	}
	if want, ok := wantByKind[value.IncompleteKind()]; ok {
		return want
	}
	return "a value of type " + value.IncompleteKind().String()
}

func (s *Shape) field(name string) *Shape {
	if field, ok := s.fields[name]; ok {
		return field
	}
	return s.pattern
}

func (s *Shape) names() []string { return slices.Sorted(maps.Keys(s.fields)) }

func (s *Shape) allows(f *Field) bool {
	if s.kinds&f.kind == 0 {
		return false
	}
	if f.kind == cue.StructKind || f.kind == cue.ListKind {
		return true
	}
	s.context.Lock()
	defer s.context.Unlock()
	allowed, known := s.cache[f.scalar]
	if !known {
		allowed = s.constraint.Unify(s.context.Encode(f.scalar)).Err() == nil
		if text, _ := f.scalar.(string); len(s.cache) < maxCached && len(text) <= maxShown {
			s.cache[f.scalar] = allowed
		}
	}
	return allowed
}

// check gives the field and all inside it their shapes, and refuses what does not fit.
func (f *Field) check(shape *Shape) {
	f.shape = shape
	switch {
	case f.refused, shape.deferred:
	case !shape.allows(f):
		f.refuse("is %s; write %s", f.show(), shape.want)
	case f.kind == cue.ListKind:
		for _, item := range f.children {
			item.check(shape.element)
		}
	case f.kind == cue.StructKind:
		f.checkStruct()
	}
}

func (f *Field) checkStruct() {
	for _, child := range f.children {
		if shape := f.shape.field(child.Name); shape != nil {
			child.check(shape)
		} else {
			f.checkUnknown(child)
		}
	}
}

// CheckRequired reports the required fields that are missing in the field and all inside it.
func (f *Field) CheckRequired() {
	for _, child := range f.children {
		child.CheckRequired()
	}
	if !f.IsStruct() {
		return
	}
	for _, name := range f.shape.names() {
		if shape := f.shape.fields[name]; shape.required && f.child(name) == nil {
			missing := f.Get(name)
			missing.refuse("is missing; write %s", shape.want)
			f.children = append(f.children, missing)
		}
	}
}

// checkUnknown reports a field that the schema lacks. A misspelt one then stands
// in for the real one, which is thus not missed, and whose content is still checked.
func (f *Field) checkUnknown(child *Field) {
	child.shape = &Shape{}
	meant := spelling.Nearest(child.Name, f.shape.names())
	switch {
	case meant == "" && f.path == "":
		child.refuse("unknown field; a plan has %s, and a value of your own needs a name that starts with _ or #", strings.Join(f.shape.names(), ", "))
	case meant == "":
		child.refuse("unknown field; the fields here are %s", strings.Join(f.shape.names(), ", "))
	case f.child(meant) != nil:
		child.refuse("unknown field; did you mean %q?", meant)
	case f.shape.fields[meant].allows(child):
		child.Errorf("unknown field; did you mean %q?", meant)
		child.Name = meant
		child.check(f.shape.fields[meant])
	default:
		child.refuse("unknown field; did you mean %q?", meant)
		child.Name, child.shape = meant, f.shape.fields[meant]
	}
}
