package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/schema"
)

// liveObjects are those of newWorld, with a second group of workers for a test that has zones.
const liveObjects = `---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: edge}, spec: {clusterNetwork: {pods: {cidrBlocks: [172.16.0.0/13]}}}}
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: OpenStackCluster, metadata: {name: infra}}
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, metadata: {name: edge-control-plane}, spec: {version: v1.31.2,
  machineTemplate: {infrastructureRef: {apiVersion: v1alpha7, name: control-1}, nodeDrainTimeout: 5m},
  kubeadmConfigSpec: {files: [one], clusterConfiguration: {dns: {imageTag: old}}}}}
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, metadata: {name: edge-worker}, spec: {template: {spec: {
  infrastructureRef: {name: worker-1}, bootstrap: {configRef: {name: join-1}}, nodeDrainTimeout: 5m}}}}
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, metadata: {name: edge-worker-z2}, spec: {template: {spec: {failureDomain: az2}}}}
`

// A bench is a world whose Helm prints what a test says, and whose API server takes only dry runs.
type bench struct {
	*world
	session
	dir string
	// verdict is the API server's on the OpenStackCluster. Its zero value admits it.
	verdict metav1.Status
	// reader is true if the login may not write.
	reader bool
	// only and context are the observation's.
	only    []string
	context func() context.Context
}

func newBench(t *testing.T) *bench {
	b := &bench{world: newWorld(t), dir: t.TempDir(), context: t.Context}
	b.session = withHelm(t, fmt.Sprintf("cd '%s'; echo $1 >>runs; test ! -e first || . ./first; echo 'Pulled: a chart'; cat rendered", b.dir))
	b.renders()
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	clients, err := newClients(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	b.clients = clients
	b.observed = func(inv *inventory, plans []*schema.Cluster) {
		inv.connection = b.connection
		b.tryWrites(b.context(), inv, providers.Scope{Clusters: plans, Only: b.only})
	}
	return b
}

// renders has the chart give liveObjects, with some pairs of texts replaced.
func (b *bench) renders(edits ...string) {
	if err := os.WriteFile(filepath.Join(b.dir, "rendered"), []byte(strings.NewReplacer(edits...).Replace(liveObjects)), 0o600); err != nil {
		b.t.Fatal(err)
	}
}

// runs lists Helm's commands so far.
func (b *bench) runs() string {
	text, _ := os.ReadFile(filepath.Join(b.dir, "runs"))
	return strings.Join(strings.Fields(string(text)), " ")
}

func (b *bench) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch name := path.Base(r.URL.Path); {
	case name == "v1beta1":
		var list metav1.APIResourceList
		for _, kind := range []string{"Cluster", "OpenStackCluster", "KubeadmControlPlane", "MachineDeployment"} {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: true})
		}
		_ = json.NewEncoder(w).Encode(list)
	case name == accessReviews.Resource:
		fmt.Fprintf(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": %t}}`, !b.reader)
	case name == "secrets" || name == "machinedeployments":
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
		list.ResourceVersion, list.Items = "1", []metav1.PartialObjectMetadata{{ObjectMeta: b.revisions[0].ObjectMeta}}
		_ = json.NewEncoder(w).Encode(list)
	case r.Method == http.MethodGet:
		for document := range strings.SplitSeq(liveObjects, "---\n") {
			if object, _ := yaml.YAMLToJSON([]byte(document)); strings.Contains(document, "metadata: {name: "+name+"}") {
				_, _ = w.Write(object)
				return
			}
		}
		http.NotFound(w, r)
	case r.URL.Query().Get("dryRun") != metav1.DryRunAll:
		b.t.Errorf("a trial writes: %s %s", r.Method, r.URL)
	case name == "infra" && b.verdict.Code != 0:
		w.WriteHeader(int(b.verdict.Code))
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": %q}`, b.verdict.Code, b.verdict.Message)
	default:
		_, _ = io.Copy(w, r.Body)
	}
}

