package kubetest

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

const boundsPrefix = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"

// bounds returns those that the autoscaler reads from a MachineDeployment.
func (o Object) bounds() (least, most int, found bool) {
	least, noMin := strconv.Atoi(o.Metadata.Annotations[boundsPrefix+"min-size"])
	most, noMax := strconv.Atoi(o.Metadata.Annotations[boundsPrefix+"max-size"])
	return least, most, noMin == nil && noMax == nil
}

// Autoscale scales a MachineDeployment, given by its path, as the autoscaler does: by its subresource, and within its bounds.
func (s *ClusterAPI) Autoscale(t testing.TB, deployment string, replicas int) {
	t.Helper()
	var o Object
	if err := json.Unmarshal(s.must(t, http.MethodGet, deployment, ""), &o); err != nil {
		t.Fatal(err)
	}
	if least, most, found := o.bounds(); !found || replicas < least || replicas > most {
		t.Fatalf("the autoscaler would not give %s %d replicas: its annotations are %v", deployment, replicas, o.Metadata.Annotations)
	}
	s.Patch(t, deployment+"/scale?fieldManager=cluster-autoscaler", `{"spec": {"replicas": %d}}`, replicas)
}

// defaultReplicas is Cluster API's webhook for a MachineDeployment without replicas. That gets the count
// nearest to its old one that its bounds allow, or 1 if it has none.
func defaultReplicas(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID               string
			Object, OldObject Object
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	replicas := 1
	if least, most, found := review.Request.Object.bounds(); found {
		replicas = min(max(review.Request.OldObject.Spec.Replicas, least), most)
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/spec/replicas", "value": %d}]`, replicas)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{
		"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"response": map[string]any{"uid": review.Request.UID, "allowed": true, "patchType": "JSONPatch", "patch": patch},
	})
}

// startDefaulting returns once the API server calls defaultReplicas.
func (s *ClusterAPI) startDefaulting(t testing.TB) {
	t.Helper()
	pair, err := tls.X509KeyPair(s.Authority.Issue(t, "webhook", time.Now().Add(24*time.Hour)))
	if err != nil {
		t.Fatal(err)
	}
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(defaultReplicas))
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	webhook.StartTLS()
	t.Cleanup(webhook.Close)
	s.Create(t, admissionAPI+"/mutatingwebhookconfigurations", `
metadata: {name: defaults}
webhooks:
- name: default.machinedeployment.cluster.x-k8s.io
  clientConfig: {url: %q, caBundle: %q}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [machinedeployments]}]
  matchConditions: [{name: unset, expression: "!has(object.spec.replicas)"}]
  admissionReviewVersions: [v1]
  sideEffects: None
`, webhook.URL, base64.StdEncoding.EncodeToString(s.Authority.Cert))
	Eventually(t, "the webhook is in force", func() bool {
		answer, _ := s.Do(http.MethodPost, coreAPI+"/namespaces/default/machinedeployments?dryRun=All",
			"{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, metadata: {name: probe}, spec: {}}", nil)
		return strings.Contains(string(answer), `"replicas":1`)
	})
}
