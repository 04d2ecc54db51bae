package load

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
}

func copyToDisk(t testing.TB, files fstest.MapFS) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func mustOpen(t testing.TB, dir string) Source {
	t.Helper()
	source, err := OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func openCopy(t testing.TB, files fstest.MapFS) Source { return mustOpen(t, copyToDisk(t, files)) }

func TestPositionsAreRightFromTheWorkingDirectory(t *testing.T) {
	top := copyToDisk(t, fstest.MapFS{
		"repo/.git":       text("gitdir: elsewhere"),
		"repo/shared.cue": text(sharedPlan),
		"repo/a/plan.cue": clusterFile("a", 1),
		"shortcut":        link("repo/a"),
	})
	for _, c := range []struct {
		cwd, dir string
		whole    bool
	}{
		{".", "repo", true}, {"repo", ".", true}, {"repo", "a/", false}, {"repo/a", ".", false}, {"repo/a", "..", true},
		{".", "shortcut", false}, {"shortcut", "..", true}, {"repo/a", filepath.Join(top, "repo"), true},
	} {
		t.Chdir(filepath.Join(top, c.cwd))
		fleet := new(Loader).Load(t.Context(), mustOpen(t, c.dir))
		if len(fleet.Clusters) != 1 || fleet.Whole != c.whole {
			t.Fatalf("%+v: %d clusters, whole %v: %v", c, len(fleet.Clusters), fleet.Whole, fleet.Problems)
		}
		if _, err := os.Stat(fleet.Clusters[0].Position.File); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestOpenDirRefusesWhatIsNoFolder(t *testing.T) {
	top := copyToDisk(t, fstest.MapFS{"plan.cue": text(sharedPlan)})
	for _, name := range []string{"plan.cue", "gone"} {
		if _, err := OpenDir(filepath.Join(top, name)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestConfigMapLoads(t *testing.T) {
	fleet := mustLoad(t, new(Loader), openCopy(t, fstest.MapFS{
		"..2026_01_01/shared.cue": text(sharedPlan),
		"..2026_01_01/a/plan.cue": clusterFile("a", 1),
		"..data":                  link("..2026_01_01"),
		"shared.cue":              link("..data/shared.cue"),
		"a":                       link("..data/a"),
	}))
	if fleet.Cluster("a") == nil {
		t.Error("the cluster is missing")
	}
}

func TestNothingOutsideTheRootIsRead(t *testing.T) {
	for name, extra := range map[string]fstest.MapFS{
		"file":   {"repo/a/plan.cue": link("../../outside/plan.cue")},
		"folder": {"repo/a": link("../outside")},
		"circle": {"repo/a/again": link("..")},
		"embed": {"repo/a/image.txt": link("../../outside/image.txt"), "repo/a/plan.cue": text(`@extern(embed)
package plans
cluster: a: nodes: ctlplane: image: _ @embed(file=image.txt, type=text)`)},
		"import": {"repo/.lib": link("../outside"), "repo/cue.mod/pkg/example.com/x": link("../../../../outside"), "repo/a/plan.cue": text(`package plans
import outside "example.com/x:plans"
cluster: outside.cluster`)},
	} {
		extra["repo/shared.cue"] = text(sharedPlan)
		extra["outside/plan.cue"] = clusterFile("canary", 1)
		extra["outside/image.txt"] = text("canary")
		fleet := new(Loader).Load(t.Context(), mustOpen(t, filepath.Join(copyToDisk(t, extra), "repo")))
		if problems := fmt.Sprint(fleet.Problems); fleet.Whole || len(fleet.Clusters) > 0 || len(fleet.Problems) == 0 || strings.Contains(problems, "canary") {
			t.Errorf("%s: whole %v, %d clusters, problems %s", name, fleet.Whole, len(fleet.Clusters), problems)
		}
	}
}
