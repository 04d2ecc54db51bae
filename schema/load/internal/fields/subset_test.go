package fields

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
)

// A Shape asks CUE about scalars only. Of a struct it knows the fields, and of a list the
// element, so any other rule on one would pass unchecked. These tests hold the schema to the
// subset of CUE that a Shape enforces. A rule that spans fields belongs in its topic's Go file.

// A subset check finds what a schema states outside that subset. It refuses all that it does not know.
type subsetCheck struct {
	definitions map[string][]ast.Expr
	faults      []string
}

func outsideSubset(t *testing.T, files fs.FS) []string {
	t.Helper()
	names, err := fs.Glob(files, "*.cue")
	if err != nil || len(names) == 0 {
		t.Fatalf("no schema: %v", err)
	}
	c := &subsetCheck{definitions: map[string][]ast.Expr{}}
	for _, name := range names {
		data, err := fs.ReadFile(files, name)
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(name, data)
		if err != nil {
			t.Fatal(err)
		}
		c.addDefinitions(file)
	}
	for _, values := range c.definitions {
		for _, value := range values {
			c.checkValue(value)
		}
	}
	if len(c.faults) > 0 {
		return c.faults
	}
	shape, err := Compile(files, "#Plan")
	if err != nil {
		t.Fatal(err)
	}
	c.checkPatterns("#Plan", shape)
	return c.faults
}

func (c *subsetCheck) refuse(node ast.Node, what string) {
	c.faults = append(c.faults, fmt.Sprintf("%s: %s", node.Pos(), what))
}

func definitionName(node ast.Node) string {
	if ident, ok := node.(*ast.Ident); ok && strings.HasPrefix(ident.Name, "#") {
		return ident.Name
	}
	return ""
}

func (c *subsetCheck) addDefinitions(file *ast.File) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.Package, *ast.CommentGroup:
		case *ast.ImportDecl:
			c.refuse(decl, "an import, which planctl schema would leave out too")
		case *ast.Field:
			name := definitionName(decl.Label)
			if name == "" {
				c.refuse(decl, "a top-level field that is no definition")
			}
			c.definitions[name] = append(c.definitions[name], decl.Value)
		default:
			c.refuse(decl, "a top-level declaration that is no definition")
		}
	}
}

var typeNames = []string{"_", "string", "int", "number", "float", "bool"}

func (c *subsetCheck) checkValue(value ast.Expr) {
	switch value := value.(type) {
	case *ast.BasicLit:
	case *ast.Ident:
		if definitionName(value) == "" && !slices.Contains(typeNames, value.Name) {
			c.refuse(value, "a reference to a field")
		}
	case *ast.ParenExpr:
		c.checkValue(value.X)
	case *ast.UnaryExpr:
		c.checkUnary(value)
	case *ast.BinaryExpr:
		c.checkBinary(value)
	case *ast.StructLit:
		for _, decl := range value.Elts {
			c.checkMember(decl)
		}
	case *ast.ListLit:
		c.checkList(value)
	case *ast.CallExpr:
		c.refuse(value, "a call of a validator")
	default:
		c.refuse(value, "an expression that is no type, bound or literal")
	}
}

func (c *subsetCheck) checkUnary(value *ast.UnaryExpr) {
	switch operand := value.X.(type) {
	case *ast.BasicLit:
	case *ast.UnaryExpr: // as in >=-1
		c.checkUnary(operand)
	default:
		c.refuse(value, "a bound or default that is no scalar literal")
	}
}

func (c *subsetCheck) checkBinary(value *ast.BinaryExpr) {
	c.checkValue(value.X)
	c.checkValue(value.Y)
	structs, lists := c.countForms(value)
	switch {
	case value.Op == token.OR && (structs > 1 || lists > 1):
		c.refuse(value, "a choice between structs, or between lists")
	case value.Op == token.AND && structs+lists > 0:
		c.refuse(value, "a conjunction with a struct or a list")
	case value.Op != token.OR && value.Op != token.AND:
		c.refuse(value, "a computed value")
	}
}

// countForms counts the structs and the lists among a value's operands.
func (c *subsetCheck) countForms(value ast.Expr) (structs, lists int) {
	switch value := value.(type) {
	case *ast.StructLit:
		return 1, 0
	case *ast.ListLit:
		return 0, 1
	case *ast.ParenExpr:
		return c.countForms(value.X)
	case *ast.BinaryExpr:
		structs, lists = c.countForms(value.X)
		moreStructs, moreLists := c.countForms(value.Y)
		return structs + moreStructs, lists + moreLists
	case *ast.Ident:
		for _, part := range c.definitions[value.Name] {
			partStructs, partLists := c.countForms(part)
			structs, lists = max(structs, partStructs), max(lists, partLists)
		}
	}
	return structs, lists
}

