package planfile

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"

	"github.com/planctl/planctl/schema"
)

// lineWidth is the most characters of a struct or list that is printed on one line.
const lineWidth = 72

// Format returns the plan as CUE, and what loading it alone gives. Whoever prints it
// looks at the fleet's problems first.
func (p Plan) Format(ctx context.Context) ([]byte, *schema.Fleet, error) {
	p.Clusters, p.Templates = slices.Clone(p.Clusters), slices.Clone(p.Templates)
	for i, cluster := range p.Clusters {
		p.Clusters[i] = cluster.shorten()
	}
	for i, template := range p.Templates {
		p.Templates[i].Cluster = template.Cluster.shorten()
	}
	root := newNode(reflect.ValueOf(p))
	for _, path := range slices.Sorted(maps.Keys(p.Comments)) {
		root.comment(path, p.Comments[path])
	}
	file := &ast.File{Decls: []ast.Decl{&ast.Package{Name: ast.NewIdent("plans")}}}
	for _, topic := range root.children {
		field := topic.field()
		ast.SetRelPos(field, token.NewSection)
		for _, group := range ast.Comments(field) {
			ast.SetRelPos(group, token.NewSection)
			ast.SetRelPos(field, token.Newline)
		}
		file.Decls = append(file.Decls, field)
	}
	text, err := format.Node(file)
	if err == nil {
		text, err = format.Source(text) // Columns are aligned by the places that parsing gives.
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot print the plan, which is a bug in planctl: %w", err)
	}
	return text, new(schema.Loader).Load(ctx, schema.Source{FS: fstest.MapFS{"plan.cue": {Data: text}}, Dir: "."}), nil
}

// A node is a value on its way to CUE: a struct, a list, or else a leaf.
type node struct {
	label    string
	comments []string
	leaf     ast.Expr
	isList   bool
	children []*node
	// width is about how many characters it takes on one line.
	width int
}

func newLeaf(kind token.Token, text string) *node {
	n := &node{leaf: ast.NewLit(kind, text), width: len(text)}
	if strings.Contains(text, "\n") {
		n.width += lineWidth
	}
	return n
}

func newNode(v reflect.Value) *node {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return newNode(v.Elem())
	case reflect.Invalid:
		return newLeaf(token.NULL, "null")
	case reflect.String:
		return newLeaf(token.STRING, literal.String.WithOptionalTabIndent(1).Quote(v.String()))
	case reflect.Bool:
		return &node{leaf: ast.NewBool(v.Bool()), width: len("false")}
	case reflect.Float64:
		return newLeaf(token.FLOAT, strconv.FormatFloat(v.Float(), 'f', -1, 64))
	case reflect.Int, reflect.Int64:
		return newLeaf(token.INT, strconv.FormatInt(v.Int(), 10))
	}
	if text, ok := reflect.TypeAssert[Text](v); ok {
		return text.node()
	}
	n := &node{}
	n.addAll(v)
	return n
}

func (t Text) node() *node {
	if t.Parameter == "" {
		return newNode(reflect.ValueOf(t.Literal))
	}
	parameter := &ast.SelectorExpr{X: ast.NewIdent("parameters"), Sel: ast.NewStringLabel(t.Parameter)}
	return &node{leaf: ast.NewSel(parameter, "value"), width: len("parameters..value") + len(t.Parameter)}
}

// addAll adds the fields of a struct or map, or the elements of a slice. Elements that
// have a "(label)" become the fields of a struct.
func (n *node) addAll(v reflect.Value) {
	switch v.Kind() {
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			n.add(key.String(), newNode(v.MapIndex(key)))
		}
	case reflect.Slice:
		element := v.Type().Elem()
		n.isList = element.Kind() != reflect.Struct || element.Field(0).Tag.Get("cue") != "(label)"
		for _, item := range v.Seq2() {
			if n.isList {
				n.add("", newNode(item))
			} else {
				n.add(item.Field(0).String(), newNode(item))
			}
		}
	default:
		for field, value := range v.Fields() {
			switch name := field.Tag.Get("cue"); {
			case name == "(inline)":
				n.addAll(value)
			case name != "" && name != "(label)" && !value.IsZero():
				n.add(name, newNode(value))
			}
		}
	}
}

func (n *node) add(label string, child *node) {
	child.label = label
	n.children = append(n.children, child)
	n.width += len(label) + len(": , ") + child.width
}

// comment puts text above the deepest field on a path.
func (n *node) comment(path, text string) {
	for _, child := range n.children {
		if rest, ok := strings.CutPrefix(path+".", child.label+"."); ok && !n.isList {
			n.width += lineWidth
			child.comment(strings.TrimSuffix(rest, "."), text)
			return
		}
	}
	n.comments = append(n.comments, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })...)
}

// field returns the node as a field, in the form a: b: c where each holds only the next.
func (n *node) field() *ast.Field {
	field, comments := n.chain()
	if len(comments) > 0 {
		group := &ast.CommentGroup{Doc: true}
		for _, line := range comments {
			group.List = append(group.List, &ast.Comment{Text: "// " + line})
		}
		ast.AddComment(field, group)
	}
	return field
}

func (n *node) chain() (*ast.Field, []string) {
	field := &ast.Field{Label: ast.NewStringLabel(n.label)}
	if len(n.children) != 1 || n.isList {
		field.Value = n.value()
		return field, n.comments
	}
	inner, comments := n.children[0].chain()
	ast.SetRelPos(inner, token.Blank)
	field.Value = &ast.StructLit{Elts: []ast.Decl{inner}}
	return field, slices.Concat(n.comments, comments)
}

func (n *node) value() ast.Expr {
	if n.leaf != nil {
		return n.leaf
	}
	first, next, last := token.NoSpace, token.Blank, token.NoSpace
	if n.width > lineWidth {
		first, next, last = token.Newline, token.Newline, token.Newline
	}
	place := func(i int, element ast.Node) {
		if ast.SetRelPos(element, next); i == 0 {
			ast.SetRelPos(element, first)
		}
	}
	if n.isList {
		list := &ast.ListLit{Lbrack: token.NoSpace.Pos(), Rbrack: last.Pos()}
		for i, child := range n.children {
			list.Elts = append(list.Elts, child.value())
			place(i, list.Elts[i])
		}
		return list
	}
	body := &ast.StructLit{Lbrace: token.NoSpace.Pos(), Rbrace: last.Pos()}
	for i, child := range n.children {
		body.Elts = append(body.Elts, child.field())
		place(i, body.Elts[i])
	}
	return body
}
