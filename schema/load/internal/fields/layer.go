package fields

import (
	"fmt"
	"slices"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
)

// An Origin is where fields come from that a plan does not state itself: a template.
type Origin struct {
	// Blame is the user's field that brought them in. Their problems are reported at its line.
	// If it is nil, they are reported at their own.
	Blame *Field
	// Path is the path that messages give the outermost field.
	Path string
	// Unfinished keeps quiet about values that wait for a parameter.
	Unfinished bool
	// Template names the template.
	Template string
	// Deferred is the field that stood for the value until now, if any. It knows where that is written.
	Deferred *Field
	// Parameter says what to do with a value that only passes on a parameter.
	Parameter func(cue.Value) Passed
}

// Passed is where the value of a parameter comes from. The zero value is for what is no parameter.
type Passed struct {
	// Given is the user's own field for it.
	Given *Field
	// Default is the field that gives it otherwise, in the template that From names.
	Default *Field
	From    string
	// Omitted is true when nothing gives it.
	Omitted bool
}

// Blank returns an empty struct in the place of a field.
func (f *Field) Blank() *Field {
	return &Field{Name: f.Name, Position: f.Position, path: f.path, kind: cue.StructKind, shape: f.shape, problems: f.problems}
}

// ReadAlike returns the tree of a value, checked against the shape of f.
func (f *Field) ReadAlike(value cue.Value, origin Origin) *Field {
	alike := &Field{Name: f.Name, Position: f.Position, path: origin.Path, shape: f.shape, problems: f.problems, origin: &origin}
	if value.Pos().IsValid() {
		alike.Position = positionOf(value.Pos())
	}
	var syntax []ast.Node
	if origin.Deferred != nil {
		syntax = origin.Deferred.syntax
	}
	alike.read(value, syntax)
	alike.check(f.shape)
	return alike
}

// readChild adds a field or an element. For a parameter it takes the user's own field, or the
// place of the default, so that a fault is found at that line, and a path starts from that file.
func (f *Field) readChild(name string, value cue.Value, read func() *Field) {
	var passed Passed
	if f.origin != nil && f.origin.Parameter != nil {
		passed = f.origin.Parameter(value)
	}
	switch {
	case passed.Omitted:
	case passed.Given != nil:
		given := passed.Given.Clone()
		given.Name = name
		f.children = append(f.children, given)
	case passed.Default != nil:
		origin := *f.origin
		origin.Template = passed.From
		read().moveTo(passed.Default, &origin)
	default:
		read()
	}
}

func (f *Field) moveTo(place *Field, origin *Origin) {
	f.Position, f.origin = place.Position, origin
	for i, child := range f.children {
		inner := place.child(child.Name)
		if f.kind == cue.ListKind && i < len(place.children) {
			inner = place.children[i]
		}
		if inner != nil {
			child.moveTo(inner, origin)
		}
	}
}

func (f *Field) record(problems ...Problem) {
	for _, problem := range problems {
		if f.origin != nil && f.origin.Blame != nil {
			problem.Message += fmt.Sprintf(FromTemplate+"%s:%d)", problem.File, problem.Line)
			problem.Position, problem.Field = f.origin.Blame.Position, f.path
		}
		*f.problems = append(*f.problems, problem)
	}
}

// defers reports whether a path leads into a field that was not read.
func (f *Field) defers(path string) bool {
	return f.kind == cue.TopKind || slices.ContainsFunc(f.children, func(child *Field) bool {
		return Within(path, child.path) && child.defers(path)
	})
}

// Clone returns a copy without what was refused.
func (f *Field) Clone() *Field {
	clone := *f
	clone.children = nil
	for _, child := range f.children {
		if !child.refused {
			clone.children = append(clone.children, child.Clone())
		}
	}
	return &clone
}

// FromTemplate reports whether the field is a template's, and not the plan's own.
func (f *Field) FromTemplate() bool { return f.origin != nil }

// Template names the template that gives the field, or nothing.
func (f *Field) Template() string {
	if f.origin == nil {
		return ""
	}
	return f.origin.Template
}

// Inherit is Fill from one template to the next. It uses up base, and keeps what waits for a parameter.
func (f *Field) Inherit(base *Field) {
	if !f.IsStruct() || !base.IsStruct() {
		return
	}
	var first []*Field
	for _, inherited := range base.children {
		if own := f.child(inherited.Name); own != nil {
			own.Inherit(inherited)
		} else {
			first = append(first, inherited)
		}
	}
	f.children = append(first, f.children...)
}

// Fill gives a struct what it leaves out and defaults states, at any depth, but for what was refused there.
func (f *Field) Fill(defaults *Field) {
	if !f.IsStruct() || !defaults.IsStruct() {
		return
	}
	for _, fallback := range defaults.children {
		if own := f.child(fallback.Name); own != nil {
			own.Fill(fallback)
		} else if !fallback.refused {
			f.children = append(f.children, fallback.Clone())
		}
	}
}

// Prepend puts the elements of another list before those of a list.
func (f *Field) Prepend(list *Field) {
	if f.kind == cue.ListKind && list.kind == cue.ListKind {
		f.children = slices.Concat(list.children, f.children)
	}
}

// Remove takes the named fields out of a struct.
func (f *Field) Remove(names ...string) {
	f.children = slices.DeleteFunc(f.children, func(child *Field) bool { return slices.Contains(names, child.Name) })
}

// Abandon refuses a field whose fault has been reported, so that nothing more is said of it.
func (f *Field) Abandon() { f.refused, f.kind, f.scalar, f.children = true, cue.BottomKind, nil, nil }

// Kind returns the type of the stated value.
func (f *Field) Kind() cue.Kind { return f.kind }

// Shown returns the value as a message may repeat it.
func (f *Field) Shown() string { return f.show() }

// Data returns what the field states as JSON's types, with int64 for whole numbers.
// It is for the fields whose content is not planctl's to know.
func (f *Field) Data() any {
	switch f.kind {
	case cue.StructKind:
		data := map[string]any{}
		for _, child := range f.children {
			data[child.Name] = child.Data()
		}
		return data
	case cue.ListKind:
		data := []any{}
		for _, item := range f.children {
			data = append(data, item.Data())
		}
		return data
	}
	return f.scalar
}

// FromTemplate is in the message of a problem that is reported at a cluster, and whose cause is a template's line.
const FromTemplate = " (from the template, at "
