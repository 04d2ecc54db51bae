package repo

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/parser"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

// planPackage is the CUE package of plans. Any other is a library.
const planPackage = "plans"

// A File is a .cue file, with what to say should no evaluation use it.
type File struct {
	Path string
	// Plan is true for a file that CUE takes into the plan package.
	Plan bool
	// Unused is an error where the plans in and below the file's folder may be wrong without it.
	Unused fields.Problem
	// Declares is true when the file may declare a part of the fleet.
	Declares bool
}

func (s *Snapshot) readHeader(name string) File {
	file := File{Path: name, Declares: true, Unused: fields.Problem{Position: fields.Position{File: name}}}
	content := s.ask(opRead, name)
	if content.err != nil {
		file.Unused.Message = "cannot read the file: " + Reason(content.err)
		return file
	}
	header, err := parser.ParseFile(name, content.data, parser.PackageClauseOnly)
	if err != nil {
		file.Unused = fields.Explain(err, file.Unused.Position)[0]
		return file
	}
	skipped := skipReason(name, header)
	if skipped == "" && header.PackageName() == planPackage {
		file.Plan, file.Declares = true, !slices.ContainsFunc(header.Decls, isSchemaAttribute)
		file.Unused.Message, file.Unused.Warning = "is not read, as its @if attribute does not hold", true
		return file
	}
	if len(content.data) <= maxParsedBytes {
		syntax, err := parser.ParseFile(name, content.data)
		if err != nil && skipped == "" {
			file.Unused = fields.Explain(err, file.Unused.Position)[0]
			return file
		}
		file.Declares = err != nil || declaresFleet(syntax)
	}
	file.Unused.Line = 1
	for _, decl := range header.Decls {
		if clause, ok := decl.(*ast.Package); ok {
			file.Unused.Line = clause.Pos().Line()
		}
	}
	switch pkg := header.PackageName(); {
	case skipped != "":
		file.Unused.Message, file.Unused.Warning = "is not read, as CUE skips "+skipped, true
	case pkg == "" || pkg == "_":
		file.Unused.Message = fmt.Sprintf("has no package clause; start the file with \"package %s\"", planPackage)
	default:
		file.Unused.Message = fmt.Sprintf("is in package %s, which no plan imports; a plan starts with \"package %s\"", pkg, planPackage)
		file.Unused.Warning = !file.Declares && spelling.Nearest(pkg, []string{planPackage}) == ""
	}
	return file
}

func skipReason(name string, header *ast.File) string {
	base := path.Base(name)
	switch {
	case path.Ext(base) != ".cue":
		return "names that do not end in lower-case .cue"
	case base[0] == '_':
		return "names that start with _"
	case strings.HasSuffix(base, "_test.cue"), strings.HasSuffix(base, "_tool.cue"):
		return "names that end in _test.cue or _tool.cue"
	}
	for _, decl := range header.Decls {
		if attribute, ok := decl.(*ast.Attribute); ok {
			if key, body := attribute.Split(); key == "ignore" || key == "if" && !strings.Contains(body, "!") {
				return "a file with @" + key
			}
		}
	}
	return ""
}

func declaresFleet(syntax *ast.File) bool {
	found := false
	ast.Walk(syntax, func(node ast.Node) bool {
		field, ok := node.(*ast.Field)
		if ok {
			label, _, _ := ast.LabelName(field.Label)
			found = found || slices.Contains([]string{"fleet", "site", "cluster"}, label)
		}
		return !ok
	}, nil)
	return found
}
