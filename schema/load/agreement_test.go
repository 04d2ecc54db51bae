package load

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/errors"
	cueload "cuelang.org/go/cue/load"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/child"
)

// planctl never unifies a plan with the schema, so only a test can show that the two agree.
func TestCUEAcceptsEveryPlanThatPlanctlAccepts(t *testing.T) {
	printed, err := SchemaText()
	if err != nil {
		t.Fatal(err)
	}
	// Some of the scripts' plans are meant to run away.
	isolated(t, child.NewPool(child.Limits{Time: time.Second / 2, MemoryBytes: 256 << 20}))
	accepted := 0
	for name, files := range testRepositories(t) {
		loader := new(Loader)
		loader.Load(t.Context(), Source{FS: files, Dir: "."})
		for job, e := range loader.evaluations {
			if slices.ContainsFunc(e.Problems, func(p schema.Problem) bool { return !p.Warning }) {
				continue
			}
			accepted++
			if err := vet(files, job, printed); err != nil {
				t.Errorf("%s: planctl accepts the folder %s, and CUE says:\n%s", name, job.Dir, errors.Details(err, nil))
			}
		}
	}
	t.Logf("%d folders", accepted)
	if accepted < 50 {
		t.Errorf("planctl accepts only %d folders, so the test proves little", accepted)
	}
}

// vet does what "cue vet -c=false" does in a folder that has the printed schema.
func vet(repository fstest.MapFS, job job, printed []byte) error {
	files := maps.Clone(repository)
	files[path.Join(job.Dir, "printed-schema.cue")] = &fstest.MapFile{Data: printed}
	if module := path.Join(job.Module, "cue.mod/module.cue"); files[module] == nil {
		files[module] = text(`module: "plans.local", language: version: "v0.17.0"`)
	}
	config := &cueload.Config{FS: files, Dir: path.Join("/", job.Dir), ModuleRoot: path.Join("/", job.Module), Package: "plans"}
	return cuecontext.New().BuildInstance(cueload.Instances([]string{"."}, config)[0]).Validate()
}

// testRepositories returns the plans of this package's archives, of the command's scripts and of plans/.
func testRepositories(t *testing.T) map[string]fstest.MapFS {
	repositories := map[string]fstest.MapFS{}
	for name, archive := range readArchives(t, "testdata/*/*.txtar") {
		files := fstest.MapFS{}
		if slices.Contains(strings.Split(string(archive.Comment), "\n"), "base") {
			files["base.cue"] = text(BasePlan)
		}
		for _, file := range archive.Files {
			files[file.Name] = &fstest.MapFile{Data: file.Data}
		}
		repositories[name] = files
	}
	// In a script, each top-level folder or file is a repository of its own.
	for name, archive := range readArchives(t, "../../cmd/planctl/testdata/script/*.txtar") {
		for _, file := range archive.Files {
			top, inside, isFolder := strings.Cut(file.Name, "/")
			if !isFolder {
				inside = top
			}
			key := name + " " + top
			if repositories[key] == nil {
				repositories[key] = fstest.MapFS{}
			}
			repositories[key][inside] = &fstest.MapFile{Data: file.Data}
		}
	}
	for _, folder := range append(mustGlob(t, "../../plans/examples/*"), "../../plans/templates") {
		repositories[folder] = readFolder(t, folder)
	}
	return repositories
}

func mustGlob(t *testing.T, pattern string) []string {
	names, err := filepath.Glob(pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return names
}

func readArchives(t *testing.T, pattern string) map[string]*txtar.Archive {
	archives := map[string]*txtar.Archive{}
	for _, name := range mustGlob(t, pattern) {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		archives[name] = archive
	}
	return archives
}

func readFolder(t *testing.T, folder string) fstest.MapFS {
	files, disk := fstest.MapFS{}, os.DirFS(folder)
	err := fs.WalkDir(disk, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(disk, name)
		files[name] = &fstest.MapFile{Data: data}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
