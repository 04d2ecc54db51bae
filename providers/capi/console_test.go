package capi

import (
	"errors"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"

	"github.com/planctl/planctl/internal/clouds"
	"github.com/planctl/planctl/internal/sandbox"
	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack"
	"github.com/planctl/planctl/schema"
)

func TestTheConsoleIsThatOfTheMachinesServer(t *testing.T) {
	cloud := sandbox.New(sandbox.Options{BuildTime: -1, PortBindTime: -1, DeleteTime: -1, VolumeTime: -1, PendingTime: -1})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	env, project := clouds.FromYAML(sandbox.CloudsYAML(server.URL)), schema.OpenStackSite{Cloud: "lab", ExternalNetwork: "public"}
	builder := conformance.NewDriver(t, conformance.Site{
		Connect: func() (providers.Provider, error) {
			return openstack.New(&schema.Site{OpenStack: &project}, openstack.Options{Env: env})
		},
		Network: schema.Network{CIDR: "10.0.0.0/24"},
	}, schema.Machine{Image: "rhcos", Flavor: "m1.medium"}, 1)
	id := builder.Converge().Object(conformance.Node(0)).ID
	builder.Must(cloud.SetConsole(id, "booting\n"))

	for name, c := range map[string]struct {
		machine, uid, providerID string
		want                     error
	}{
		"plain":           {"m0", "u0", "openstack:///" + id, nil},
		"with a region":   {"m0", "u0", "openstack://RegionOne/" + id, nil},
		"no server yet":   {"m0", "u0", "", providers.ErrNoLogNow},
		"a path":          {"m0", "u0", "openstack:///../flavors", providers.ErrNoLogNow},
		"a successor":     {"m0", "u1", "openstack:///" + id, providers.ErrGone},
		"no such Machine": {"m1", "u0", "openstack:///" + id, providers.ErrGone},
	} {
		machine := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "spec": map[string]any{"providerID": c.providerID},
			"metadata": map[string]any{"namespace": "magnum-edge", "name": c.machine, "uid": c.uid},
		}}
		opened, err := New(&schema.Site{CAPI: &schema.CAPISite{Project: project}}, Options{Env: env})
		builder.Must(err)
		p := opened.(*provider)
		p.last = &inventory{connection: &connection{clients: &clients{dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme(), machine)}}}
		p.last.resources.machines = machine.GroupVersionKind().GroupVersion().WithResource("machines")
		text, err := p.ReadConsole(t.Context(), providers.Object{Key: providers.Key{Name: "m0"}, ID: "u0", Parent: "magnum-edge"}, 100)
		if !errors.Is(err, c.want) || err == nil && text != "booting\n" {
			t.Errorf("%s: got %q and %v, want %v", name, text, err, c.want)
		}
		builder.Must(p.Close())
	}
}