func (c *subsetCheck) checkList(list *ast.ListLit) {
	if len(list.Elts) == 1 {
		if rest, ok := list.Elts[0].(*ast.Ellipsis); ok {
			if rest.Type != nil {
				c.checkValue(rest.Type)
			}
			return
		}
	}
	c.refuse(list, "a list that is not [...T]")
}

func (c *subsetCheck) checkMember(decl ast.Decl) {
	switch decl := decl.(type) {
	case *ast.CommentGroup:
	case *ast.Field:
		c.checkLabel(decl)
		c.checkValue(decl.Value)
	case *ast.EmbedDecl:
		c.checkValue(decl.Expr)
	case *ast.Comprehension:
		c.refuse(decl, "a condition or a loop")
	default:
		c.refuse(decl, "a declaration that is no field")
	}
}

func (c *subsetCheck) checkLabel(field *ast.Field) {
	switch label := field.Label.(type) {
	case *ast.ListLit:
		if ident, ok := label.Elts[0].(*ast.Ident); !ok || ident.Name != "string" {
			c.refuse(label, "a pattern that is not [string]")
		}
	case *ast.Ident, *ast.BasicLit:
		if field.Constraint == token.ILLEGAL {
			c.refuse(label, "a field without ? or !")
		}
	default:
		c.refuse(label, "a computed label")
	}
}

// checkPatterns needs the compiled shape, as several files may add to one struct.
func (c *subsetCheck) checkPatterns(path string, shape *Shape) {
	if shape == nil || shape.pattern == shape {
		return
	}
	if shape.pattern != nil && len(shape.fields) > 0 {
		c.faults = append(c.faults, path+": a pattern beside named fields")
	}
	for name, field := range shape.fields {
		c.checkPatterns(path+"."+name, field)
	}
	c.checkPatterns(path+"[string]", shape.pattern)
	c.checkPatterns(path+"[...]", shape.element)
}

func TestTheSchemaHasNoRuleThatPlanctlWouldIgnore(t *testing.T) {
	for _, fault := range outsideSubset(t, os.DirFS("../..")) {
		t.Errorf("%s; planctl would not enforce it, so check it in the topic's Go file", fault)
	}
}

func TestEachIgnoredKindOfRuleIsRefused(t *testing.T) {
	for _, c := range []struct{ schema, want string }{
		{`#Plan: a?: *1 | int & >=-1 | [...{b!: #B}] | {[string]: _}, #B: =~"x"`, ""},
		{`import "strings", #Plan: a?: string`, "an import"},
		{`import "list", #Plan: a?: [...string] & list.MinItems(1)`, "a call of a validator"},
		{`import "list", #Plan: a?: [...string] & list.UniqueItems`, "no type, bound or literal"},
		{`import "struct", #Plan: a?: {struct.MinFields(1), b?: int}`, "a call of a validator"},
		{`#Plan: a?: matchN(1, [{b!: int}, {c!: int}])`, "a call of a validator"},
		{`#Plan: {a?: bool, if a != _|_ {b!: int}}`, "a condition or a loop"},
		{`#Plan: {for name in ["a"] {(name)?: int}}`, "a condition or a loop"},
		{`if true {#Plan: a?: int}`, "no definition"},
		{`#Plan: {a?: int, b?: a}`, "a reference to a field"},
		{`#Plan: {a?: int, b?: >=a}`, "no scalar literal"},
		{`#Plan: {a?: int, b?: #Plan.a}`, "no type, bound or literal"},
		{`#Plan: {a?: string, b?: "\(a)"}`, "no type, bound or literal"},
		{`#Plan: a?: #One + 1, #One: 1`, "a computed value"},
		{`#Plan: {let n = 1, a?: int}`, "no field"},
		{`#Plan: {a?: int, ...}`, "no field"},
		{`#Plan: {_check: true, a?: int}`, "without ? or !"},
		{`#Plan: a: int`, "without ? or !"},
		{`#Plan: a?: [string, ...string]`, "not [...T]"},
		{`#Plan: a?: [int, int]`, "not [...T]"},
		{`#Plan: a?: *["x"] | string`, "no scalar literal"},
		{`#Plan: a?: [...int] | [...string]`, "a choice between"},
		{`#Plan: a?: #B | "x" | #C, #B: b!: int, #C: c!: int`, "a choice between"},
		{`#Plan: a?: #B & {b!: int}, #B: b?: int`, "a conjunction"},
		{`#Plan: a?: [=~"^x"]: int`, "not [string]"},
		{`#Plan: a?: [name=string]: {b?: name}`, "not [string]"},
		{`#Plan: a?: [string]: int, #Plan: a?: b?: >1`, "a pattern beside named fields"},
	} {
		faults := outsideSubset(t, fstest.MapFS{"a.cue": {Data: []byte(c.schema)}})
		if got := strings.Join(faults, "; "); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: the faults are %q; want %q", c.schema, got, c.want)
		}
	}
}
