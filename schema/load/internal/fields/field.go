// Package fields turns an evaluated CUE value into a tree of fields that know
// their place in the user's files, and checks that tree against the schema.
//
// The plan is never unified with the schema. Walking the two side by side keeps
// the schema's internals out of the messages, and tells what a plan states from
// what it leaves to a default.
package fields

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
)

// A Position is a line of a file, whose name is a slash path from the repository's root.
type Position struct {
	File string
	Line int
}

// A Problem is one fault of one field.
type Problem struct {
	Position
	Field   string
	Message string
	Warning bool
	// Strict is true for a warning that fails validation.
	Strict bool
}

// A Field is a value in a plan, or the place of one that the plan leaves out.
//
// A field whose value was refused has been reported already. It reads as its
// default and takes no further problems, so one mistake gives one message.
type Field struct {
	// Name is the field's label in the schema, or its own where any label is allowed.
	Name string
	// Position is where the field is stated, or else its nearest stated parent.
	Position Position

	path     string
	kind     cue.Kind // BottomKind when left out or refused
	scalar   any
	children []*Field
	refused  bool
	shape    *Shape
	problems *[]Problem
	// origin is nil for what the plan itself states.
	origin *Origin
	// declarations are where the field is written out under its own name and those of its parents.
	declarations []declaration
	// syntax is that of a deferred field, for when it is read.
	syntax []ast.Node
	// fallback is true for a value that is only a CUE default, as in *3 | int.
	fallback bool
}

type declaration struct {
	file    string
	literal bool
}

// Get returns the named field of a struct, stated or not. It is never nil.
func (f *Field) Get(name string) *Field {
	if child := f.child(name); child != nil {
		return child
	}
	shape := f.shape.field(name)
	if shape == nil {
		panic("the schema has no field " + join(f.path, name))
	}
	return &Field{Name: name, Position: f.Position, path: join(f.path, name), refused: f.refused, shape: shape, problems: f.problems, origin: f.origin}
}

func (f *Field) child(name string) *Field {
	for _, child := range f.children {
		if child.Name == name {
			return child
		}
	}
	return nil
}

// Items returns the elements of a list, or the stated fields of a struct.
func (f *Field) Items() []*Field { return f.children }

// Path returns the field's path as messages show it, such as cluster.edge.site.
func (f *Field) Path() string { return f.path }

// Stated reports whether the plan gives the field, rightly or wrongly.
func (f *Field) Stated() bool { return f.kind != cue.BottomKind || f.refused }

// Own reports whether the plan gives the value itself, and leaves it to no template or default.
func (f *Field) Own() bool { return f.Stated() && !f.FromTemplate() && !f.fallback }

// Files returns the files that write the field out by name. A pattern, a loop or a reference does not.
func (f *Field) Files() (files []string) {
	for _, d := range f.declarations {
		files = append(files, d.file)
	}
	return files
}

// LiteralFile returns one of Files that has the value as a literal, or "".
func (f *Field) LiteralFile() string {
	for _, d := range f.declarations {
		if d.literal {
			return d.file
		}
	}
	return ""
}

// IsStruct reports whether the plan gives a struct, for fields that take several forms.
func (f *Field) IsStruct() bool { return f.kind == cue.StructKind }

// IsText reports whether the plan gives a string, for fields that take several forms.
func (f *Field) IsText() bool { return f.kind == cue.StringKind }

// WellFormed reports whether nothing in the field was refused. A rule that reads one
// field and blames another checks this first.
func (f *Field) WellFormed() bool {
	return !f.refused && !slices.ContainsFunc(f.children, func(child *Field) bool { return !child.WellFormed() })
}

// Text returns the stated string, or else the schema's default.
func (f *Field) Text() string { return scalar[string](f) }

// Int returns the stated number, or else the schema's default.
func (f *Field) Int() int { return int(scalar[int64](f)) }

// Bool returns the stated truth value, or else the schema's default.
func (f *Field) Bool() bool { return scalar[bool](f) }

func scalar[T any](f *Field) T {
	if value, ok := f.scalar.(T); ok {
		return value
	}
	value, _ := f.shape.fallback.(T)
	return value
}

// Duration returns a string such as "10m" as a duration, and reports one that is not positive.
func (f *Field) Duration() time.Duration {
	duration, err := time.ParseDuration(f.Text())
	if f.Stated() && (err != nil || duration <= 0) {
		f.Errorf(`is %s; write a duration above zero, such as "90s", "10m" or "1h30m"`, f.show())
	}
	return duration
}

// Errorf reports an error at the field. The message says what would be right.
func (f *Field) Errorf(format string, args ...any) { f.report(Problem{}, format, args) }

// Warnf reports a warning at the field.
func (f *Field) Warnf(format string, args ...any) { f.report(Problem{Warning: true}, format, args) }

// StrictWarnf reports a warning that fails validation.
func (f *Field) StrictWarnf(format string, args ...any) {
	f.report(Problem{Warning: true, Strict: true}, format, args)
}

func (f *Field) report(problem Problem, format string, args []any) {
	if !f.refused {
		problem.Position, problem.Field, problem.Message = f.Position, f.path, fmt.Sprintf(format, args...)
		f.record(problem)
	}
}

// refuse reports an error and drops the field's value.
func (f *Field) refuse(format string, args ...any) {
	f.Errorf(format, args...)
	f.Abandon()
}

// Problems returns all that has been reported in the field's tree.
func (f *Field) Problems() []Problem { return *f.problems }

// Find returns the position of the first innermost field whose file matches.
func (f *Field) Find(match func(file string) bool) (Position, bool) {
	for _, child := range f.children {
		if position, ok := child.Find(match); ok {
			return position, true
		}
	}
	return f.Position, match(f.Position.File)
}

// Digest fingerprints what is stated in the field, but for the named children.
// The order of fields and the style of line endings do not count.
func (f *Field) Digest(omit ...string) string {
	hash := sha256.New()
	f.write(hash, omit)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (f *Field) write(w io.Writer, omit []string) {
	children := f.children
	if f.IsStruct() {
		children = slices.SortedFunc(slices.Values(children), func(a, b *Field) int { return strings.Compare(a.Name, b.Name) })
	}
	fmt.Fprintf(w, "%q:%s%q{", f.Name, f.kind, strings.ReplaceAll(fmt.Sprint(f.scalar), "\r\n", "\n"))
	for _, child := range children {
		if !slices.Contains(omit, child.Name) {
			child.write(w, nil)
		}
	}
	fmt.Fprint(w, "}")
}

// maxShown is the longest string that a message repeats. A longer one may be a key or a token.
const maxShown = 40

func (f *Field) show() string {
	switch text := f.Text(); {
	case f.kind == cue.StructKind:
		return "a struct"
	case f.kind == cue.ListKind:
		return "a list"
	case f.kind == cue.NullKind:
		return "null"
	case f.kind == cue.BytesKind:
		return "in single quotes, which CUE reads as bytes"
	case f.kind != cue.StringKind:
		return fmt.Sprint(f.scalar)
	case len(text) > maxShown:
		return "a long string"
	default:
		return strconv.Quote(text)
	}
}

var plainLabel = regexp.MustCompile(`^[\w#-]+$`)

func join(path, label string) string {
	if !plainLabel.MatchString(label) {
		label = strconv.Quote(label)
	}
	if path == "" {
		return label
	}
	return path + "." + label
}

// Within reports whether a path is that of a field or of something inside it.
func Within(path, field string) bool {
	rest, ok := strings.CutPrefix(path, field)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
