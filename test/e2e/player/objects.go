//go:build lab

package player

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/test/e2e/harness"
)

type fields = harness.Fields

// A kind is one of OpenShift's. All are of the version v1, and in no namespace.
type kind struct{ group, name, spec string }

// anySpec keeps all fields.
const anySpec = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

var (
	// The schema has the part that a client writes to ask for an upgrade, so that a wrong field is dropped or refused.
	clusterVersions = kind{"config.openshift.io", "ClusterVersion", `{type: object, required: [clusterID], properties: {
  clusterID: {type: string}, channel: {type: string}, upstream: {type: string},
  desiredUpdate: {type: object, properties: {
    version: {type: string}, image: {type: string}, force: {type: boolean}, architecture: {type: string, enum: [Multi, ""]}}}}}`}
	clusterOperators = kind{"config.openshift.io", "ClusterOperator", anySpec}
	configPools      = kind{"machineconfiguration.openshift.io", "MachineConfigPool", anySpec}
	etcdOperators    = kind{"operator.openshift.io", "Etcd", anySpec}
)

func (k kind) plural() string { return strings.ToLower(k.name) + "s" }

func (k kind) collection() string { return "/apis/" + k.group + "/v1/" + k.plural() }

func (k kind) path(name string) string { return k.collection() + "/" + name }

func (k kind) create(t *testing.T, api *kubetest.Server, name, spec string) {
	t.Helper()
	api.Create(t, k.collection(), "{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, spec: %s}", k.group, k.name, name, spec)
}

func define(t *testing.T, api *kubetest.Server, kinds ...kind) {
	t.Helper()
	for _, k := range kinds {
		api.Create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
{metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Cluster, names: {plural: %[1]s, kind: %[3]s}, versions: [{
  name: v1, served: true, storage: true, subresources: {status: {}},
  schema: {openAPIV3Schema: {type: object, required: [spec], properties: {spec: %[4]s, status: %[5]s}}}}]}}`,
			k.plural(), k.group, k.name, k.spec, anySpec)
	}
	kubetest.Eventually(t, "OpenShift's kinds are served", func() bool {
		return !slices.ContainsFunc(kinds, func(k kind) bool { return !api.Has(k.collection()) })
	})
}

// A writer sends only what has changed, as a controller does. It collects its errors, since planctl may
// delete a Node at any time, and the next step makes up for them.
type writer struct {
	api    *kubetest.Server
	sent   map[string]string
	since  map[string]condition
	errors []error
}

func (w *writer) do(method, path, body string, as http.Header) bool {
	_, err := w.api.Do(method, path, body, as)
	w.errors = append(w.errors, err)
	return err == nil
}

func (w *writer) read(path string, into any) bool {
	body, err := w.api.Do(http.MethodGet, path, "", nil)
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	w.errors = append(w.errors, err)
	return err == nil
}

func (w *writer) patch(path string, patch fields) {
	body, err := json.Marshal(patch)
	if err != nil {
		w.errors = append(w.errors, err)
	} else if w.sent[path] != string(body) && w.do(http.MethodPatch, path, string(body), nil) {
		w.sent[path] = string(body)
	}
}

func (w *writer) setStatus(path string, status fields, conditions ...condition) {
	for i, c := range conditions {
		key := path + " " + c.Type
		if w.since[key].Status != c.Status {
			c.Since = longAgo()
			w.since[key] = c
		}
		conditions[i].Since = w.since[key].Since
	}
	status["conditions"] = conditions
	w.patch(path+"/status", fields{"status": status})
}

func (w *writer) flush() error {
	err := errors.Join(w.errors...)
	w.errors = nil
	return err
}

// longAgo dates each change a minute back, so that no test waits for operators to stay settled.
func longAgo() string { return time.Now().Add(-time.Minute).UTC().Format(time.RFC3339) }

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	Since   string `json:"lastTransitionTime"`
}

func is(name string, holds bool) condition {
	if holds {
		return condition{Type: name, Status: "True"}
	}
	return condition{Type: name, Status: "False"}
}

func (c condition) because(reason, format string, args ...any) condition {
	c.Reason, c.Message = reason, fmt.Sprintf(format, args...)
	return c
}
