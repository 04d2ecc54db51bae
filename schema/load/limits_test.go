package load

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/child"
	"github.com/planctl/planctl/schema/load/internal/repo"
)

var testChildren *child.Pool

func TestMain(m *testing.M) {
	Isolate()
	testChildren, children = children, nil
	os.Exit(m.Run())
}

func isolated(t testing.TB, pool *child.Pool) {
	children = pool
	t.Cleanup(func() { children = nil })
}

// BasePlan is added to an archive whose comment has the line "base".
const BasePlan = `package plans

fleet: name: "acme"
site: east: openstack: cloud: "lab"
cluster: [string]: {
	site: *"east" | string
	machine: {image: *"rhcos" | string, flavor: *"m1.large" | string}
}
`

// LoadBothWays loads in this process, and demands the very same fleet from a child.
func LoadBothWays(t *testing.T, secrets Secrets, source Source) *schema.Fleet {
	t.Helper()
	fleet := (&Loader{Secrets: secrets}).Load(t.Context(), source)
	children = testChildren
	defer func() { children = nil }()
	if fromChild := (&Loader{Secrets: secrets}).Load(t.Context(), source); !reflect.DeepEqual(fleet, fromChild) {
		t.Errorf("the fleets differ (-here +from a child):\n%s", cmp.Diff(fleet, fromChild, addresses))
	}
	return fleet
}

const (
	endless = `package plans
import "list"
_n: list.Range(0, 1000, 1)
_all: [for a in _n for b in _n for c in _n for d in _n if a+b+c+d < 0 {a}]`
	greedy = `package plans
_a: "x" * 100000
_b: "\(_a)\(_a)\(_a)\(_a)\(_a)\(_a)\(_a)\(_a)"
_c: "\(_b)\(_b)\(_b)\(_b)\(_b)\(_b)\(_b)\(_b)"
_d: "\(_c)\(_c)\(_c)\(_c)\(_c)\(_c)\(_c)\(_c)"
_e: "\(_d)\(_d)\(_d)\(_d)\(_d)\(_d)\(_d)\(_d)"
_f: "\(_e)\(_e)\(_e)\(_e)\(_e)\(_e)\(_e)\(_e)"`
)

func checkRefused(t *testing.T, fleet *schema.Fleet, file, message string) {
	t.Helper()
	errors := fleet.Errors()
	if len(errors) != 1 || errors[0].File != file || !strings.Contains(errors[0].Message, message) {
		t.Errorf("the errors are %v, want one for %s with %q", errors, file, message)
	}
	if fleet.Whole || len(fleet.Clusters) != 1 || fleet.Cluster("good") == nil {
		t.Errorf("whole %v with %d clusters, want only the good one", fleet.Whole, len(fleet.Clusters))
	}
}

func TestARunawayHoldsBackOnlyItsFolder(t *testing.T) {
	for _, c := range []struct {
		plan, message string
		limits        child.Limits
	}{
		{endless, "processor time", child.Limits{Time: 2 * time.Second, MemoryBytes: 4 << 30}},
		{greedy, "of memory", child.Limits{Time: time.Minute, MemoryBytes: 96 << 20}},
	} {
		isolated(t, child.NewPool(c.limits))
		files := fstest.MapFS{
			"shared.cue": text(sharedPlan), "good/plan.cue": clusterFile("good", 1),
			"bad/plan.cue": text(c.plan), "bad/below/plan.cue": clusterFile("below", 1),
		}
		source, loader, bad := Source{FS: files, Dir: "."}, new(Loader), job{Dir: "bad", Module: "."}
		checkRefused(t, loader.Load(t.Context(), source), "bad", c.message)

		refusal := loader.evaluations[bad]
		files["good/plan.cue"] = clusterFile("good", 2)
		checkRefused(t, loader.Load(t.Context(), source), "bad", c.message)
		if loader.evaluations[bad] != refusal {
			t.Error("a change to another folder had the runaway evaluated again")
		}
		if c.plan == greedy {
			problems := ReadCatalog(t.Context(), source).Problems
			if !slices.Equal(problems, refusal.Problems) {
				t.Errorf("the catalog's problems are %v", problems)
			}
		}
		files["bad/plan.cue"] = clusterFile("fixed", 1)
		if fleet := mustLoad(t, loader, source); len(fleet.Clusters) != 3 {
			t.Errorf("once fixed, there are %d clusters", len(fleet.Clusters))
		}
	}
}

