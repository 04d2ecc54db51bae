package load

import (
	"fmt"
	"io/fs"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/parser"

	"github.com/planctl/planctl/schema/load/internal/repo"
)

// The definitions stand inside one of their own, so that none can clash with a user's.
// Embedding #Plan would be shorter, but CUE would then let any field pass.
const textStart = `// The schema of planctl's plans, for editors and cue vet. "planctl schema" prints it.
// planctl skips this file and uses its own copy, with further rules that span fields.
` + repo.SchemaAttribute + `

package plans

fleet?: #Planctl.#Fleet
site?: [string]: #Planctl.#Site
cluster?: [string]: #Planctl.#Cluster
template?: [string]: #Planctl.#Template
collection?: [string]: #Planctl.#Collection

#Planctl: {
`

// SchemaText returns the schema as one CUE file, which constrains the plans in and below its folder.
func SchemaText() ([]byte, error) {
	names, err := fs.Glob(schemaFiles, "*.cue")
	if err != nil {
		return nil, err
	}
	text := []byte(textStart)
	for _, name := range names {
		data, err := schemaFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(name, data, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, field := range definitions(file) {
			source, err := format.Node(field)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "%s\n\n", source)
		}
	}
	return format.Source(append(text, "}\n"...))
}

// definitions spells out the fields that a node set takes from #Machine. The schema embeds
// it, which to CUE closes the set against the fields that other files add.
func definitions(file *ast.File) (fields []*ast.Field) {
	for _, decl := range file.Decls {
		field, ok := decl.(*ast.Field)
		if !ok || embedsMachine(field) {
			continue
		}
		fields = append(fields, field)
		if isMachine(field.Label) {
			fields = append(fields, &ast.Field{Label: ast.NewIdent("#NodeSet"), Value: field.Value})
		}
	}
	return fields
}

func isMachine(node ast.Node) bool {
	name, ok := node.(*ast.Ident)
	return ok && name.Name == "#Machine"
}

func embedsMachine(field *ast.Field) bool {
	body, ok := field.Value.(*ast.StructLit)
	if !ok || len(body.Elts) != 1 {
		return false
	}
	embedded, ok := body.Elts[0].(*ast.EmbedDecl)
	return ok && isMachine(embedded.Expr)
}
