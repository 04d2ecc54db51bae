//go:build lab

package capi

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/kubetest"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/schema"
)

// TestLabConformance has a real API server and Helm, a stand-in for Cluster API, and the sandbox for OpenStack.
func TestLabConformance(t *testing.T) {
	management := kubetest.StartClusterAPI(t)
	chart := localChart(t)
	machine := schema.Machine{Image: "rhcos", Flavor: "m1.medium", KubernetesVersion: "1.31.2"}
	conformance.RunSetManager(t, func(t *testing.T, test func(*testing.T, conformance.Site)) {
		cloud := sandbox.New(sandbox.Options{})
		server := httptest.NewServer(cloud)
		site := &schema.Site{Name: "mgmt", CAPI: &schema.CAPISite{
			Project:    schema.OpenStackSite{Cloud: "lab", ExternalNetwork: "public"},
			Kubeconfig: schema.NewFile("kubeconfig", management.Kubeconfig()), Chart: schema.Chart{Local: chart},
			NamespacePrefix: strings.ToLower(path.Base(t.Name())), CredentialInterface: "public",
		}}
		namespace := site.CAPI.Namespace("edge")
		t.Cleanup(func() {
			server.Close()
			if left := cloud.Inventory(); len(left) > 0 || management.Has("/api/v1/namespaces/"+namespace) {
				t.Errorf("leaked: %+v, or the namespace", left)
			}
		})
		test(t, conformance.Site{
			Connect: func() (providers.Provider, error) {
				return New(site, Options{Env: clouds.FromYAML(sandbox.CloudsYAML(server.URL))})
			},
			Network: schema.Network{CIDR: "10.0.0.0/24"},
			Plan: func(c *schema.Cluster) {
				c.Sets = append(c.Sets, &schema.NodeSet{Name: ctlplaneSet, Role: schema.RoleCtlplane, Replicas: 1, Machine: machine})
			},
			Machines:   map[string]schema.Machine{"the only one": machine},
			OtherImage: "rhcos-next",
			Purge:      func() { finalize(t, management, namespace) },
		})
	})
}

func localChart(t *testing.T) *schema.Tree {
	tree := &schema.Tree{Path: "chart", Files: map[string]*schema.File{}}
	err := fs.WalkDir(kubetest.Chart(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(kubetest.Chart(), name)
		tree.Files[path.Join(tree.Path, name)] = schema.NewFile(name, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// finalize ends the deletion of a namespace, in place of the controller that would first empty it.
// A teardown must have left nothing for that to do.
func finalize(t *testing.T, management *kubetest.ClusterAPI, name string) {
	namespace := "/api/v1/namespaces/" + name
	if !management.Has(namespace) || management.Field(t, namespace, "status", "phase") != "Terminating" {
		return
	}
	core := "/apis/cluster.x-k8s.io/v1beta1/namespaces/" + name
	for _, collection := range []string{namespace + "/secrets", core + "/clusters", core + "/machinedeployments", core + "/machines"} {
		if left := management.List(collection); len(left) > 0 {
			t.Errorf("%s still has %+v", collection, left)
		}
	}
	if _, err := management.Do(http.MethodPut, namespace+"/finalize", "metadata: {name: "+name+"}", nil); err != nil {
		t.Fatal(err)
	}
	kubetest.Eventually(t, "the namespace is gone", func() bool { return !management.Has(namespace) })
}
