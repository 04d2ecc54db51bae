package load

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/schema/load/internal/child"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

// watchedFS tells of each file that is opened.
type watchedFS struct {
	files  fs.FS
	opened func(name string)
}

func (w watchedFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(w.files, name) }

func (w watchedFS) Open(name string) (fs.File, error) {
	w.opened(name)
	return w.files.Open(name)
}

func TestASharedRunawayIsFoundOnce(t *testing.T) {
	const huge = `len(("x" * 100000) * 5000)`
	const users = 3 * maxEvaluations
	for name, c := range map[string]struct {
		// file is shared, and has a runaway in place of the %s. use is how a folder comes by it.
		file, content, imports, use string
	}{
		"an imported package": {
			file: "lib/lib.cue", content: "package lib\nn: %s",
			imports: `import "plans.local/lib"`, use: "_n: lib.n",
		},
		"what that imports": {
			file: "lib/lib.cue", content: "package lib\nn: %s",
			imports: `import "plans.local/sizes"`, use: "_n: sizes.n",
		},
		"a parent's field":   {file: "shops/all.cue", content: "package plans\n_n: %s"},
		"a parent's pattern": {file: "shops/all.cue", content: "package plans\ncluster: [string]: nodes: [string]: _n: %s"},
	} {
		t.Run(name, func(t *testing.T) {
			isolated(t, child.NewPool(child.Limits{Time: time.Minute, MemoryBytes: 96 << 20}))
			files := fstest.MapFS{
				"shared.cue": text(sharedPlan), "z/plan.cue": clusterFile("good", 1),
				"sizes/sizes.cue": text("package sizes\nimport \"plans.local/lib\"\nn: lib.n"),
				c.file:            text(fmt.Sprintf(c.content, huge)),
			}
			for i := range users {
				// An embedded file is read when the evaluation starts.
				files[fmt.Sprintf("shops/s%d/started.txt", i)] = text("")
				files[fmt.Sprintf("shops/s%d/plan.cue", i)] = text(fmt.Sprintf(
					"@extern(embed)\npackage plans\n%s\n%s\n_started: _ @embed(file=started.txt)\ncluster: s%d: nodes: ctlplane: {}", c.imports, c.use, i))
			}
			var started atomic.Int32
			loader, source := new(Loader), Source{Dir: ".", FS: watchedFS{files, func(name string) {
				if strings.HasSuffix(name, "started.txt") {
					started.Add(1)
				}
			}}}
			checkRefused(t, loader.Load(t.Context(), source), path.Dir(c.file), "of memory")
			if n := started.Swap(0); n > maxEvaluations {
				t.Errorf("%d folders were evaluated", n)
			}

			files["z/plan.cue"] = clusterFile("good", 2)
			checkRefused(t, loader.Load(t.Context(), source), path.Dir(c.file), "of memory")
			if n := started.Load(); n > 0 {
				t.Errorf("a change elsewhere had %d folders evaluated", n)
			}

			files[c.file] = text(fmt.Sprintf(c.content, "1"))
			fleet := loader.Load(t.Context(), source)
			if len(fleet.Clusters) != users+1 || started.Load() != users {
				t.Errorf("once fixed, %d folders gave %d clusters: %v", started.Load(), len(fleet.Clusters), fleet.Problems)
			}
		})
	}
}

func TestAFoldersOwnRunawayIsNotBlamedOnWhatItShares(t *testing.T) {
	isolated(t, child.NewPool(child.Limits{Time: time.Minute, MemoryBytes: 96 << 20}))
	const head = "package plans\nimport \"plans.local/lib\"\n"
	checkRefused(t, new(Loader).Load(t.Context(), Source{Dir: ".", FS: fstest.MapFS{
		"shared.cue":    text(sharedPlan),
		"lib/lib.cue":   text("package lib\nn: 1"),
		"bad/plan.cue":  text(head + `_n: lib.n + len(("x" * 100000) * 5000)`),
		"good/plan.cue": text(head + "cluster: good: nodes: ctlplane: replicas: lib.n"),
	}}), "bad", "of memory")
}

func TestManyRunawaysCutTheTimeShort(t *testing.T) {
	isolated(t, child.NewPool(child.Limits{Time: 2 * maxEvaluationTime, MemoryBytes: 256 << 20}))
	files := fstest.MapFS{
		"shared.cue":    text(sharedPlan + `#Padding: {times: int, size: len(("x" * 100000) * times)}`),
		"slow/plan.cue": text(endless),
		"z/plan.cue":    clusterFile("good", 1),
	}
	// So many that enough have ended when the slow one starts.
	for i := range maxRunaways + maxEvaluations - 1 {
		files[fmt.Sprintf("s%d/plan.cue", i)] = text("package plans\n_padding: #Padding & {times: 5000}")
	}
	loader, source := new(Loader), Source{Dir: ".", FS: files}
	fleet := loader.Load(t.Context(), source)
	slow := loader.evaluations[job{Dir: "slow", Module: "."}]
	if !strings.Contains(fmt.Sprint(slow.Problems), "was given up after") || fleet.Cluster("good") == nil {
		t.Fatalf("%d clusters, with %v", len(fleet.Clusters), fleet.Problems)
	}
	stands := func() bool { return Secrets{}.open(repo.NewSnapshot(files)).unchanged(slow) }
	if !stands() {
		t.Error("it would be tried again with nothing changed")
	}
	for i := range maxRunaways + maxEvaluations - 1 {
		files[fmt.Sprintf("s%d/plan.cue", i)] = text("package plans")
	}
	if stands() {
		t.Error("it stays refused with the others fixed")
	}
}

func TestACancelledLoadKeepsWhatItFinished(t *testing.T) {
	isolated(t, child.NewPool(child.Limits{Time: time.Hour, MemoryBytes: 4 << 30}))
	files := fstest.MapFS{
		"shared.cue":    text(sharedPlan),
		"a/plan.cue":    text("@extern(embed)\n" + endless + "\n_started: _ @embed(file=started.txt)"),
		"a/started.txt": text(""),
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	loader := new(Loader)
	loader.Load(ctx, Source{Dir: ".", FS: watchedFS{files, func(name string) {
		if name == "a/started.txt" {
			cancel()
		}
	}}})
	if len(loader.evaluations) != 1 || loader.evaluations[job{Dir: ".", Module: "."}] == nil {
		t.Errorf("kept %v, want the top folder's alone", loader.evaluations)
	}
}
