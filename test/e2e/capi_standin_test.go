//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planctl/planctl/internal/kubetest"
)

const (
	coreAPI    = "/apis/cluster.x-k8s.io/v1beta1"
	controlAPI = "/apis/controlplane.cluster.x-k8s.io/v1beta1"
)

// A standIn plays Cluster API's controllers for the objects of testdata/chart. A write that
// fails is made up for in its next round.
type standIn struct {
	*kubetest.Server
	// lingers keeps the clusters that are being deleted.
	lingers atomic.Bool
	born    int
}

type capiObject struct {
	Metadata struct {
		Name, Namespace, DeletionTimestamp string
		Generation                         int
		Finalizers                         []string
		Labels, Annotations                map[string]string
	}
	Spec struct {
		Replicas                    int
		Machine, Group, ClusterName string
	}
	Status struct{ ObservedGeneration int }
}

func (o capiObject) path(api, plural string) string {
	return api + "/namespaces/" + o.Metadata.Namespace + "/" + plural + "/" + o.Metadata.Name
}

func startStandIn(t *testing.T) *standIn {
	s := &standIn{Server: kubetest.Start(t)}
	for _, crd := range []struct{ group, kind, subresources string }{
		{"cluster.x-k8s.io", "Cluster", "{}"}, {"cluster.x-k8s.io", "Machine", "{}"},
		{"cluster.x-k8s.io", "MachineDeployment", "{status: {}}"}, {"controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "{status: {}}"},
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
		kubetest.Eventually(t, plural+" are served", func() bool { return s.Has("/apis/"+crd.group) && s.Has("/apis/"+crd.group+"/v1beta1/"+plural) })
	}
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

func (s *standIn) list(path string) []capiObject {
	var page struct{ Items []capiObject }
	body, _ := s.Do(http.MethodGet, path, "", nil)
	_ = json.Unmarshal(body, &page)
	return page.Items
}

func (s *standIn) write(method, path, format string, args ...any) {
	_, _ = s.Do(method, path, fmt.Sprintf(format, args...), nil)
}

func (s *standIn) round() {
	for _, cluster := range s.list(coreAPI + "/clusters") {
		in := "/namespaces/" + cluster.Metadata.Namespace
		switch {
		case cluster.Metadata.DeletionTimestamp != "" && s.lingers.Load():
		case cluster.Metadata.DeletionTimestamp != "":
			for _, collection := range []string{coreAPI + in + "/machinedeployments", controlAPI + in + "/kubeadmcontrolplanes", coreAPI + in + "/machines"} {
				s.write(http.MethodDelete, collection, "")
			}
			s.write(http.MethodPatch, cluster.path(coreAPI, "clusters"), `{"metadata": {"finalizers": null}}`)
		case len(cluster.Metadata.Finalizers) == 0:
			s.write(http.MethodPatch, cluster.path(coreAPI, "clusters"),
				`{"metadata": {"finalizers": ["example.com/stand-in"]}, "spec": {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}}}`)
		default:
			machines := s.list(coreAPI + in + "/machines")
			for _, g := range s.list(controlAPI + in + "/kubeadmcontrolplanes") {
				machines = s.keep(g, g.path(controlAPI, "kubeadmcontrolplanes"), "control-plane: ''", machines)
			}
			for _, g := range s.list(coreAPI + in + "/machinedeployments") {
				machines = s.keep(g, g.path(coreAPI, "machinedeployments"), "deployment-name: "+g.Metadata.Name, machines)
			}
			for _, m := range machines {
				s.write(http.MethodDelete, m.path(coreAPI, "machines"), "")
			}
		}
	}
}

// keep gives a group its Machines, and returns those that it has no use for.
func (s *standIn) keep(g capiObject, path, label string, machines []capiObject) []capiObject {
	for range g.Spec.Replicas {
		if i := slices.IndexFunc(machines, func(m capiObject) bool { return m.Spec.Group == g.Metadata.Name && m.Spec.Machine == g.Spec.Machine }); i >= 0 {
			machines = slices.Delete(machines, i, i+1)
			continue
		}
		s.born++
		s.write(http.MethodPost, coreAPI+"/namespaces/"+g.Metadata.Namespace+"/machines", `
apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata: {name: %[1]s-m%[2]d, labels: {cluster.x-k8s.io/%[3]s}}
spec: {clusterName: %[4]s, group: %[1]s, machine: %[5]q}
status: {phase: Running, addresses: [{type: InternalIP, address: 192.0.2.%[2]d}], conditions: [{type: Ready, status: "True"}]}
`, g.Metadata.Name, s.born, label, g.Metadata.Annotations["meta.helm.sh/release-name"], g.Spec.Machine)
	}
	if g.Status.ObservedGeneration != g.Metadata.Generation {
		s.write(http.MethodPatch, path+"/status", `{"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d}}`, g.Metadata.Generation, g.Spec.Replicas)
	}
	return machines
}
