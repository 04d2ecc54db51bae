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
// What is missing is for CheckRequired to find, as a template may yet give it.
func Read(value cue.Value, files []*ast.File, shape *Shape) *Field {
	root := &Field{Position: Position{fileName(files[0].Filename), 1}, problems: new([]Problem), shape: shape}
	var declarations []ast.Node
	for _, file := range files {
		declarations = append(declarations, file)
	}
	root.read(value, declarations)
	// The walk does not see hidden fields and definitions.
	for _, problem := range Explain(value.Validate(cue.Concrete(true)), root.Position) {
		if !root.defers(problem.Field) && !slices.ContainsFunc(root.Problems(), func(p Problem) bool { return p.Field == problem.Field }) {
			*root.problems = append(*root.problems, problem)
		}
	}
	root.check(shape)
	return root
}

// read fills the field from its value and from the expressions that declare it.
func (f *Field) read(value cue.Value, declarations []ast.Node) {
	if f.shape != nil && f.shape.deferred {
		f.kind, f.syntax = cue.TopKind, declarations
		return
	}
	value, f.fallback = value.Default()
	f.kind = value.Kind()
	if iter, err := value.List(); err == nil {
		for iter.Next() {
			f.readItem(iter.Value())
		}
	} else if iter, err := value.Fields(cue.Concrete(true)); err == nil {
		f.readFields(iter, declarations)
	} else if err := value.Validate(cue.Concrete(true)); err != nil {
		if f.origin == nil || !f.origin.Unfinished || value.Validate() != nil {
			f.record(explainAt(err, f.path, f.Position)...)
		}
		f.kind, f.refused = cue.BottomKind, true
	} else {
		f.scalar = scalarOf(value)
	}
}

func (f *Field) readItem(value cue.Value) {
	f.kind = cue.ListKind
	f.readChild("", value, func() *Field {
		item := f.add("", fmt.Sprintf("%s[%d]", f.path, len(f.children)), value.Pos())
		item.read(value, nil)
		return item
	})
}

// readFields reads a struct. One with a faulty field has no kind but still has
// its fields, and so has a list with a faulty element.
func (f *Field) readFields(iter *cue.Iterator, declarations []ast.Node) {
	f.kind = cue.StructKind
	declared := map[string][]ast.Node{}
	for _, node := range declarations {
		collect(node, declared)
	}
	for iter.Next() {
		if iter.Selector().LabelType() == cue.IndexLabel {
			f.readItem(iter.Value())
			continue
		}
		name := iter.Selector().Unquoted()
		f.readChild(name, iter.Value(), func() *Field { return f.readField(name, iter.Value(), declared) })
	}
}

func (f *Field) readField(name string, value cue.Value, declared map[string][]ast.Node) *Field {
	nodes := declared[name]
	var named []declaration
	if f.path == "" || len(f.declarations) > 0 {
		for _, node := range nodes {
			named = append(named, declaration{positionOf(node.Pos()).File, isLiteral(node)})
		}
	}
	if len(nodes) == 0 && len(declared[computed]) == 1 {
		nodes = declared[computed]
	}
	// CUE's own position may be that of a pattern or a default that also applies.
	pos := value.Pos()
	if len(nodes) > 0 {
		pos = nodes[max(0, slices.IndexFunc(nodes, isLiteral))].Pos()
	}
	child := f.add(name, join(f.path, name), pos)
	child.declarations = named
	child.read(value, nodes)
	return child
}

func (f *Field) add(name, path string, pos token.Pos) *Field {
	child := &Field{Name: name, Position: f.Position, path: path, problems: f.problems, origin: f.origin}
	if f.shape != nil {
		child.shape = f.shape.field(name)
	}
	if pos.IsValid() {
		child.Position = positionOf(pos)
	}
	f.children = append(f.children, child)
	return child
}

// computed stands for a label that is an expression.
const computed = "(...)"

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
		case *ast.Comprehension:
			// With a condition, the fields may not apply.
			if _, loop := decl.Clauses[0].(*ast.ForClause); loop && len(decl.Clauses) == 1 {
				collect(decl.Value, declared)
			}
		case *ast.Field:
			if _, pattern := decl.Label.(*ast.ListLit); pattern || decl.Constraint != token.ILLEGAL {
				continue
			}
			name, _, err := ast.LabelName(decl.Label)
			if err != nil {
				name = computed
			}
			declared[name] = append(declared[name], decl.Value)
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
