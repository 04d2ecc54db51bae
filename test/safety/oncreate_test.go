package safety

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/planctl/planctl/reconcile/planner"
)

func (p plan) greeting(text string) plan {
	return p.and(fmt.Sprintf(`nodes: worker: {onCreate: ["files"], files: [{path: "/etc/motd", content: %q}]}`, text))
}

func TestAnOnCreateInputRollsNothingAndHoldsNoStage(t *testing.T) {
	longOnly(t)
	stagedScenario(t, soaked, []plan{try.greeting("old"), shop}, func(t *testing.T, w *world) {
		try := try.greeting("new")
		w.push(try.workers(2), shop.newWorkerImage())
		report := w.sync()
		equal(t, "converged", report.Converged(), true)
		equal(t, "the clusters that got a VM", w.rolled(), []string{"try", "shop"})
		outdated := map[string]bool{}
		for _, node := range clusterOf(t, report, "try").Nodes {
			outdated[node.Name] = node.Outdated
		}
		equal(t, "what is outdated", outdated, map[string]bool{"try-ctlplane-0": false, "try-worker-0": true, "try-worker-1": false})
		data := map[string][]byte{}
		for _, g := range w.look().guests {
			data[g.Name] = g.UserData
		}
		equal(t, "whether the new node has the old boot data", bytes.Equal(data["try-worker-0"], data["try-worker-1"]), false)

		// Another change still rolls, and takes it along.
		w.push(try.workers(2).newWorkerImage(), shop.newWorkerImage().newWorkerFlavor())
		report = w.sync()
		held(t, report, "shop", planner.HoldSoak)
		for _, node := range clusterOf(t, report, "try").Nodes {
			equal(t, "whether "+node.Name+" is outdated", node.Outdated, false)
		}
	})
}
