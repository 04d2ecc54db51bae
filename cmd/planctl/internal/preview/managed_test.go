package preview

import (
	"strings"
	"testing"
)

func onCAPI(t *testing.T, cluster string) Side {
	return side(t, "", "plan.cue", strings.Replace(shared, "openstack:", "capi:", 1)+"cluster: edge: {"+cluster+"}")
}

func TestClusterAPISite(t *testing.T) {
	for head, want := range map[string]string{
		`nodes: worker: replicas: 20`:                               ``,
		`nodes: worker: replicas: 20, nodes: ctlplane: replicas: 5`: `nodes.ctlplane.replicas 3 -> 5; update release edge`,
		``: `nodes.worker.replicas 20 -> 2; update release edge held budget`,
		`nodes: worker: {replicas: 20, image: "next"}`:               `nodes.worker.image rhcos -> next; update release edge held approval`,
		`nodes: worker: replicas: 20, values: a: 1`:                  `values changes; ? which nodes the change of the chart or its values would replace`,
		`nodes: worker: replicas: 20, nodes: ctlplane: zones: ["a"]`: `nodes.ctlplane.zones (none) -> [a]; update release edge`,
		`nodes: worker: {replicas: 22, image: "next"}`:               `nodes.worker.replicas 20 -> 22; nodes.worker.image rhcos -> next; update release edge held approval; update replicas worker`,
		`state: "absent"`: `state present -> absent; delete release edge`,
	} {
		if got := outcome(onCAPI(t, `nodes: worker: replicas: 20`), onCAPI(t, head)); got != want {
			t.Errorf("%s gives %q, want %q", head, got, want)
		}
	}
}

func TestAnAutoscaledSetOnAClusterAPISite(t *testing.T) {
	const (
		scaled = "autoscale: {min: 2, max: 20}"
		write  = "update release edge"
		atMax  = "; ? nodes.worker: its present size, which the autoscaler picks, so it is counted at its max of 20"
	)
	for _, c := range []struct{ base, head, want string }{
		{scaled, scaled, ""},
		{"replicas: 20", scaled, write},
		{"replicas: 5", scaled, write},
		{scaled, "autoscale: {min: 1, max: 30}", write},
		{scaled, "autoscale: {min: 2, max: 3}", write + " held budget" + atMax},
		{scaled, "replicas: 20", write + atMax},
		{scaled, scaled + `, image: "next"`, write + " held approval" + atMax},
		{scaled, `autoscale: {min: 2, max: 30}, image: "next"`, write + " held approval" + atMax},
	} {
		got := outcome(onCAPI(t, "nodes: worker: {"+c.base+"}"), onCAPI(t, "nodes: worker: {"+c.head+"}"))
		// The changed settings come first, and are the same on any site.
		if i := strings.Index(got, write); got[max(i, 0):] != c.want {
			t.Errorf("from %s to %s gives %q, want %q", c.base, c.head, got, c.want)
		}
	}
}
