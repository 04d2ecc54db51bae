package load

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/planctl/planctl/schema"
)

var addresses = cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})

const sharedPlan = `package plans
fleet: name: "acme"
site: east: openstack: cloud: "lab"
cluster: [string]: {site: "east", machine: {image: *"rhcos" | string, flavor: "m1.large"}}
`

func text(content string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(content)} }

func clusterFile(name string, workers int) *fstest.MapFile {
	return text(fmt.Sprintf(`package plans
cluster: %q: {
	network: cidr: "10.0.0.0/16"
	ready: tcp: 6443
	nodes: {bootstrap: until: "ready", ctlplane: replicas: 3, worker: replicas: %d}
}`, name, workers))
}

func mustLoad(t testing.TB, loader *Loader, source Source) *schema.Fleet {
	t.Helper()
	fleet := loader.Load(t.Context(), source)
	if !fleet.Whole {
		t.Fatalf("not whole: %v", fleet.Problems)
	}
	return fleet
}

func TestReloadEvaluatesOnlyWhatChanged(t *testing.T) {
	checkReloads(t)
	isolated(t, testChildren)
	checkReloads(t)
}

func checkReloads(t *testing.T) {
	files := fstest.MapFS{
		"shared.cue":  text(sharedPlan),
		"a/plan.cue":  clusterFile("a", 1),
		"lib/lib.cue": text("package lib\nN: 1"),
		"b/k/one.txt": text("ssh-rsa AAAA"),
		"b/plan.cue": text(`@extern(embed)
package plans
import "plans.local/lib"
_keys: _ @embed(glob="k/*.txt", type=text)
cluster: b: nodes: {ctlplane: {}, worker: {replicas: lib.N, sshKeys: [for key in _keys {key}]}}`),
	}
	source, loader := Source{FS: files, Dir: "."}, new(Loader)
	before := mustLoad(t, loader, source)
	for _, step := range []struct {
		name, file         string
		content            *fstest.MapFile
		evaluated, changed string
	}{
		{"unrelated file", "README.md", text("hello"), "", ""},
		{"own file", "a/plan.cue", clusterFile("a", 2), "a", "a"},
		{"new file", "a/more.cue", text("package plans\ncluster: a: paused: true"), "a", "a"},
		{"import", "lib/lib.cue", text("package lib\nN: 2"), "b", "b"},
		{"embedded file", "b/k/one.txt", text("ssh-rsa BBBB"), "b", "b"},
		{"new embedded file", "b/k/two.txt", text("ssh-rsa CCCC"), "b", "b"},
		{"new sibling", "c/plan.cue", clusterFile("c", 1), "c", "c"},
		{"parent's comment", "shared.cue", text(sharedPlan + "// Hello."), ".abc", ""},
		{"parent's value", "more.cue", text("package plans\ncluster: [_]: machine: image: \"new\""), ".abc", "abc"},
	} {
		files[step.file] = step.content
		cached := maps.Clone(loader.evaluations)
		after := mustLoad(t, loader, source)
		var evaluated, changed string
		for _, dir := range []string{".", "a", "b", "c"} {
			if key := (job{Dir: dir, Module: "."}); cached[key] != loader.evaluations[key] {
				evaluated += dir
			}
			if before.Cluster(dir) != after.Cluster(dir) {
				changed += dir
			}
		}
		if evaluated != step.evaluated || changed != step.changed {
			t.Errorf("%s: evaluated %q and changed %q, want %q and %q", step.name, evaluated, changed, step.evaluated, step.changed)
		}
		if before.Sites["east"] != after.Sites["east"] {
			t.Errorf("%s: the site is a new pointer", step.name)
		}
		if diff := cmp.Diff(mustLoad(t, new(Loader), source), after, addresses); diff != "" {
			t.Errorf("%s: (-fresh +cached):\n%s", step.name, diff)
		}
		before = after
	}
}

func TestEvaluationIsPlainData(t *testing.T) {
	loader := new(Loader)
	mustLoad(t, loader, Source{FS: fstest.MapFS{"shared.cue": text(sharedPlan), "a.cue": clusterFile("a", 1)}, Dir: "."})
	want := loader.evaluations[job{Dir: ".", Module: "."}]
	var got []*evaluation
	if err := json.Unmarshal([]byte(encode(want)), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got[0], addresses); diff != "" {
		t.Error(diff)
	}
}

