package load_test

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/planctl/planctl/schema/load"
)

func TestAClustersStepsFollowItsTemplates(t *testing.T) {
	fleet := new(load.Loader).Load(t.Context(), load.Source{Dir: ".", FS: fstest.MapFS{
		"fleet.cue": {Data: []byte(`package plans

fleet: name: "acme"
site: east: openstack: cloud: "lab"
collection: ours: path: "templates"`)},
		"templates/edge.cue": {Data: []byte(`package plans

template: edge: {
	title: "Edge"
	cluster: {
		nodes: ctlplane: {image: "rhcos", flavor: "m1.large"}
		postInstall: ["first.yaml"]
	}
}`)},
		"templates/first.yaml": {Data: []byte(`{apiVersion: v1, kind: Namespace, metadata: {name: first}}`)},
		"a/plan.cue": {Data: []byte(`package plans

cluster: [string]: {site: "east", template: "ours/edge", kubeconfig: "secret:kubeconfig"}
cluster: plain: {}
cluster: more: postInstall: ["second.yaml"]`)},
		"a/second.yaml": {Data: []byte(`{apiVersion: v1, kind: Namespace, metadata: {name: second}}`)},
	}})
	if !fleet.Whole {
		t.Fatal(fleet.Problems)
	}
	for name, want := range map[string][]string{"plain": {"templates/first.yaml"}, "more": {"templates/first.yaml", "a/second.yaml"}} {
		var got []string
		for _, step := range fleet.Cluster(name).Kubernetes.PostInstall {
			got = append(got, step.Path)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the steps %v, want %v", name, got, want)
		}
	}
}
