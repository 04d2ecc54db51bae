package preview

import (
	"strings"
	"testing"
)

func TestClusterAPISite(t *testing.T) {
	onCAPI := func(cluster string) Side {
		return side(t, "", "plan.cue", strings.Replace(shared, "openstack:", "capi:", 1)+"cluster: edge: {"+cluster+"}")
	}
	for head, want := range map[string]string{
		`nodes: worker: replicas: 20`:                               ``,
		`nodes: worker: replicas: 20, nodes: ctlplane: replicas: 5`: `nodes.ctlplane.replicas 3 -> 5; update release edge`,
		``: `nodes.worker.replicas 20 -> 2; update release edge held budget`,
		`nodes: worker: {replicas: 20, image: "next"}`:               `nodes.worker.image rhcos -> next; update release edge held approval`,
		`nodes: worker: replicas: 20, values: a: 1`:                  `values changes; ? which nodes the change of the chart or its values would replace`,
		`nodes: worker: replicas: 20, nodes: ctlplane: zones: ["a"]`: `nodes.ctlplane.zones (none) -> [a]; update release edge`,
		`nodes: worker: {replicas: 22, image: "next"}`:               `nodes.worker.replicas 20 -> 22; nodes.worker.image rhcos -> next; update release edge held approval; update replicas worker`,
		`state: "absent"`: `absent false -> true; delete release edge`,
	} {
		if got := outcome(onCAPI(`nodes: worker: replicas: 20`), onCAPI(head)); got != want {
			t.Errorf("%s gives %q, want %q", head, got, want)
		}
	}
}
