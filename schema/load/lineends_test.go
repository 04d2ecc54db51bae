package load

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLoneCRIsNamed(t *testing.T) {
	clean := map[string]string{
		"cue.mod/module.cue": "module: \"plans.local\"\nlanguage: version: \"v0.17.0\"\n",
		"shared.cue":         sharedPlan,
		"sizes/sizes.cue":    "package sizes\nvoters: 3\n",
		// With CRs, the comment would hide the cluster, and leave a valid plan without it.
		"a/plan.cue": "package plans\n// One cluster.\nimport \"plans.local/sizes\"\ncluster: a: nodes: ctlplane: replicas: sizes.voters\n",
	}
	for saved := range clean {
		files := fstest.MapFS{}
		for name, content := range clean {
			files[name] = text(content)
		}
		mustLoad(t, new(Loader), Source{FS: files, Dir: "."})
		files[saved] = text(strings.ReplaceAll(clean[saved], "\n", "\r"))
		fleet := new(Loader).Load(t.Context(), Source{FS: files, Dir: "."})
		got := fmt.Sprint(fleet.Errors())
		if fleet.Whole || len(fleet.Clusters) > 0 || !strings.Contains(got, "end in CR alone") {
			t.Errorf("%s: whole %t, %d clusters, errors %s", saved, fleet.Whole, len(fleet.Clusters), got)
		}
	}
}