func TestTheDiffFollowsTheDryRun(t *testing.T) {
	const (
		passed    = ": values.apiServer (none) -> (hidden)"
		keepsAll  = "update release: keeps 3 ctlplanes" + passed + "; keeps 12 workers" + passed
		ctlplanes = "update release: replaces 3 ctlplanes" + passed + "; keeps 12 workers" + passed + " [approval]"
		workers   = "update release: keeps 3 ctlplanes" + passed + "; replaces 12 workers" + passed + " [approval]"
		everyNode = "update release: replaces 3 ctlplanes" + passed + "; replaces 12 workers" + passed
	)
	for name, c := range map[string]struct {
		edits, renders []string
		verdict        metav1.Status
		want           string
	}{
		"no group changes":          {want: keepsAll},
		"fields that change inside": {renders: []string{"5m", "9m", "imageTag: old", "imageTag: new", "v1alpha7", "v1beta1"}, want: keepsAll},
		"the ctlplanes' version":    {renders: []string{"v1.31.2", "v1.31.3"}, want: ctlplanes},
		"the ctlplanes' template":   {renders: []string{"control-1", "control-2"}, want: ctlplanes},
		"the ctlplanes' kubeadm":    {renders: []string{"[one]", "[two]"}, want: ctlplanes},
		"the workers' template":     {renders: []string{"worker-1", "worker-2"}, want: workers},
		"the workers' kubeadm":      {renders: []string{"join-1", "join-2"}, want: workers},
		"a group is renamed":        {renders: []string{"{name: edge-worker}", "{name: other}"}, want: workers},
		"the Cluster is renamed":    {renders: []string{"{name: edge}", "{name: other}"}, want: everyNode + " [approval]"},
		"ctlplane zones": {
			edits: []string{"{replicas: 3}", `{replicas: 3, zones: ["az1"]}`},
			want: "update release: keeps 3 ctlplanes: zones (none) -> az1\n" +
				"Cluster API moves no ctlplane for new zones: m0, m1, m2 will be placed by them only when next replaced",
		},
		"a scale undoes an edit by hand": {
			edits: []string{"12", "13"}, renders: []string{"worker-1", "worker-2"},
			want: "update release: replaces 13 workers: the template of edge-worker as it is now -> the chart's [approval]\n" +
				"update replicas: worker 12 -> 13" + ahead,
		},
		"a webhook refuses": {
			verdict: metav1.Status{Code: http.StatusForbidden, Message: "spec: Forbidden: cannot be modified"},
			want:    keepsAll + " [preflight]\nthe management cluster refuses OpenStackCluster infra, so change the plan: spec: Forbidden: cannot be modified",
		},
		"the pod range": {
			renders: []string{"172.16.", "10.64."},
			want:    keepsAll + " [preflight]\n" + fixedRanges,
		},
		"a webhook is down": {verdict: metav1.Status{Code: http.StatusInternalServerError, Message: "failed calling webhook"}, want: everyNode + " [blocked]"},
		"no manifests":      {renders: []string{"apiVersion: cluster", "nonsense: cluster"}, want: everyNode + " [blocked]"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.renders(c.renders...)
			b.verdict = c.verdict
			if c.edits == nil {
				c.edits = []string{onSite, onSite + `, values: apiServer: loadBalancerProvider: "ovn"`}
			}
			plan := b.plan(loadFleet(t, c.edits...), "")
			if got := describe(plan); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if approvable := strings.Contains(c.want, "[approval]"); approvable != (plan.Digest != "") {
				t.Errorf("the digest is %q", plan.Digest)
			}
		})
	}
}

func TestOneNewZoneReplacesOnlyItsWorkers(t *testing.T) {
	b := newBench(t)
	b.revisions = nil
	b.addRevision(statusDeployed, "12}", `12, zones: ["az1", "az2"]}`)
	b.deployments[0].Spec.Replicas = 6
	b.deployments = append(b.deployments, b.deployments[0])
	b.deployments[1].Metadata.Name = "edge-worker-z2"
	for _, m := range b.machines[9:] {
		m.Metadata.Labels[labelDeployment] = "edge-worker-z2"
	}
	b.renders("az2", "az3")
	plan, outdated := b.plan(loadFleet(t, "12}", `12, zones: ["az1", "az3"]}`), ""), 0
	for _, node := range plan.Nodes {
		if node.Outdated {
			outdated++
		}
	}
	if got := describe(plan); got != "update release: replaces 6 workers: zones az1, az2 -> az1, az3 [approval]" || outdated != 6 {
		t.Errorf("%s, with %d nodes outdated", got, outdated)
	}
}

func TestHelmRunsOnceForEachWriteThatIsDue(t *testing.T) {
	b := newBench(t)
	for _, step := range []struct {
		what  string
		edits []string
		do    func()
		runs  int
	}{
		{what: "at rest"},
		{what: "an immutable field", edits: []string{"12", "13", onSite, onSite + `, network: cidr: "10.1.0.0/24"`}},
		{what: "a teardown", edits: []string{onSite, absent}},
		{what: "a change", edits: []string{"12", "13"}, runs: 1},
		{what: "the same change", edits: []string{"12", "13"}, runs: 1},
		{what: "an edit of a group", edits: []string{"12", "13"}, do: func() { b.deployments[0].Metadata.Generation++ }, runs: 2},
		{what: "a dropped set", edits: []string{"nodes: worker: {replicas: 12}", ""}, runs: 3},
		{what: "a failure", edits: []string{"12", "14"}, do: func() { b.verdict.Code = http.StatusBadGateway }, runs: 4},
		{what: "right after it", edits: []string{"12", "14"}, runs: 4},
		{what: "a while after it", edits: []string{"12", "14"}, do: b.ageTrial, runs: 5},
	} {
		if step.do != nil {
			step.do()
		}
		b.plan(loadFleet(t, step.edits...), "")
		if got := strings.Count(b.runs(), "template"); got != step.runs {
			t.Fatalf("%s: Helm has run %d times, want %d", step.what, got, step.runs)
		}
	}
}

func (b *bench) ageTrial() {
	last, _ := b.lastTrials.Load("edge")
	last.(*trial).at = last.(*trial).at.Add(-recent)
}

func TestAnOldTrialIsRepeatedBeforeItsWrite(t *testing.T) {
	for want, meanwhile := range map[string]func(*bench){
		"":                         func(*bench) {},
		"would now replace":        func(b *bench) { b.renders("control-1", "control-2") },
		"refuses OpenStackCluster": func(b *bench) { b.verdict.Code = http.StatusUnprocessableEntity },
		"cannot be tried":          func(b *bench) { b.verdict.Code = http.StatusBadGateway },
	} {
		b := newBench(t)
		spec := b.plan(loadFleet(t, "12", "13"), "").Actions[0].Resource.Spec.(releaseSpec)
		meanwhile(b)
		b.ageTrial()
		err := b.upgrade(t.Context(), providers.Object{Key: releaseKey("edge")}, spec)
		if strings.HasSuffix(b.runs(), "upgrade") != (want == "") {
			t.Errorf("with %q, Helm has run: %s", want, b.runs())
		}
		if want == "" && err != nil || want != "" && (!errors.Is(err, providers.ErrRefused) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %s", err, cmp.Or(want, "no error"))
		}
	}
}
