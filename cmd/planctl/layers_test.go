package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/planctl/planctl/"

// layers are the top-level folders. A package imports only from its own and from later ones.
var layers = []string{"test", "cmd", "metrics", "reconcile", "providers", "schema", "plans", "internal"}

// forbidden names what a package may not import although the layers allow it, not even through another of ours.
var forbidden = map[string][]string{
	"schema":                     {"cuelang.org/", module + "schema/"},
	"providers":                  {"cuelang.org/", module + "providers/"},
	"reconcile":                  concrete,
	"reconcile/adoption":         concrete,
	"reconcile/planner":          concrete,
	"reconcile/guest/kubernetes": {module + "reconcile/guest/openshift"},
}

// concrete are the implementations, which only the command chooses among.
var concrete = []string{
	"cuelang.org/", module + "reconcile/guest/",
	module + "providers/openstack", module + "providers/libvirt", module + "providers/capi",
}

func TestImportsRunOneWay(t *testing.T) {
	imports := readImports(t)
	layerOf := func(dir string) int {
		top, _, _ := strings.Cut(dir, "/")
		return slices.Index(layers, top)
	}
	for dir, paths := range imports {
		if layerOf(dir) < 0 {
			t.Errorf("%s is in no layer", dir)
		}
		for _, imported := range paths {
			if ours, found := strings.CutPrefix(imported, module); found && layerOf(ours) < layerOf(dir) {
				t.Errorf("%s imports %s, which is in a layer above it", dir, ours)
			}
		}
	}
	for dir, prefixes := range forbidden {
		if imports[dir] == nil {
			t.Errorf("there is no package %s", dir)
		}
		for _, imported := range reachable(imports, dir) {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(imported, prefix) }) {
				t.Errorf("%s depends on %s", dir, imported)
			}
		}
	}
}

// readImports returns what each folder's files import, whatever their build tags. Tests are left out,
// as a provider's may well drive the loop.
func readImports(t *testing.T) map[string][]string {
	const root = "../.."
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imports[path.Dir(name)] = append(imports[path.Dir(name)], strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// reachable returns what a package imports, and what those of this module import in turn.
func reachable(imports map[string][]string, dir string) (found []string) {
	var visit func(dir string)
	visit = func(dir string) {
		for _, imported := range imports[dir] {
			if !slices.Contains(found, imported) {
				found = append(found, imported)
				visit(strings.TrimPrefix(imported, module))
			}
		}
	}
	visit(dir)
	return found
}
