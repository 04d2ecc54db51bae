package fields

import (
	"slices"

	"cuelang.org/go/cue"
)

// Names returns the labels that a struct states or the schema gives it, sorted.
func (f *Field) Names() []string {
	names := f.shape.names()
	for _, child := range f.children {
		names = append(names, child.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IsList reports whether the plan gives a list.
func (f *Field) IsList() bool { return f.kind == cue.ListKind }

// FreeForm reports whether the schema says nothing of what the field holds.
func (f *Field) FreeForm() bool { return f.shape.kinds == cue.TopKind }

// Default returns the schema's default, or nil.
func (f *Field) Default() any { return f.shape.fallback }

// Join returns the path of a label within another, which may be empty.
func Join(path, label string) string { return join(path, label) }
