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
	"cuelang.org/go/cue/build"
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

// An Origin is where a package is: the plans of a directory, or what an import names.
type Origin struct {
	Dir, Module string
	// Import is empty for plans.
	Import string
}

// Build evaluates a directory in a cue.Context of its own, as a context keeps
// everything that it has ever loaded.
func (v *View) Build(dir, module string) (Package, error) {
	origin := Origin{Dir: dir, Module: module}
	instance, err := v.load(origin)
	if err != nil {
		return Package{}, err
	}
	if v.Admit != nil && !v.Admit(append(appendImports(nil, instance, module), origin)) {
		return Package{}, errors.New("it uses a package that is over a limit")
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

// Try evaluates a package for the time and memory that it takes. Plans get a cluster that states
// nothing, so that what they say of every cluster is evaluated too.
func (v *View) Try(origin Origin) {
	instance, err := v.load(origin)
	if err != nil {
		return
	}
	context := cuecontext.New()
	value := context.BuildInstance(instance)
	if origin.Import == "" {
		value = value.Unify(context.CompileString(`cluster: trial: nodes: {ctlplane: {}, worker: {}}`))
	}
	_ = value.Validate() // Its faults are for the directories that use it to report.
}

// appendImports adds all that an instance imports, each package after its own imports.
func appendImports(origins []Origin, instance *build.Instance, module string) []Origin {
	for _, imported := range instance.Imports {
		origin := Origin{Dir: path.Join(".", imported.Dir), Module: module, Import: imported.ImportPath}
		if !slices.Contains(origins, origin) {
			origins = append(appendImports(origins, imported, module), origin)
		}
	}
	return origins
}

// load parses a package and all that it imports.
func (v *View) load(origin Origin) (*build.Instance, error) {
	// CUE takes a module file that it cannot read for none.
	moduleFile := path.Join(origin.Module, "cue.mod/module.cue")
	if _, err := v.ReadFile(moduleFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %s", moduleFile, Reason(err))
	}
	config := &load.Config{
		FS:         v,
		Dir:        path.Join("/", origin.Dir),
		ModuleRoot: path.Join("/", origin.Module),
		Package:    planPackage,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, errors.New("planctl fetches no modules; copy the package into the repository")
		}},
	}
	if origin.Import != "" {
		config.Dir, config.Package = config.ModuleRoot, ""
	}
	v.list = opListCUE
	instance := load.Instances([]string{cmp.Or(origin.Import, ".")}, config)[0]
	v.list = opList // An @embed pattern can match any file.
	if instance.Err != nil {
		return nil, instance.Err
	}
	for _, file := range instance.Files {
		if slices.ContainsFunc(file.Decls, isSchemaAttribute) {
			file.Decls, file.Unresolved = file.Preamble(), nil
		}
	}
	return instance, nil
}

// SchemaAttribute marks a copy of the schema that is there for other tools. It is not evaluated:
// it may be another release's, and its disjunctions would hide the line of a fault.
const SchemaAttribute = "@planctl(schema)"

func isSchemaAttribute(decl ast.Decl) bool {
	attribute, ok := decl.(*ast.Attribute)
	return ok && attribute.Text == SchemaAttribute
}
