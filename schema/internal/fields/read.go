package fields

import (
	"fmt"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// Read returns the tree of a package's value, checked against a shape. The files
// are the package's syntax; where several state a field, the first is blamed.
func Read(value cue.Value, files []*ast.File, shape *Shape) *Field {
	root := &Field{Position: Position{File: fileName(files[0].Filename)}, problems: new([]Problem)}
	var declarations []ast.Node
	for _, file := range files {
		declarations = append(declarations, file)
	}
	root.read(value, declarations)
	// The walk does not see hidden fields and definitions.
	for _, problem := range Explain(value.Validate(cue.Concrete(true)), root.Position) {
		if !slices.ContainsFunc(root.Problems(), func(p Problem) bool { return p.Field == problem.Field }) {
			*root.problems = append(*root.problems, problem)
		}
	}
	root.check(shape)
	return root
}

// read fills the field from its value and from the expressions that declare it.
func (f *Field) read(value cue.Value, declarations []ast.Node) {
	value, _ = value.Default()
	// A struct with a faulty field has no kind, but still has its fields.
	if iter, err := value.Fields(cue.Concrete(true)); err == nil && value.Kind() != cue.ListKind {
		f.readStruct(iter, declarations)
		return
	}
	if err := value.Validate(cue.Concrete(true)); err != nil {
		*f.problems = append(*f.problems, explainAt(err, f.path, f.Position)...)
		f.refused = true
		return
	}
	f.kind, f.scalar = value.Kind(), scalarOf(value)
	if iter, err := value.List(); err == nil {
		for i := 0; iter.Next(); i++ {
			f.add("", fmt.Sprintf("%s[%d]", f.path, i), iter.Value().Pos()).read(iter.Value(), nil)
		}
	}
}

func (f *Field) readStruct(iter *cue.Iterator, declarations []ast.Node) {
	f.kind = cue.StructKind
	declared := map[string][]ast.Node{}
	for _, node := range declarations {
		collect(node, declared)
	}
	for iter.Next() {
		name := iter.Selector().Unquoted()
		// CUE's own position may be that of a pattern or a default that also applies.
		pos := iter.Value().Pos()
		if nodes := declared[name]; len(nodes) > 0 {
			pos = nodes[max(0, slices.IndexFunc(nodes, isLiteral))].Pos()
		}
		f.add(name, join(f.path, name), pos).read(iter.Value(), declared[name])
	}
}

func (f *Field) add(name, path string, pos token.Pos) *Field {
	child := &Field{Name: name, Position: f.Position, path: path, problems: f.problems}
	if pos.IsValid() {
		child.Position = positionOf(pos)
	}
	f.children = append(f.children, child)
	return child
}

// collect gathers, by label, the values of the fields that are written out in a node.
func collect(node ast.Node, declared map[string][]ast.Node) {
	var decls []ast.Decl
	switch node := node.(type) {
	case *ast.File:
		decls = node.Decls
	case *ast.StructLit:
		decls = node.Elts
	case *ast.BinaryExpr:
		if node.Op == token.AND {
			collect(node.X, declared)
			collect(node.Y, declared)
		}
	}
	for _, decl := range decls {
		switch decl := decl.(type) {
		case *ast.EmbedDecl:
			collect(decl.Expr, declared)
		case *ast.Field:
			if name, _, err := ast.LabelName(decl.Label); err == nil && decl.Constraint == token.ILLEGAL {
				declared[name] = append(declared[name], decl.Value)
			}
		}
	}
}

func isLiteral(node ast.Node) bool {
	_, ok := node.(*ast.BasicLit)
	return ok
}

// scalarOf returns a concrete value as a string, bool, int64 or float64, or else nil.
func scalarOf(value cue.Value) any {
	if text, err := value.String(); err == nil {
		return text
	}
	if truth, err := value.Bool(); err == nil {
		return truth
	}
	if number, err := value.Int64(); err == nil {
		return number
	}
	if value.Kind()&cue.NumberKind != 0 {
		number, _ := value.Float64() // Out of range is infinite, which no field allows.
		return number
	}
	return nil
}

func positionOf(pos token.Pos) Position { return Position{fileName(pos.Filename()), pos.Line()} }

func fileName(name string) string { return strings.TrimPrefix(name, "/") }