func TestCancelledLoadIsNoEmptyFleet(t *testing.T) {
	source, loader := Source{FS: fstest.MapFS{"shared.cue": text(sharedPlan), "a/a.cue": clusterFile("a", 1)}, Dir: "."}, new(Loader)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if fleet := loader.Load(ctx, source); fleet.Whole || len(fleet.Errors()) != 1 {
		t.Errorf("whole %v, problems %v", fleet.Whole, fleet.Problems)
	}
	if mustLoad(t, loader, source).Cluster("a") == nil {
		t.Error("the next load lacks the cluster")
	}
}

func TestFingerprints(t *testing.T) {
	const plan = `package plans
fleet: name: "acme"
site: east: openstack: {}
cluster: a: {site: "east", machine: {image: "i", flavor: "f"}, nodes: ctlplane: sshKeys: ["ssh-rsa A x", "ssh-rsa B"]}`
	load := func(plan string) *schema.Cluster {
		return mustLoad(t, new(Loader), Source{FS: fstest.MapFS{"p.cue": text(plan)}, Dir: "."}).Clusters[0]
	}
	original := load(plan)
	for _, edit := range []struct {
		from, to     string
		hash, inputs bool // whether they change
	}{
		{`{image: "i", flavor: "f"}`, "{\n// Hello.\nflavor: \"f\"\nimage: \"i\"}", false, false},
		{`site: "east",`, `site: "east", paused: true, approve: "abc", labels: env: "dev",`, false, false},
		{`cluster: a: {`, `fleet: stages: [{name: "dev"}], cluster: a: {stage: "dev",`, true, false},
		{`site: "east",`, `site: "east", nodes: ctlplane: onCreate: ["sshKeys"],`, true, false},
		{`site: east:`, `fleet: {approve: "abc", freezes: [{from: "2026-12-20"}]}, site: east: paused: true, site: east:`, false, false},
		{`site: "east",`, `site: "east", protect: true,`, true, false},
		{`{image: "i", flavor: "f"}, nodes: ctlplane:`, `{flavor: "f"}, nodes: ctlplane: image: "i", nodes: ctlplane:`, true, false},
		{`"ssh-rsa A x", "ssh-rsa B"`, `"ssh-rsa  B\r\n\r\n ssh-rsa A\tx\r\n"`, true, false},
		{`ssh-rsa B`, `ssh-rsa C`, true, true},
		{`"acme"`, `"other"`, true, true},
		{`cluster: a:`, `cluster: b:`, true, true},
	} {
		edited := load(strings.Replace(plan, edit.from, edit.to, 1))
		hash, inputs := edited.Hash != original.Hash, !cmp.Equal(edited.Sets[0].Machine.Inputs, original.Sets[0].Machine.Inputs)
		if hash != edit.hash || inputs != edit.inputs {
			t.Errorf("%s: hash changed %v, inputs changed %v", edit.to, hash, inputs)
		}
	}
	// Marks in the cloud hold this value: were it to change, an upgrade would replace nodes.
	for _, input := range original.Sets[0].Machine.Inputs {
		if input.Field == "sshKeys" && input.Value != "sha256:be517d27a3ba9716" {
			t.Errorf("sshKeys is %s", input.Value)
		}
	}
}

func TestReloadsKeepTheHeapFlat(t *testing.T) {
	files := fstest.MapFS{"shared.cue": text(sharedPlan)}
	loader, pushes := new(Loader), 0
	heapAfter := func(reloads int) int64 {
		for range reloads {
			pushes++
			files["a/plan.cue"] = clusterFile("a", pushes)
			mustLoad(t, loader, Source{FS: files, Dir: "."})
		}
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	warm := heapAfter(50)
	if growth := heapAfter(1000) - warm; growth > 256<<10 {
		t.Errorf("1,000 reloads grew the heap by %d bytes", growth)
	}
	runtime.KeepAlive(loader)
}

func BenchmarkLoad1000Directories(b *testing.B) {
	files := fstest.MapFS{"shared.cue": text(sharedPlan)}
	for i := range 1000 {
		files[fmt.Sprintf("clusters/c%d/plan.cue", i)] = clusterFile(fmt.Sprint("c", i), 7)
	}
	source := openCopy(b, files)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			mustLoad(b, new(Loader), source)
		}
	})
	b.Run("unchanged", func(b *testing.B) {
		loader := new(Loader)
		mustLoad(b, loader, source)
		for b.Loop() {
			mustLoad(b, loader, source)
		}
	})
}
