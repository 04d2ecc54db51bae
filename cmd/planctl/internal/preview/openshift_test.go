package preview

import (
	"regexp"
	"strings"
	"testing"
)

func TestClustersThatPlanctlInstalls(t *testing.T) {
	const (
		block = `loadBalancer: kind: "octavia"
			openshift: {install: *true | bool, version: *"4.22.3" | string, baseDomain: *"example.com" | string, pullSecret: *"secret:a" | string}`
		newer   = `openshift: version: "4.22.5"`
		object  = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
		stays   = ` \(only an install reads it: a cluster that runs stays as it is\)`
		offered = `; \? openshift.version: whether the cluster offers the upgrade to 4.22.5`
		refused = `report cluster edge held immutable`
	)
	plan := strings.Replace(shared, `ready: "running"`, block, 1)
	sides := map[string]Side{"nothing": side(t, `state: "absent"`)}
	load := func(cluster string) Side {
		if _, loaded := sides[cluster]; !loaded {
			sides[cluster] = side(t, "", "plan.cue", plan+"cluster: edge: {"+cluster+"}", "a.yaml", object)
		}
		return sides[cluster]
	}
	for name, c := range map[string]struct{ base, head, want string }{
		"a new one":       {`nothing`, ``, `.*; create assets edge; create node edge-bootstrap(; create node edge-(ctlplane|worker)-\d){5}`},
		"the same":        {``, ``, ``},
		"an upgrade":      {``, newer, `openshift.version 4.22.3 -> 4.22.5; create upgrade 4.22.5 held approval` + offered},
		"one that rolls":  {`nodes: ctlplane: update: "rolling"`, `nodes: ctlplane: update: "rolling", ` + newer, `[^;]*; create upgrade 4.22.5` + offered},
		"a downgrade":     {newer, ``, `[^;]*; report upgrade 4.22.3 held immutable`},
		"more workers":    {``, `nodes: worker: replicas: 3`, `[^;]*; create node edge-worker-2`},
		"more ctlplanes":  {``, `nodes: ctlplane: replicas: 5`, `[^;]*(; create node edge-ctlplane-[34]){2}`},
		"a new image":     {``, `nodes: worker: image: "next"`, `[^;]*(; replace node edge-worker-\d held approval){2}`},
		"the pull secret": {``, `openshift: pullSecret: "secret:b"`, `openshift.pullSecret secret:a -> secret:b` + stays},
		"manifests":       {``, `openshift: manifests: ["a.yaml"]`, `openshift.manifests\[0\] is added` + stays},
		"extra":           {``, `openshift: extra: fips: true`, `openshift.extra changes` + stays},
		"the domain":      {``, `openshift: baseDomain: "example.org"`, `.*openshift.baseDomain example.com -> example.org; .*\? dns: .*`},
		"install comes":   {`openshift: install: false`, ``, `.*openshift.install false -> true; .*` + refused + `.*`},
		"install goes":    {``, `openshift: install: false`, `.*openshift.install true -> false; .*` + refused + `.*`},
	} {
		if got := outcome(load(c.base), load(c.head)); !regexp.MustCompile("^(?:" + c.want + ")$").MatchString(got) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
