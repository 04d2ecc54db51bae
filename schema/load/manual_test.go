package load

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
)

// schemaFields returns the name of each field of the schema, with the defaults that fields of that name have.
func schemaFields(t *testing.T) map[string][]string {
	t.Helper()
	names, _ := fs.Glob(schemaFiles, "*.cue")
	found := map[string][]string{}
	for _, name := range names {
		data, _ := schemaFiles.ReadFile(name)
		file, err := parser.ParseFile(name, data)
		if err != nil {
			t.Fatal(err)
		}
		ast.Walk(file, nil, func(node ast.Node) {
			if field, ok := node.(*ast.Field); ok {
				if label, _, _ := ast.LabelName(field.Label); label != "" && label[0] != '#' && label[0] != '_' {
					found[label] = append(found[label], starred(field.Value)...)
				}
			}
		})
	}
	return found
}

func starred(value ast.Expr) []string {
	switch value := value.(type) {
	case *ast.BinaryExpr:
		return append(starred(value.X), starred(value.Y)...)
	case *ast.UnaryExpr:
		if basic, ok := value.X.(*ast.BasicLit); ok && value.Op == token.MUL {
			return []string{basic.Value}
		}
	}
	return nil
}

var (
	codeSpan   = regexp.MustCompile("`[^`\n]+`")
	literal    = regexp.MustCompile(`"[^"]*"|\b(true|false)\b`)
	fieldName  = regexp.MustCompile(`\b[a-z]\w*`)
	fieldTable = regexp.MustCompile(`(?m)^\| (?:Field[^|]*|[^|]* field) \| (Default)?.*\n\|-.*\n((?:\|.*\n)+)`)
	oneValue   = regexp.MustCompile("^`?(\\d+|true|false|\"[^\"]*\")`?$")
)

func namesInCode(markdown string) []string {
	code := strings.Join(codeSpan.FindAllString(markdown, -1), " ")
	return fieldName.FindAllString(literal.ReplaceAllString(code, ""), -1)
}

// Fields are compared by their last name, as the tables leave out what their headings say.
func TestManualAgreesWithTheSchema(t *testing.T) {
	fields := schemaFields(t)
	pages, _ := filepath.Glob("../../docs/*/*.md")
	var documented []string
	for _, page := range pages {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, table := range fieldTable.FindAllStringSubmatch(strings.ReplaceAll(string(data), "\r", ""), -1) {
			documented = append(documented, namesInCode(table[0])...)
			for row := range strings.Lines(table[2]) {
				cells := strings.Split(row, "|")
				names := namesInCode(cells[1])
				for _, name := range names {
					if _, ok := fields[name]; !ok {
						t.Errorf("%s lists the field %s, which the schema lacks", page, name)
					}
				}
				stated := oneValue.FindStringSubmatch(strings.TrimSpace(cells[2]))
				if table[1] == "" || stated == nil || len(names) == 0 {
					continue
				}
				if defaults := fields[names[len(names)-1]]; len(defaults) > 0 && !slices.Contains(defaults, stated[1]) {
					t.Errorf("%s gives%sthe default %s, and the schema %v", page, cells[1], stated[1], defaults)
				}
			}
		}
	}
	if len(fields) == 0 {
		t.Fatal("the schema has no fields")
	}
	for name := range fields {
		if !slices.Contains(documented, name) {
			t.Errorf("no table of fields in docs has %s", name)
		}
	}
}
