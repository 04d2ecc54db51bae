package load_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"cuelang.org/go/cue/cuecontext"
	cueload "cuelang.org/go/cue/load"
	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load"
)

func TestThePrintedSchemaServesCUEAndNotPlanctl(t *testing.T) {
	text, err := load.SchemaText()
	if err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile("../../plans/examples/edge/plan.cue")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, edit, want string }{
		{"fleet:", "#Cluster: 1, _helper: 2, fleet:", ""},
		{"worker: replicas", "worker: replcas", "replcas: field not allowed"},
		{"machine: {image", "machine: {imge", "imge: field not allowed"},
		{"sizeGiB: 120", "sizeGiB: 0", "invalid value 0"},
	} {
		files := fstest.MapFS{"plan.cue": {Data: []byte(strings.Replace(string(example), c.old, c.edit, 1))}}
		without := new(load.Loader).Load(t.Context(), load.Source{FS: files, Dir: "."})
		files["a-schema.cue"] = &fstest.MapFile{Data: text}
		if diff := cmp.Diff(without, new(load.Loader).Load(t.Context(), load.Source{FS: files, Dir: "."}), cmp.Comparer(func(a, b *schema.Cluster) bool {
			return a.Hash == b.Hash
		})); diff != "" {
			t.Errorf("%s: the file changes what planctl reads:\n%s", c.edit, diff)
		}

		instance := cueload.Instances([]string{"."}, &cueload.Config{FS: files, Dir: "/"})[0]
		err := cuecontext.New().BuildInstance(instance).Validate()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: CUE says %v; want %q", c.edit, err, c.want)
		}
	}
}
