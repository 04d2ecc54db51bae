package load

import (
	"testing"
	"testing/fstest"
)

func TestAFolderIsTheWholeFleetUnlessAPlanMayLieOutsideIt(t *testing.T) {
	printed, err := SchemaText()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir, outside string
		file         *fstest.MapFile
		whole        bool
	}{
		{"plans", "README.md", text("words"), true},
		{"ops/plans", "ops/lib/sizes.cue", text("package sizes\n\nlarge: 8\n"), true},
		{"plans", ".old/plan.cue", clusterFile("b", 1), true},
		{"plans", "latest", link("plans"), true},
		{"plans", "schema.cue", text(string(printed)), true},
		{"plans", "defaults.cue", text("package plans\n"), false},
		{"plans", "plans2/plan.cue", clusterFile("b", 1), false},
		{"ops/plans", "team/deep/plan.cue", clusterFile("b", 1), false},
		{".ops/plans", ".ops/more/plan.cue", clusterFile("b", 1), false},
		{"plans", "more/PLAN.CUE", clusterFile("b", 1), false},
		{"plans", "more/plan.cue", text("package plan\n\ncluster: b: {}\n"), false},
		{"plans", "more/plan.cue", text("not CUE {"), false},
		{"plans", "more/plan.cue", link("gone"), false},
	} {
		files := fstest.MapFS{c.dir + "/shared.cue": text(sharedPlan), c.dir + "/a/plan.cue": clusterFile("a", 1), c.outside: c.file}
		fleet := new(Loader).Load(t.Context(), Source{FS: files, Dir: c.dir})
		if fleet.Whole != c.whole || len(fleet.Clusters) != 1 || len(fleet.Errors()) > 0 {
			t.Errorf("%s beside %s: whole %v, %d clusters, errors %v", c.dir, c.outside, fleet.Whole, len(fleet.Clusters), fleet.Errors())
		}
	}
}
