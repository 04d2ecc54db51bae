package load

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/planctl/planctl/schema/load/internal/child"
)

// FuzzLoad demands that any file gives a fleet or a problem with a place, and never a crash.
func FuzzLoad(f *testing.F) {
	f.Add(string(clusterFile("a", 1).Data))
	f.Add(`package plans
cluster: a: {template: "ha", loadBalancer: kind: "vm", windows: [{start: "02:00", duration: "1h", days: ["sun"]}]}`)
	f.Add(`package plans
cluster: a: nodes: ctlplane: {retire: ["a-ctlplane-0"], zones: ["x"], disks: [{name: "d", sizeGiB: 1}], taints: ["a=b:NoSchedule"]}`)
	f.Add(`package plans
fleet: {stages: [{name: "a"}, {name: "b", soak: "1d2h"}], approve: ["a.b"], freezes: [{from: "2026-12-20", to: "2027-01-02", timeZone: "Asia/Tokyo"}]}
cluster: a: {stage: "b", labels: env: "x", nodes: ctlplane: onCreate: ["cpus"]}`)
	f.Add("package lib\nsite: x: 1")
	isolated(f, child.NewPool(child.Limits{Time: 2 * time.Second, MemoryBytes: 512 << 20}))
	f.Fuzz(func(t *testing.T, plan string) {
		fleet := new(Loader).Load(t.Context(), Source{FS: fstest.MapFS{"shared.cue": text(sharedPlan), "plan.cue": text(plan)}, Dir: "."})
		for _, problem := range fleet.Problems {
			if problem.File == "" || strings.Contains(problem.Message, "a bug in planctl") || strings.HasPrefix(problem.Message, "could not be evaluated") {
				t.Error(problem)
			}
		}
	})
}