func TestCancellingEndsTheChild(t *testing.T) {
	isolated(t, child.NewPool(child.Limits{Time: time.Hour, MemoryBytes: 4 << 30}))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	in := Secrets{}.open(repo.NewSnapshot(fstest.MapFS{"plan.cue": text(endless)}))
	if e := in.run(ctx, job{Dir: ".", Module: "."}, nil); !e.Retry || len(e.Problems) != 1 {
		t.Errorf("retry %v, problems %v", e.Retry, e.Problems)
	}
}

func TestChildrenFetchThroughTheParent(t *testing.T) {
	plan := fmt.Sprintf(`package plans
collection: ours: {git: "https://git.example.com/t.git", commit: %q}
cluster: good: template: "ours/one"`, strings.Repeat("a", 40))
	source := Source{FS: fstest.MapFS{"shared.cue": text(sharedPlan), "a/plan.cue": text(plan)}, Dir: "."}
	if fleet := LoadBothWays(t, Secrets{}, source); fleet.Whole {
		t.Error("whole without the collection")
	}
	source.Fetch = func(context.Context, string, string) (fs.FS, error) {
		return fstest.MapFS{"t.cue": text("package plans\ntemplate: one: {title: \"One\", cluster: nodes: ctlplane: replicas: 3}")}, nil
	}
	if fleet := LoadBothWays(t, Secrets{}, source); !fleet.Whole {
		t.Error(fleet.Problems)
	}
}

func TestAFileFromChildrenIsHeldOnce(t *testing.T) {
	isolated(t, testChildren)
	fleet := mustLoad(t, new(Loader), Source{Dir: ".", FS: fstest.MapFS{
		"shared.cue": text(sharedPlan + `cluster: [string]: nodes: worker: ignition: "w.ign"`),
		"w.ign":      text(`{"ignition": {"version": "3.2.0"}}`),
		"a/plan.cue": text("package plans\ncluster: a: nodes: ctlplane: {}"),
		"b/plan.cue": text("package plans\ncluster: b: nodes: ctlplane: {}"),
	}})
	a, _ := fleet.Cluster("a").Set("worker").Machine.Ignition.Bytes()
	b, _ := fleet.Cluster("b").Set("worker").Machine.Ignition.Bytes()
	if len(a) == 0 || len(b) == 0 || &a[0] != &b[0] {
		t.Error("each cluster has a copy of its own")
	}
}

// crowdedFS has a folder with more files than a repository may have.
type crowdedFS struct{ fstest.MapFS }

func (c crowdedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := c.MapFS.ReadDir(name)
	if name == "vendor" {
		entries = slices.Repeat(entries, 200_001)
	}
	return entries, err
}

func TestSizeLimits(t *testing.T) {
	for _, c := range []struct{ file, content, blamed, message string }{
		{"bad/plan.cue", "cluster: a: nodes: {ctlplane: {}, worker: replicas: 1000000000}", "bad/plan.cue", "from 0 to 5000"},
		{"bad/plan.cue", `cluster: a: nodes: {ctlplane: {}, for n in ["x", "y"] {(n): {role: "worker", replicas: 5000}}}`, "bad/plan.cue", "a cluster may have 10000"},
		{"bad/plan.cue", `import "list"
for n in list.Range(0, 25, 1) {cluster: "c\(n)": {network: existing: "n", nodes: {ctlplane: {}, worker: replicas: 5000}}}`, "bad/plan.cue", "more than 100000 nodes"},
		{"bad/plan.cue", strings.Repeat("\n", 16<<20), "bad/plan.cue", "larger than 16 MiB"},
		{"vendor/a.txt", "", "vendor", "200000 files and folders"},
	} {
		files := fstest.MapFS{"shared.cue": text(sharedPlan), "good/plan.cue": clusterFile("good", 1), c.file: text("package plans\n" + strings.Replace(c.content, "cluster: a: nodes", `cluster: a: network: existing: "n", cluster: a: nodes`, 1))}
		checkRefused(t, new(Loader).Load(t.Context(), Source{FS: crowdedFS{files}, Dir: "."}), c.blamed, c.message)
	}
}
