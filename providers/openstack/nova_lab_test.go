//go:build lab

package openstack

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/planctl/planctl/providers"
	"github.com/planctl/planctl/providers/conformance"
	"github.com/planctl/planctl/providers/openstack/internal/api"
	"github.com/planctl/planctl/schema"
)

func TestLabRebuildAndRescue(t *testing.T) { testRebuildAndRescue(newPerson(t, labSite())) }

func TestLabConsole(t *testing.T) {
	d := conformance.NewDriver(t, labSite(), fromImage, 1)
	text, err := d.Provider.(providers.JoinReporter).ReadJoinReport(t.Context(), d.Converge().Object(conformance.Node(0)))
	d.Must(err)
	contains(t, text, "FAKE CONSOLE OUTPUT\nANOTHER\nLAST LINE") // as Nova's fake driver has it
}

func TestLabFlavorWithNoDisk(t *testing.T) {
	connect := func(cloud string) (providers.Provider, error) {
		return New(&schema.Site{OpenStack: &schema.OpenStackSite{Cloud: cloud, ExternalNetwork: "public"}}, labOptions())
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	clientFor := func(cloud string) *api.Client {
		connected, err := connect(cloud)
		must(err)
		t.Cleanup(func() { must(connected.Close()) })
		return connected.(*provider).client
	}
	admin := clientFor("lab-admin")
	small, err := clientFor("lab-small").Session(t.Context())
	must(err)

	// Only the small project sees it, as the tests in the other one would pick it for its size.
	made, err := api.Create[flavor](t.Context(), admin, api.Nova.At("flavors"), "flavor", byHand{"flavor": byHand{
		"name": "diskless-" + rand.Text(), "vcpus": 1, "ram": 256, "disk": 0, "os-flavor-access:is_public": false,
	}}.body)
	must(err)
	t.Cleanup(func() {
		_, err := admin.Delete(context.Background(), api.Nova.At("flavors", made.ID))
		must(err)
	})
	must(admin.Post(t.Context(), api.Nova.At("flavors", made.ID, "action"), byHand{"addTenantAccess": byHand{"tenant": small.Project}}.body, nil))

	site := labSite()
	site.Connect = func() (providers.Provider, error) { return connect("lab-small") }
	testFlavorWithNoDisk(t, site, made.Name)
}
