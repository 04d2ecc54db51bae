package kubetest

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	coreAPI    = "/apis/cluster.x-k8s.io/v1beta1"
	controlAPI = "/apis/controlplane.cluster.x-k8s.io/v1beta1"
	infraGroup = "infrastructure.cluster.x-k8s.io"
)

//go:embed testdata/chart
var chart embed.FS

// Chart returns a small Helm chart that takes planctl's values, and makes the objects that ClusterAPI reads.
func Chart() fs.FS {
	files, _ := fs.Sub(chart, "testdata/chart") // The path is valid.
	return files
}

// ClusterAPI is a management cluster, with a stand-in for Cluster API's controllers that makes
// Machines and no VMs, and one for its webhooks. A write that fails is made up for in its next round.
type ClusterAPI struct {
	*Server
	// HoldDeletes keeps the clusters that are being deleted.
	HoldDeletes atomic.Bool
	created     int
}

// An Object has the fields that the stand-in reads, of any kind.
type Object struct {
	Metadata struct {
		Name, Namespace, DeletionTimestamp string
		Generation                         int
		Finalizers                         []string
		Labels, Annotations                map[string]string
	}
	Spec struct {
		Replicas           int
		Group, ClusterName string
		// A Machine has the first of these, a control plane half of it and the second, and a deployment the third.
		machineSpec
		MachineTemplate machineSpec
		Template        struct{ Spec machineSpec }
	}
	Status struct{ ObservedGeneration int }
}

// A machineSpec is what replaces a Machine when it changes.
type machineSpec struct {
	Version, FailureDomain string
	InfrastructureRef      struct{ Name string }
}

// machines returns the spec that a group asks of its Machines.
func (o Object) machines() machineSpec {
	if o.Spec.Version == "" {
		return o.Spec.Template.Spec
	}
	return machineSpec{Version: o.Spec.Version, InfrastructureRef: o.Spec.MachineTemplate.InfrastructureRef}
}

func (o Object) path(api, plural string) string {
	return api + "/namespaces/" + o.Metadata.Namespace + "/" + plural + "/" + o.Metadata.Name
}

// StartClusterAPI returns a management cluster that is ready. It ends with its test.
func StartClusterAPI(t testing.TB) *ClusterAPI {
	t.Helper()
	s := &ClusterAPI{Server: Start(t)}
	for _, crd := range []struct{ group, kind, subresources string }{
		{"cluster.x-k8s.io", "Cluster", "{}"}, {"cluster.x-k8s.io", "Machine", "{}"},
		{"cluster.x-k8s.io", "MachineDeployment", "{status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}"},
		{"controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "{status: {}}"},
		{infraGroup, "OpenStackCluster", "{}"},
	} {
		plural := strings.ToLower(crd.kind) + "s"
		s.Create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions:
  - {name: v1beta1, served: true, storage: true, subresources: %[4]s, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, plural, crd.group, crd.kind, crd.subresources)
		Eventually(t, plural+" are served", func() bool {
			groups, _ := s.Do(http.MethodGet, "/apis", "", nil)
			return strings.Contains(string(groups), `"`+crd.group+`"`) && s.Has("/apis/"+crd.group+"/v1beta1/"+plural)
		})
	}
	s.startAdmission(t)
	s.startDefaulting(t)
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			s.round()
		}
	}()
	return s
}

// List returns a collection, or nothing if it cannot be read.
func (s *ClusterAPI) List(path string) []Object {
	var page struct{ Items []Object }
	body, _ := s.Do(http.MethodGet, path, "", nil)
	_ = json.Unmarshal(body, &page)
	return page.Items
}

// LoseServer reports a Machine, given by its path, as Cluster API does once its server is deleted: still Running.
func (s *ClusterAPI) LoseServer(t testing.TB, machine string) {
	t.Helper()
	s.Patch(t, machine, `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "NotReady"},
{"type": "InfrastructureReady", "status": "False", "reason": "InstanceDeleted", "message": "The server was unexpectedly deleted"}]}}`)
}

func (s *ClusterAPI) write(method, path, format string, args ...any) {
	_, _ = s.Do(method, path, fmt.Sprintf(format, args...), nil)
}

func (s *ClusterAPI) round() {
	for _, cluster := range s.List(coreAPI + "/clusters") {
		in := "/namespaces/" + cluster.Metadata.Namespace
		switch {
		case cluster.Metadata.DeletionTimestamp != "" && s.HoldDeletes.Load():
		case cluster.Metadata.DeletionTimestamp != "":
			for _, collection := range []string{coreAPI + in + "/machinedeployments", controlAPI + in + "/kubeadmcontrolplanes", coreAPI + in + "/machines"} {
				s.write(http.MethodDelete, collection, "")
			}
			s.write(http.MethodPatch, cluster.path(coreAPI, "clusters"), `{"metadata": {"finalizers": null}}`)
		case len(cluster.Metadata.Finalizers) == 0:
			s.write(http.MethodPatch, cluster.path(coreAPI, "clusters"),
				`{"metadata": {"finalizers": ["example.com/stand-in"]}, "spec": {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}}}`)
		default:
			machines := s.List(coreAPI + in + "/machines")
			for _, g := range s.List(controlAPI + in + "/kubeadmcontrolplanes") {
				machines = s.keep(g, g.path(controlAPI, "kubeadmcontrolplanes"), "control-plane: ''", machines)
			}
			for _, g := range s.List(coreAPI + in + "/machinedeployments") {
				machines = s.keep(g, g.path(coreAPI, "machinedeployments"), "deployment-name: "+g.Metadata.Name, machines)
			}
			for _, m := range machines {
				s.write(http.MethodDelete, m.path(coreAPI, "machines"), "")
			}
		}
	}
}

// keep gives a group its Machines, and returns those that it has no use for.
func (s *ClusterAPI) keep(g Object, path, label string, machines []Object) []Object {
	want := g.machines()
	for range g.Spec.Replicas {
		if i := slices.IndexFunc(machines, func(m Object) bool { return m.Spec.Group == g.Metadata.Name && m.Spec.machineSpec == want }); i >= 0 {
			machines = slices.Delete(machines, i, i+1)
			continue
		}
		s.created++
		s.write(http.MethodPost, coreAPI+"/namespaces/"+g.Metadata.Namespace+"/machines", `
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata: {name: %[1]s-m%[2]d, labels: {cluster.x-k8s.io/%[3]s}}
spec: {clusterName: %[4]s, group: %[1]s, version: %[5]q, failureDomain: %[6]q, infrastructureRef: {name: %[7]q}}
status: {phase: Running, nodeRef: {name: %[1]s-m%[2]d}, addresses: [{type: InternalIP, address: 192.0.2.%[2]d}], conditions: [{type: Ready, status: "True"}]}
`, g.Metadata.Name, s.created, label, g.Metadata.Annotations["meta.helm.sh/release-name"], want.Version, want.FailureDomain, want.InfrastructureRef.Name)
	}
	if g.Status.ObservedGeneration != g.Metadata.Generation {
		s.write(http.MethodPatch, path+"/status", `{"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d}}`, g.Metadata.Generation, g.Spec.Replicas)
	}
	return machines
}
