package repo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/mod/modconfig"
)

// A Package is the evaluated plan package of one directory.
type Package struct {
	Value cue.Value
	// Syntax holds the package's files: the directory's own first, then each parent's.
	Syntax []*ast.File
	// Used names the files of the package and of all that it imports.
	Used []string
}

// Build evaluates a directory in a cue.Context of its own, as a context keeps
// everything that it has ever loaded.
func (v *View) Build(dir, module string) (Package, error) {
	// CUE takes a module file that it cannot read for none.
	moduleFile := path.Join(module, "cue.mod/module.cue")
	if _, err := v.ReadFile(moduleFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Package{}, fmt.Errorf("cannot read %s: %s", moduleFile, Reason(err))
	}
	v.list = opListCUE
	instance := load.Instances([]string{"."}, &load.Config{
		FS:         v,
		Dir:        path.Join("/", dir),
		ModuleRoot: path.Join("/", module),
		Package:    PlanPackage,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, errors.New("planctl fetches no modules; copy the package into the repository")
		}},
	})[0]
	v.list = opList // An @embed pattern can match any file.
	if instance.Err != nil {
		return Package{}, instance.Err
	}
	for _, file := range instance.Files {
		if slices.ContainsFunc(file.Decls, isSchemaAttribute) {
			file.Decls, file.Unresolved = file.Preamble(), nil
		}
	}
	pkg := Package{Value: cuecontext.New().BuildInstance(instance), Syntax: slices.Clone(instance.Files)}
	slices.SortStableFunc(pkg.Syntax, func(a, b *ast.File) int {
		return cmp.Compare(strings.Count(b.Filename, "/"), strings.Count(a.Filename, "/"))
	})
	for _, used := range append(instance.Dependencies(), instance) {
		for _, file := range used.BuildFiles {
			pkg.Used = append(pkg.Used, strings.TrimPrefix(file.Filename, "/"))
		}
	}
	return pkg, nil
}

// SchemaAttribute marks a copy of the schema that is there for other tools. It is not evaluated:
// it may be another release's, and its disjunctions would hide the line of a fault.
const SchemaAttribute = "@planctl(schema)"

func isSchemaAttribute(decl ast.Decl) bool {
	attribute, ok := decl.(*ast.Attribute)
	return ok && attribute.Text == SchemaAttribute
}
