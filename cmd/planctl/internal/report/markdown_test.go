package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/reconcile"
	"github.com/planctl/planctl/reconcile/planner"
	"github.com/planctl/planctl/schema"
)

func TestALongCommentFitsAndKeepsWhatIsDestructive(t *testing.T) {
	result := Result{Fleet: &schema.Fleet{}}
	add := func(name string, verb planner.Verb) {
		action := planner.Action{Verb: verb, Key: providers.Key{Kind: providers.KindNode, Name: name}, Reason: "a reason"}
		plan := planner.Plan{Cluster: name, Actions: []planner.Action{action}}
		result.Report.Clusters = append(result.Report.Clusters, reconcile.ClusterReport{Plan: plan, Observed: true})
	}
	for i := range 2000 {
		add(fmt.Sprint("c", i), planner.Create)
	}
	add("last", planner.Delete)
	text := result.Markdown()
	if len(text) > 65_536 || !strings.Contains(text, "**delete** `node last`") || !strings.Contains(text, "\n**Cut short: ") {
		t.Errorf("%d bytes, which end: %s", len(text), text[len(text)-200:])
	}
}
