package plans_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/planctl/planctl/schema/load"
)

func checkLoads(t *testing.T, source load.Source) {
	t.Helper()
	fleet := new(load.Loader).Load(t.Context(), source)
	if len(fleet.Problems) > 0 || len(fleet.Clusters) == 0 || !fleet.Whole {
		t.Errorf("%s: %d clusters, whole %v, problems %v", source.Prefix, len(fleet.Clusters), fleet.Whole, fleet.Problems)
	}
}

// Each folder of examples is a repository of its own.
func TestExamplesLoad(t *testing.T) {
	examples, err := filepath.Glob("examples/*")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, dir := range examples {
		checkLoads(t, load.Source{FS: os.DirFS(dir), Dir: ".", Prefix: dir})
	}
}

func TestPlansInTheReferenceLoad(t *testing.T) {
	var page []byte
	for _, name := range []string{"reference/plans", "how-to/templates"} {
		text, err := os.ReadFile("../docs/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		page = append(page, text...)
	}
	plans := regexp.MustCompile("(?s)```cue\r?\n(package plans.*?)```").FindAllSubmatch(page, -1)
	if len(plans) == 0 {
		t.Fatal("the reference has no complete plan")
	}
	for _, plan := range plans {
		checkLoads(t, load.Source{FS: fstest.MapFS{"plans.md.cue": {Data: plan[1]}}, Dir: "."})
	}
}
